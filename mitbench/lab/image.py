"""Builds a bootable Debian disk with no loop device and no mount, and keeps it in the cache."""

import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from platformdirs import user_cache_path

from mitbench.errors import TargetError
from mitbench.lab.guest import Guest, Image, Machine
from mitbench.lab.tools import BUILD_TOOLS, SBIN_PATH, require

_DISK_ID = 0x6D697462
_DISK_BYTES = 16 << 30
_SECTOR = 512
_PARTITION_START = 1 << 20
_BASE_PACKAGES = (
    "linux-image-cloud-amd64",
    "grub-pc-bin",
    "grub2-common",
    "systemd-sysv",
    "openssh-server",
    "iproute2",
    "stress-ng",
    "postgresql",
)
_NO_DEFAULT_CLUSTER = (
    'mkdir -p "$1/etc/postgresql-common/createcluster.d" && '
    'echo create_main_cluster=false >"$1/etc/postgresql-common/createcluster.d/lab.conf"'
)


def _script(name: str) -> str:
    return (files(__package__) / name).read_text()


@dataclass(frozen=True)
class Recipe:
    packages: tuple[str, ...] = ()
    release: str = "bookworm"
    setup: str = _script("fast.sh")
    initramfs: bool = False

    @classmethod
    def with_packages(cls, packages: Iterable[str], release: str = "bookworm") -> "Recipe":
        return cls(tuple(sorted(set(packages) - {*_BASE_PACKAGES, "coreutils", "mawk"})), release)

    @property
    def image(self) -> Image:
        """Where this recipe's image is cached. Another recipe, or another mitbench's, differs."""
        digest = hashlib.sha256(repr((self, _BASE_PACKAGES, _script("common.sh"))).encode())
        return Image(cache_folder() / f"{self.release}-{digest.hexdigest()[:12]}")


def cache_folder() -> Path:
    return user_cache_path("mitbench") / "lab"


def ensure_image(
    recipe: Recipe, say: Callable[[str], None], mirror: str | None = None, rebuild: bool = False
) -> Image:
    image = recipe.image
    if image.exists and not rebuild:
        return image
    require(BUILD_TOOLS)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "build.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if image.exists and not rebuild:
            return image
        # The image gets its name only when it is whole.
        draft = Image(image.folder.with_suffix(".draft"))
        shutil.rmtree(draft.folder, ignore_errors=True)
        draft.folder.mkdir(mode=0o700)
        try:
            say(f"building the lab guest: installing Debian {recipe.release} (a minute or two)")
            _build_disk(recipe, draft, mirror or os.environ.get("MITBENCH_MIRROR"))
            say("building the lab guest: first boot")
            _first_boot(draft)
            shutil.rmtree(image.folder, ignore_errors=True)
            draft.folder.rename(image.folder)
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)
    return image


def _build_disk(recipe: Recipe, image: Image, mirror: str | None) -> None:
    with TemporaryDirectory(dir=image.folder) as scratch:
        archive, root = Path(scratch, "root.tar"), Path(scratch, "root")
        environment = {"DISK_ID": f"{_DISK_ID:08x}", "CLIENT_KEY": _new_key(image.client_key)}
        if not recipe.initramfs:
            environment["INITRD"] = "No"
        _run(_mmdebstrap(recipe, archive, mirror), environment)
        root.mkdir()
        with image.disk.open("wb") as disk:
            disk.truncate(_DISK_BYTES)
        fill = (
            'tar -xpf "$1" --numeric-owner -C "$2" && '
            f'mke2fs -q -t ext4 -d "$2" -E offset={_PARTITION_START} "$3" '
            f"{(_DISK_BYTES - _PARTITION_START) // 1024}k"
        )
        # fakeroot remembers the files' owners from tar to mke2fs.
        as_root = [] if os.geteuid() == 0 else ["fakeroot"]
        _run([*as_root, "sh", "-c", fill, "sh", str(archive), str(root), str(image.disk)], {})
        grub = root / "boot/grub/i386-pc"
        with image.disk.open("r+b") as disk:
            disk.write(boot_sector((grub / "boot.img").read_bytes()))
            disk.write((grub / "core.img").read_bytes())
        kind, key = (root / "etc/ssh/ssh_host_ed25519_key.pub").read_text().split()[:2]
        image.known_hosts.write_text(f"[127.0.0.1]:* {kind} {key}\n")


def _mmdebstrap(recipe: Recipe, archive: Path, mirror: str | None) -> list[str]:
    scripts = (_script("common.sh"), recipe.setup)
    return [
        "mmdebstrap",
        "--variant=minbase",
        f"--include={','.join((*_BASE_PACKAGES, *recipe.packages))}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("locale", "man")),
        f"--setup-hook={_NO_DEFAULT_CLUSTER}",
        *(f'--customize-hook=chroot "$1" sh -c {shlex.quote(script)}' for script in scripts),
        "--",
        recipe.release,
        str(archive),
        *filter(None, [mirror]),
    ]


def boot_sector(boot_code: bytes) -> bytes:
    """GRUB's first stage, and a partition table with one Linux partition that fills the disk."""
    by_lba = b"\xfe\xff\xff"
    start, size = _PARTITION_START // _SECTOR, (_DISK_BYTES - _PARTITION_START) // _SECTOR
    partition = struct.pack("<B3sB3sII", 0x80, by_lba, 0x83, by_lba, start, size)
    return struct.pack("<440sI2x64s2s", boot_code, _DISK_ID, partition, b"\x55\xaa")


def _new_key(file: Path) -> str:
    key = Ed25519PrivateKey.generate()
    file.touch(mode=0o600)
    file.write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.OpenSSH,
            serialization.NoEncryption(),
        )
    )
    public = key.public_key()
    return public.public_bytes(
        serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    ).decode()


def _first_boot(image: Image) -> None:
    with Guest(image, Machine(), keep_changes=True) as guest:
        host = guest.connect()
        host.check("set up GRUB in the guest", "update-grub; sync", timeout=600)
        host.run("(sleep 1; systemctl poweroff) >/dev/null 2>&1 &")
        host.close()
        guest.wait_for_power_off()


def _run(command: list[str], environment: dict[str, str]) -> None:
    log = cache_folder() / "build.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            env=os.environ | environment | {"PATH": SBIN_PATH},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
    ):
        try:
            process.wait()
        except BaseException:
            # mmdebstrap must get to unmount what it has mounted.
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
            raise
    if process.returncode != 0:
        lines = log.read_text(errors="replace").splitlines()
        cause = "\n".join([line for line in lines if line.startswith("E:")][:3] or lines[-3:])
        raise TargetError(
            f"building the lab guest failed:\n{cause}\nThe whole log is in {log}. If the package "
            "source is at fault, name another with `mitbench lab build --mirror URL`"
        )
