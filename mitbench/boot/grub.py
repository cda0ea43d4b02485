"""GRUB's one-shot: an entry of our own, chosen for the next boot alone.

/etc/default/grub and grub.cfg are never written. The entry lives in mitbench.cfg, which one
added line in custom.cfg reads.
"""

from shlex import quote

from mitbench.boot import grub_syntax
from mitbench.boot.grub_syntax import ENTRY_ID, Entry
from mitbench.boot.method import BootMethod, Unsuitable, require_writable
from mitbench.boot.stock_entry import Grub, find_grub, grub_entry, grub_entry_of, locate
from mitbench.hosts.host import Host
from mitbench.kernel.cmdline import Cmdline

_SOURCE_LINE = (
    'if [ -f "${config_directory}/mitbench.cfg" ]; then source "${config_directory}/mitbench.cfg"; '
    'elif [ -f "${prefix}/mitbench.cfg" ]; then source "${prefix}/mitbench.cfg"; fi'
)
# GRUB clears a one-shot by overwriting disk blocks in place, which works only on these.
_WRITABLE_FILE_SYSTEMS = ("ext2", "xfs", "fat")
_KILOBYTES_NEEDED = 64

# grub-editenv empties the file before it writes, so it gets a copy. That goes back in place, in one
# write, and not by renaming: after a power cut GRUB, which reads no journal, might still find the
# old file, and would then write to blocks that are no longer its own.
_GRUBENV = """
put_env() {
    if [ -s grubenv ] && [ "$(wc -c <grubenv)" = "$(wc -c <"$1")" ]; then
        same "$1" grubenv || dd if="$1" of=grubenv bs=1M conv=notrunc,fsync status=none
    else
        put "$1" grubenv
    fi
}
list_env() { [ ! -e grubenv ] || $editenv grubenv list; }
mend_env() { list_env >/dev/null 2>&1 || [ ! -e "$state/grubenv" ] || put_env "$state/grubenv"; }
next_entry() { list_env | sed -n 's/^next_entry=//p'; }
edit_env() {
    rm -f "$state/env"
    [ ! -e grubenv ] || cat grubenv >"$state/env"
    $editenv "$state/env" "$@"
    put_env "$state/env"
}
# A reboot of ours would use up a one-shot of the owner's, so that waits for the end of the run.
keep_pending() {
    case $(next_entry) in '' | $entry) return ;; esac
    next_entry >"$state/scratch"
    put "$state/scratch" "$state/pending"
}
"""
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
        files = [f"{grub.folder}/{name}" for name in ("custom.cfg", "grubenv")]
        require_writable(host, grub.folder, files, _KILOBYTES_NEEDED)
        return cls(grub, entry, stock)

    def with_kernel(self, host: Host, version: str) -> "GrubOneShot":
        other = grub_entry_of(host, self.grub, self.stock, version)
        locate(host, other)
        return GrubOneShot(self.grub, self.entry, self.stock, other)

    def _in_folder(self, script: str) -> str:
        names = f"line={quote(_SOURCE_LINE)} entry={ENTRY_ID} editenv={self.grub.tools}-editenv"
        return f"cd {quote(self.grub.folder)}\n{names}{_GRUBENV}{_CUSTOM}{script}"

    def backup_script(self) -> str:
        return self._in_folder("""
list_env >"$state/grubenv.list"
for name in custom.cfg grubenv; do [ ! -e $name ] || cp -pL $name "$state/$name"; done
""")

    def fingerprint_script(self) -> str:
        # GRUB and the system note in grubenv how each boot went.
        return self._in_folder("""
sha256sum "$PWD/custom.cfg" "$PWD"/mitbench.cfg* 2>/dev/null
notes='next_entry=$|(recordfail|boot_success|boot_indeterminate|initrdless_boot_[a-z_]*)='
list_env 2>&1 | grep -Ev "^($notes)" | sort | sha256sum | sed "s|-|$PWD/grubenv|"
""")

    def arm_script(self, cmdline: Cmdline) -> str:
        entry = grub_syntax.menu_entry(self.entry, cmdline, self.stock, self.other)
        return self._in_folder(f"""
printf %s {quote(entry)} >"$state/entry"
{self.grub.tools}-script-check "$state/entry"
put "$state/entry" mitbench.cfg
if ! grep -qsxF "$line" custom.cfg || is_damaged custom.cfg; then
    find_owners
    {{ without_line "$owners"; printf '%s\\n' "$line"; }} >"$state/scratch"
    put "$state/scratch" custom.cfg
fi
mend_env
keep_pending
# GRUB sees only what has left the journal.
sync
edit_env set next_entry=$entry
sync
""")

    def disarm_script(self) -> str:
        return self._in_folder("""
mend_env
[ "$(next_entry)" != $entry ] || edit_env unset next_entry
""")

    def undo_script(self) -> str:
        return self._in_folder("""
mend_env
keep_pending
[ -z "$(next_entry)" ] || edit_env unset next_entry
discard mitbench.cfg
for name in mitbench.cfg custom.cfg grubenv; do discard_draft $name; done
find_owners
case $owners in
/dev/null) discard "$(real custom.cfg)" ;;
"$saved") put "$saved" custom.cfg "$saved" ;;
*) put "$owners" custom.cfg ;;
esac
sync
[ "$owners" = /dev/null ] || same "$owners" custom.cfg ||
    { echo "$PWD/custom.cfg does not read as it was written; compare it with $owners"; exit 1; }
""")

    def late_undo_script(self) -> str:
        return self._in_folder("""
[ -e grubenv ] || exit 0
mend_env
[ ! -s "$state/pending" ] || [ -n "$(next_entry)" ] ||
    edit_env set "next_entry=$(cat "$state/pending")"
# GRUB and updates write here too, so the old bytes return only if they say the same.
meaning() { grep -vx next_entry= | sort; }
if [ "$(list_env | meaning)" = "$(meaning <"$state/grubenv.list")" ]; then
    if [ ! -e "$state/grubenv" ]; then
        rm "$(real grubenv)"
    elif ! same "$state/grubenv" grubenv; then
        put_env "$state/grubenv"
        touch -r "$state/grubenv" grubenv
    fi
fi
sync
""")
