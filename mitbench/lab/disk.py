"""The layout of a lab guest's disk. Pure."""

import struct
from dataclasses import dataclass

DISK_ID = 0x6D697462
DISK_BYTES = 16 << 30
_BOOT_BYTES = 512 << 20
_SECTOR = 512
# GRUB's core image lies before it.
_FIRST = 1 << 20


@dataclass(frozen=True)
class Partition:
    mount_point: str
    start: int
    size: int


def partitions(separate_boot: bool) -> list[Partition]:
    end = DISK_BYTES - _BOOT_BYTES if separate_boot else DISK_BYTES
    root = Partition("/", _FIRST, end - _FIRST)
    return [root, Partition("/boot", end, _BOOT_BYTES)] if separate_boot else [root]


def boot_sector(boot_code: bytes, layout: list[Partition]) -> bytes:
    """GRUB's first stage, and the partition table."""
    by_lba = b"\xfe\xff\xff"
    table = b"".join(
        struct.pack(
            "<B3sB3sII",
            0x80 if one is layout[-1] else 0,
            *(by_lba, 0x83, by_lba, one.start // _SECTOR, one.size // _SECTOR),
        )
        for one in layout
    )
    return struct.pack("<440sI2x64s2s", boot_code, DISK_ID, table, b"\x55\xaa")
