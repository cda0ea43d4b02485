"""The undo record: a private folder on the target that says how to take back each change.

Each step is written before its change is made, and the folder holds the script that replays
them. So the target can be restored by this run, by a later one, or by hand. While the folder
exists, the target is busy.
"""

import json
import re
from copy import copy
from dataclasses import asdict
from importlib.resources import files
from shlex import quote

from mitbench.errors import TargetError
from mitbench.hosts.facts import BOOT_ID
from mitbench.hosts.host import Host, Result
from mitbench.runner.undo.owner import FORMAT, UNKNOWN_OWNER, Owner
from mitbench.stop import Stop
from mitbench.text import printable

NEEDS_REBOOT = 10
# Room that is kept for our own writes, should a workload fill the disk.
_RESERVE = 'head -c 1M /dev/urandom >"$state/reserve" 2>/dev/null || true'

_SYSTEM_FOLDER = '"${MITBENCH_STATE_HOME:-/var/lib}/mitbench"'
_USER_FOLDER = '"${MITBENCH_STATE_HOME:-${XDG_STATE_HOME:-$HOME/.local/state}}/mitbench"'


class UndoRecord:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.root = host.has_root
        self.system_folder, user_folder = host.check(
            "find the state folder", f"printf '%s\\n' {_SYSTEM_FOLDER} {_USER_FOLDER}"
        ).splitlines()
        self.folder = self.system_folder if self.root else user_folder
        self.steps = 0
        self.claimed_by = ""

    def numbered(self, number: int) -> "UndoRecord":
        """For a machine that one run reaches under several names. The first has the plain one."""
        other = copy(self)
        other.folder = other.system_folder = f"{self.folder}-{number}"
        return other

    def numbered_ones(self) -> list["UndoRecord"]:
        listing = f'for state in {quote(self.folder)}-*; do echo "${{state##*-}}"; done'
        numbers = self.host.run(listing, root=self.root).stdout.split()
        return [self.numbered(int(number)) for number in numbers if number.isdecimal()]

    def owner(self) -> Owner | None:
        """The run that has the target, if one does."""
        result = self.host.run(
            f"for state in {quote(self.folder)} {quote(self.system_folder)}; do\n"
            '[ ! -d "$state" ] || { cat "$state/owner"; exit 75; }\ndone',
            root=self.root,
        )
        if result.status == 0:
            return None
        if result.status != 75:
            raise TargetError(f"could not look at {self.folder}: {result.complaint}")
        try:
            fields = json.loads(result.stdout)
        except ValueError:
            return UNKNOWN_OWNER
        if fields["format"] > FORMAT:
            raise TargetError(f"a newer mitbench wrote {self.folder}; upgrade this one")
        return Owner(**fields)

    def claim(self, owner: Owner) -> None:
        self.claimed_by = json.dumps(owner.process)
        script = (files(__package__) / "restore.sh").read_text()
        # The folder gets its name whole or not at all, and only if nobody has the name.
        self.host.check(
            f"create {self.folder} (is another run using the target?)",
            f"""
state={quote(self.folder)}
mkdir -p "${{state%/*}}"
draft=$(mktemp -d "$state.XXXXXX")
trap 'rm -rf "$draft"' EXIT
mkdir "$draft/early" "$draft/late"
printf %s {quote(json.dumps(asdict(owner)))} >"$draft/owner"
printf %s {quote(script)} >"$draft/restore"
sync "$draft"/* 2>/dev/null || sync
mv -T "$draft" "$state"
{_RESERVE}
""",
            root=self.root,
        )

    def change(
        self,
        what: str,
        script: str = "",
        *,
        name: str = "",
        undo: str = "",
        late_undo: str = "",
        backup: str = "",
        timeout: float = 600,
    ) -> None:
        """Record how to undo a change, then make it. The scripts may use $state."""
        self.steps += 1
        step_name = f"{self.steps:09d}-{name}"
        lines = [f"state={quote(self.folder)}"]
        lines += ['if [ -d "$state" ]; then exec 9<"$state"; flock 9 2>/dev/null || true; fi']
        gone = "the target has restored itself, or `mitbench restore` has; go on with --resume"
        ours = f'grep -qsF {quote(self.claimed_by)} "$state/owner" && [ ! -e "$state/restoring" ]'
        lines += [f"{ours} || {{ echo {quote(gone)} >&2; exit 1; }}", f"({backup}\n:)"]
        for phase, step in (("early", undo), ("late", late_undo)):
            if step:
                text = quote(f"# Undoes: {printable(what)}\n{step}\n")
                file = f'"$state/{phase}/{step_name}"'
                lines += [f'printf %s {text} >"$state/draft"', f'mv "$state/draft" {file}']
                lines.append(f'sync {file} "$state/{phase}" 2>/dev/null || sync')
        self._write(what, "\n".join([*lines, script]), timeout)

    def _write(self, what: str, script: str, timeout: float) -> None:
        try:
            self.host.check(what, script, root=self.root, timeout=timeout)
        except TargetError as error:
            # dash says "I/O error" where other shells name the cause.
            if not re.search("No space left|I/O error|quota exceeded", str(error)):
                raise
            release = (
                f'state={quote(self.folder)}\nrm -f "$state/reserve"\ntrap {quote(_RESERVE)} EXIT'
            )
            self.host.check(what, f"{release}\n({script}\n)", root=self.root, timeout=timeout)

    def holds(self, name: str) -> bool:
        return self.host.run(f"ls {self._steps(name)}", root=self.root).status == 0

    def forget(self, name: str) -> None:
        """Drop the undo of changes that the run has taken back itself."""
        self.host.check("update the undo record", f"rm -f {self._steps(name)}", root=self.root)

    def take_back(self, name: str, phase: str = "early") -> None:
        """Undo the changes of this name now, newest first."""
        script = f"""export state={quote(self.folder)}
ls -r {self._steps(name, phase)} 2>/dev/null | while read -r step; do
    sh -e "$step" </dev/null
    rm "$step"
done"""
        self.host.check("put a setting back", script, root=self.root, timeout=600)

    def _steps(self, name: str, phase: str = "early") -> str:
        return f"{quote(self.folder)}/{phase}/*-{name}"

    def noting_reboot(self, reboot_script: str) -> str:
        """`reboot_script`, with a note that tells a restore to wait until this boot has ended."""
        note = quote(f"{self.folder}/rebooted")
        return (
            f"cat {BOOT_ID} >{note}; sync\n({reboot_script})\nstatus=$?\n"
            f"[ $status = 0 ] || [ $status -ge 128 ] || : >{note}\nexit $status"
        )

    def replay(self, timeout: float, stop: Stop) -> Result:
        return self.host.run(
            f'state={quote(self.folder)}\n[ -d "$state" ] || exit 0\n'
            'if [ -s "$state/restore" ]; then sh "$state/restore" --no-reboot\n'
            'else rm -rf "$state"; fi',
            root=self.root,
            timeout=timeout,
            stop=stop,
        )
