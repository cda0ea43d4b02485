"""GRUB's one-shot: an entry of our own, chosen for the next boot alone.

/etc/default/grub and grub.cfg are never written. The entry lives in mitbench.cfg, which one
added line in custom.cfg reads. A `Trigger` makes GRUB choose it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from posixpath import dirname
from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.grub_syntax import Entry
from mitbench.boot.method import BootMethod, Unsuitable, require_writable
from mitbench.boot.stock_entry import Grub, find_grub, grub_entry, grub_entry_of, locate
from mitbench.boot.triggers.clock import ClockWindow
from mitbench.boot.triggers.esp import EspMark
from mitbench.boot.triggers.next_entry import NextEntry
from mitbench.boot.triggers.trigger import Trigger
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_SOURCE_LINE = (
    'if [ -f "${config_directory}/mitbench.cfg" ]; then source "${config_directory}/mitbench.cfg"; '
    'elif [ -f "${prefix}/mitbench.cfg" ]; then source "${prefix}/mitbench.cfg"; fi'
)
_KILOBYTES_NEEDED = 64

# Leaves in $owners the name of a file that has custom.cfg without our line.
_CUSTOM = """
without_line() { grep -avxF "$line" "$1" || [ $? = 1 ]; }
is_damaged() { [ ! -s "$1" ] || [ "$(tr -d '\\0' <"$1" | wc -c)" != "$(wc -c <"$1")" ]; }
find_owners() {
    saved=$state/custom.cfg owners=$state/owners
    [ -e "$saved" ] || saved=/dev/null
    if [ ! -e custom.cfg ]; then
        owners=/dev/null
    elif is_damaged custom.cfg; then
        owners=$saved
    elif ! grep -qxF "$line" custom.cfg; then
        owners=custom.cfg
    else
        without_line custom.cfg >"$owners"
        [ "$(without_line "$saved" | sha256sum)" != "$(sha256sum <"$owners")" ] || owners=$saved
    fi
}
"""


@dataclass
class GrubOneShot(BootMethod):
    name = "grub"

    grub: Grub
    entry: Entry
    stock: Cmdline
    trigger: Trigger
    other: Entry | None = None

    @classmethod
    def detect(cls, host: Host, stock: Cmdline, reboot_timeout: float) -> "GrubOneShot | None":
        grub = find_grub(host, stock)
        if grub is None:
            return None
        if "custom.cfg" not in grub.config:
            raise Unsuitable(f"{grub.folder}/grub.cfg takes no added entry: it lacks custom.cfg")
        entry = grub_entry(host, grub, stock)
        locate(host, entry)
        require_writable(host, grub.folder, [f"{grub.folder}/custom.cfg"], _KILOBYTES_NEEDED)
        return cls(grub, entry, stock, _choose_trigger(host, grub, reboot_timeout))

    @property
    def window(self) -> int:
        return self.trigger.window

    def with_kernel(self, host: Host, version: str) -> "GrubOneShot":
        other = grub_entry_of(host, self.grub, self.stock, version)
        locate(host, other)
        return replace(self, other=other)

    def kernel_folder(self, host: Host) -> str:
        return dirname(locate(host, self.entry)[0])

    @property
    def has_initrd(self) -> bool:
        return bool(self.entry.initrds)

    def with_files(self, kernel: str, initrd: str | None) -> "GrubOneShot":
        return replace(self, other=self.entry.with_files(kernel, initrd))

    def _in_folder(self, script: str) -> str:
        return f"cd {quote(self.grub.folder)}\nline={quote(_SOURCE_LINE)}{_CUSTOM}{script}"

    def backup_script(self) -> str:
        return self._in_folder(f"""{self.trigger.backup_script()}
[ ! -e custom.cfg ] || cp -pL custom.cfg "$state/custom.cfg"
""")

    def fingerprint_script(self) -> str:
        return self._in_folder(f"""
sha256sum "$PWD/custom.cfg" "$PWD"/mitbench.cfg* 2>/dev/null
{self.trigger.fingerprint_script()}
""")

    def arm_script(self, cmdline: Cmdline) -> str:
        guard = self.trigger.guard
        entry = grub_syntax.menu_entry(self.entry, cmdline, self.stock, guard, self.other)
        return self._in_folder(f"""
{{
{self.trigger.choosing_script()}
printf %s {quote(entry)}
}} >"$state/entry"
{self.grub.tools}-script-check "$state/entry"
put "$state/entry" mitbench.cfg
if ! grep -qsxF "$line" custom.cfg || is_damaged custom.cfg; then
    find_owners
    {{ without_line "$owners"; printf '%s\\n' "$line"; }} >"$state/scratch"
    put "$state/scratch" custom.cfg
fi
{self.trigger.arm_script()}
sync
""")

    def disarm_script(self) -> str:
        return self._in_folder(self.trigger.disarm_script())

    def undo_script(self) -> str:
        return self._in_folder(f"""{self.trigger.undo_script()}
discard mitbench.cfg
for name in mitbench.cfg custom.cfg; do discard_draft $name; done
find_owners
case $owners in
/dev/null) discard "$(real custom.cfg)" ;;
"$saved") put "$saved" custom.cfg "$saved" ;;
*) put "$owners" custom.cfg ;;
esac
sync
[ "$owners" = /dev/null ] || same "$owners" custom.cfg ||
    {{ echo "$PWD/custom.cfg does not read as it was written; compare it with $owners"; exit 1; }}
""")

    def late_undo_script(self) -> str:
        script = self.trigger.late_undo_script()
        return script and self._in_folder(script)


def _choose_trigger(host: Host, grub: Grub, reboot_timeout: float) -> Trigger:
    """The clock comes last, since it repeats a bad boot for a while."""
    ways: list[Callable[[], Trigger]] = [
        lambda: NextEntry.detect(host, grub),
        lambda: EspMark.detect(host, grub),
        lambda: ClockWindow.detect(host, grub, reboot_timeout),
    ]
    obstacles = []
    for way in ways:
        try:
            return way()
        except Unsuitable as why:
            obstacles.append(str(why))
    raise Unsuitable(
        f"GRUB could not end a one-shot, so a config's flags would stick: {'; '.join(obstacles)}"
    )
