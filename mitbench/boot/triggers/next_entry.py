"""GRUB's own one-shot, as `grub-reboot` sets it: `next_entry`, which GRUB clears as it boots."""

import re
from dataclasses import dataclass

from mitbench.boot.grub_syntax import ENTRY_ID
from mitbench.boot.method import Unsuitable, require_writable
from mitbench.boot.stock_entry import Grub
from mitbench.boot.triggers.trigger import Trigger
from mitbench.hosts.host import Host

# GRUB clears a one-shot by overwriting disk blocks in place, which works only on these.
_WRITABLE_FILE_SYSTEMS = ("ext2", "xfs", "fat")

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
# It heeds an env_block only when it is given the file by its usual path.
list_env() { [ ! -e grubenv ] || $editenv "$PWD/grubenv" list; }
is_whole() { list_env >/dev/null 2>&1; }
# Just after a boot, one of the system's services may be in the middle of writing it.
mend_env() {
    is_whole || { sleep 1; is_whole; } || [ ! -e "$state/grubenv" ] || put_env "$state/grubenv"
}
next_entry() { list_env | sed -n 's/^next_entry=//p'; }
edit_env() {
    if [ -n "$has_block" ]; then $editenv "$PWD/grubenv" "$@"; return; fi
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


@dataclass
class NextEntry(Trigger):
    tools: str
    has_block: bool = False
    """On btrfs, SUSE's GRUB and GRUB 2.14 keep it in a sector outside the file system."""

    @classmethod
    def detect(cls, host: Host, grub: Grub) -> "NextEntry":
        if "next_entry" not in grub.config:
            raise Unsuitable(f"{grub.folder}/grub.cfg ignores next_entry")
        has_block = "env_block" in grub.config and re.search("^env_block=.", grub.environment, re.M)
        if grub.abstraction or not (has_block or grub.file_system in _WRITABLE_FILE_SYSTEMS):
            place = grub.abstraction or grub.file_system or "an unknown file system"
            raise Unsuitable(f"{grub.folder}/grubenv is on {place}, where GRUB cannot write")
        require_writable(host, grub.folder, [f"{grub.folder}/grubenv"], 0)
        return cls(grub.tools, bool(has_block))

    @property
    def guard(self) -> tuple[str, ...]:
        place = '-f "${env_block}" ' if self.has_block else ""
        return "set next_entry=", f"save_env {place}next_entry"

    def _with_functions(self, script: str) -> str:
        names = f"entry={ENTRY_ID} editenv={self.tools}-editenv has_block={'yes' * self.has_block}"
        return f"{names}{_GRUBENV}{script}"

    def backup_script(self) -> str:
        return self._with_functions("""
list_env >"$state/grubenv.list"
[ ! -e grubenv ] || cp -pL grubenv "$state/grubenv"
""")

    def fingerprint_script(self) -> str:
        # GRUB and the system note in grubenv how each boot went.
        return self._with_functions("""
notes='next_entry=$|(recordfail|boot_success|boot_indeterminate|initrd[a-z_]*|prev_entry)='
list_env 2>&1 | grep -Ev "^($notes)" | sort | sha256sum | sed "s|-|$PWD/grubenv|"
""")

    def arm_script(self) -> str:
        return self._with_functions("""
mend_env
keep_pending
# GRUB sees only what has left the journal.
sync
edit_env set next_entry=$entry
""")

    def disarm_script(self) -> str:
        return self._with_functions("""
mend_env
[ "$(next_entry)" != $entry ] || edit_env unset next_entry
""")

    def undo_script(self) -> str:
        return self._with_functions("""
mend_env
keep_pending
[ -z "$(next_entry)" ] || edit_env unset next_entry
discard_draft grubenv
""")

    def late_undo_script(self) -> str:
        return self._with_functions("""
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
