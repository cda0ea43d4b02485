"""GRUB's one-shot: an entry of our own, chosen for the next boot alone.

/etc/default/grub and grub.cfg are never written. The entry lives in mitbench.cfg, which one
added line in custom.cfg reads.
"""

from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.grub_syntax import ENTRY_ID, Entry
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.boot.stock_entry import Grub, find_grub, grub_entry, grub_entry_of, locate
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_SOURCE_LINE = (
    'if [ -f "${config_directory}/mitbench.cfg" ]; then source "${config_directory}/mitbench.cfg"; '
    'elif [ -f "${prefix}/mitbench.cfg" ]; then source "${prefix}/mitbench.cfg"; fi'
)
# GRUB clears a one-shot by overwriting disk blocks in place, which works only on these.
_WRITABLE_FILE_SYSTEMS = ("ext2", "xfs", "fat")


class GrubOneShot(BootMethod):
    name = "grub"

    def __init__(
        self, grub: Grub, entry: Entry, stock: Cmdline, other: Entry | None = None
    ) -> None:
        self.grub, self.entry, self.stock, self.other = grub, entry, stock, other

    @classmethod
    def detect(cls, host: Host, stock: Cmdline) -> "GrubOneShot | None":
        grub = find_grub(host, stock)
        if grub is None:
            return None
        config = f"{grub.folder}/grub.cfg"
        if "next_entry" not in grub.config or "custom.cfg" not in grub.config:
            raise Unsuitable(
                f"{config} ignores one-shot entries: it lacks next_entry or custom.cfg"
            )
        if grub.abstraction or grub.file_system not in _WRITABLE_FILE_SYSTEMS:
            place = grub.abstraction or grub.file_system or "an unknown file system"
            raise Unsuitable(
                f"{grub.folder}/grubenv is on {place}, where GRUB cannot clear a one-shot, so the "
                "config's flags would stick for every later boot"
            )
        entry = grub_entry(host, grub, stock)
        locate(host, entry)
        return cls(grub, entry, stock)

    def with_kernel(self, host: Host, version: str) -> "GrubOneShot":
        other = grub_entry_of(host, self.grub, self.stock, version)
        locate(host, other)
        return GrubOneShot(self.grub, self.entry, self.stock, other)

    def _in_folder(self, script: str) -> str:
        return (
            f"cd {quote(self.grub.folder)}\nline={quote(_SOURCE_LINE)}\n"
            f'editenv() {{ {self.grub.tools}-editenv grubenv "$@"; }}\n{script}'
        )

    def backup_script(self) -> str:
        return self._in_folder("""
[ ! -e custom.cfg ] || cp -pL custom.cfg "$state/custom.cfg"
if [ -e grubenv ]; then
    cp -pL grubenv "$state/grubenv"
    editenv list >"$state/grubenv.list"
fi
""")

    def arm_script(self, cmdline: Cmdline) -> str:
        entry = grub_syntax.menu_entry(self.entry, cmdline, self.stock, self.other)
        return self._in_folder(f"""
printf %s {quote(entry)} >mitbench.cfg.new
{self.grub.tools}-script-check mitbench.cfg.new
mv mitbench.cfg.new mitbench.cfg
grep -qsxF "$line" custom.cfg || printf '\\n%s\\n' "$line" >>custom.cfg
editenv set next_entry={ENTRY_ID}
sync
""")

    def disarm_script(self) -> str:
        return self._in_folder("[ ! -e grubenv ] || editenv unset next_entry")

    def undo_script(self) -> str:
        return self._in_folder("""
[ ! -e grubenv ] || editenv unset next_entry
rm -f mitbench.cfg mitbench.cfg.new
if [ -e custom.cfg ]; then
    now=$(grep -vxF "$line" custom.cfg || true)
    if [ "$now" != "$(cat "$state/custom.cfg" 2>/dev/null)" ]; then
        # Someone edited it during the run: keep that, and take out only our line.
        printf '%s\\n' "$now" >custom.cfg
    elif [ -e "$state/custom.cfg" ]; then
        cp -p "$state/custom.cfg" custom.cfg
    else
        rm "$(readlink -f custom.cfg)"
    fi
fi
sync
""")

    def late_undo_script(self) -> str:
        return self._in_folder("""
[ -e grubenv ] || exit 0
if [ -e "$state/grubenv" ]; then
    # The user's own pending one-shot, which our last reboot would have used up.
    pending=$(grep '^next_entry=' "$state/grubenv.list" || true)
    [ -z "$pending" ] || editenv set "$pending"
    # GRUB and updates write here too, so the old bytes return only if they say the same.
    if [ "$(editenv list | sort)" = "$(sort "$state/grubenv.list")" ]; then
        cp -p "$state/grubenv" grubenv
    fi
elif [ -z "$(editenv list)" ]; then
    rm "$(readlink -f grubenv)"
fi
sync
""")
