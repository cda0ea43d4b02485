"""A mark in a file on the EFI system partition, which GRUB clears before it takes the entry.

That is FAT, so GRUB can write there, and it needs no module that a signed GRUB lacks.
"""

from dataclasses import dataclass
from shlex import quote

from mitbench.boot.grub_syntax import ENTRY_ID
from mitbench.boot.method import Unsuitable, require_writable
from mitbench.boot.stock_entry import Grub
from mitbench.boot.triggers.trigger import Trigger
from mitbench.hosts.host import Host

_NAME = "mitbench.env"
# grub-editenv would also write to a btrfs that holds /boot.
_BLOCK = "# GRUB Environment Block\nmitbench_armed=yes\n".ljust(1024, "#")
_FILE = f'"($mitbench_disk)/{_NAME}"'
_PROBE = """
[ -d /sys/firmware/efi ] || exit 0
for esp in /boot/efi /efi /boot; do
    [ -d $esp/EFI ] && [ "$($tools-probe --target=fs $esp)" = fat ] || continue
    printf '%s\\0' $esp "$($tools-probe --target=abstraction $esp)" \\
        "$($tools-probe --target=partmap $esp)"
    break
done
"""


@dataclass
class EspMark(Trigger):
    folder: str
    partition_maps: list[str]

    @classmethod
    def detect(cls, host: Host, grub: Grub) -> "EspMark":
        fields = host.run(f"tools={grub.tools}{_PROBE}", root=True).stdout.split("\0")[:-1]
        if not fields:
            raise Unsuitable("it has no EFI system partition in use")
        folder, abstraction, maps = fields
        # GRUB would take one half for a plain partition, and change that alone.
        if abstraction.strip():
            raise Unsuitable(f"{folder} is mirrored, and a write by GRUB would split the mirror")
        require_writable(host, folder, [], 64)
        return cls(folder, maps.split())

    @property
    def file(self) -> str:
        return quote(f"{self.folder}/{_NAME}")

    @property
    def guard(self) -> tuple[str, ...]:
        return "set mitbench_armed=", f"save_env -f {_FILE} mitbench_armed"

    def choosing_script(self) -> str:
        modules = "".join(f"insmod part_{name}\n" for name in self.partition_maps)
        # By the file and not by a UUID, which the copies of a partition share.
        return "printf %s " + quote(f"""{modules}insmod fat
if search --no-floppy --file --set=mitbench_disk /{_NAME}; then
\tload_env -f {_FILE} mitbench_armed
\tif [ "$mitbench_armed" = yes ]; then set default={ENTRY_ID}; fi
fi
""")

    def fingerprint_script(self) -> str:
        return f"sha256sum {self.file}* 2>/dev/null"

    def arm_script(self) -> str:
        return f"""printf %s {quote(_BLOCK)} >"$state/scratch"
discard {self.file}
put "$state/scratch" {self.file}"""

    def disarm_script(self) -> str:
        return f"discard mitbench.cfg {self.file} {self.file}.mitbench-draft\nsync"
