"""Who has a machine: one run at a time, whoever logs in and from wherever.

A run has the machine while its state folder exists. Beside the folder lies its token, an empty
file that any login can see. The run keeps the token locked while it is connected, and a restore
removes it first of all. Without root the folder is hidden in a home, and a link in /var/tmp marks
it.
"""

import hashlib
import json
from dataclasses import dataclass, field, replace
from importlib.resources import files
from shlex import quote

from mitbench.errors import TargetError, Undone
from mitbench.hosts.host import Host, Result
from mitbench.runner.undo.owner import FORMAT, UNKNOWN_OWNER, Owner, Signs
from mitbench.stop import Stop

RESTORE_SCRIPT = (files(__package__) / "restore.sh").read_text()
# Room that is kept for our own writes, should a workload fill the disk.
RESERVE = 'head -c 1048576 /dev/urandom >"$state/reserve" 2>/dev/null || true'

_PLACES = """
home=${MITBENCH_STATE_HOME-}
printf '%s\\n' "${home:-/var/lib}/mitbench" \\
    "${home:-${XDG_STATE_HOME:-$HOME/.local/state}}/mitbench" "${home:-/var/tmp}" "$(id -u)"
"""
_AS_USER = """
IFS=: read -r USER _ _ gid _ HOME _ <<END
$(getent passwd $uid)
END
export USER HOME LOGNAME="$USER"; cd "$HOME" 2>/dev/null || cd /
exec /usr/bin/env setpriv --reuid $uid --regid "$gid" --init-groups sh -c "$script"
"""
_TAKEN = 75
# sshd may take this long to start, and until then a run cannot have spoken.
_BOOT_SECONDS = 600


@dataclass(frozen=True)
class StateFolder:
    """Where a machine keeps the owner and the undo steps of a run. It need not exist."""

    host: Host
    path: str
    uid: int
    """Whose it is."""
    login_uid: int
    system_path: str
    marks: str
    """The folder of the links that mark state folders in homes."""
    lent: str = field(default="", repr=False)
    """Shell that gives the steps the secrets which they may not hold."""

    @classmethod
    def of(cls, host: Host) -> "StateFolder":
        system, own, marks, uid = host.check("find the state folder", _PLACES).splitlines()
        if host.has_root:
            return cls(host, system, 0, int(uid), system, marks)
        return cls(host, own, int(uid), int(uid), system, marks)

    def run(self, script: str, what: str, timeout: float = 120, stop: Stop | None = None) -> Result:
        """As the folder's owner, for root must never run what another user has written there."""
        script, root = f"state={quote(self.path)}\n{script}", self.host.has_root
        if root and self.uid:
            script = f"uid={self.uid} script={quote(script)}{_AS_USER}"
        return self.host.run(script, what=what, root=root, timeout=timeout, stop=stop)

    def numbered(self, number: int) -> "StateFolder":
        """For a machine that one run reaches under several names. The first has the plain one."""
        return replace(self, path=f"{self.path}-{number}")

    def numbered_ones(self) -> list["StateFolder"]:
        listing = 'for one in "$state"-*; do echo "${one##*-}"; done'
        numbers = self.run(listing, "list the state folders").stdout.split()
        return [self.numbered(int(number)) for number in numbers if number.isdecimal()]

    def of_other_logins(self, besides: Owner | None = None) -> list["StateFolder"]:
        """Those that may be in use, unless by the run `besides`."""
        system, key = quote(self.system_path), besides.key if besides else "none"
        script = f"""
[ ! -d {system} ] || [ -e {system}.run.{key} ] || printf '%s\\0' 0 {system}
for mark in {quote(self.marks)}/mitbench-claim.*; do
    case $mark in */mitbench-claim.{key}.*) continue ;; esac
    [ ! -L "$mark" ] || printf '%s\\0' "$(stat -c %u "$mark")" "$(readlink "$mark")"
done"""
        fields = self.host.run(script, what="look for other logins' runs").stdout.split("\0")
        return [
            replace(self, path=path, uid=int(uid))
            for uid, path in zip(fields[::2], fields[1::2], strict=False)
            if uid.isdecimal() and _plain(path) != _plain(self.path)
        ]

    @property
    def is_ours_to_open(self) -> bool:
        return self.host.has_root or self.uid == self.login_uid

    def owner(self) -> Owner | None:
        """The run that has the machine through this folder, if one does."""
        if not self.is_ours_to_open:
            return UNKNOWN_OWNER
        script = f'[ ! -d "$state" ] || {{ cat "$state/owner"; exit {_TAKEN}; }}'
        result = self.run(script, "read who has the machine")
        if result.status == 0:
            return None
        if result.status != _TAKEN:
            raise TargetError(f"could not look at {self.path}: {result.complaint}")
        try:
            fields = json.loads(result.stdout)
            if fields["format"] > FORMAT:
                raise TargetError(f"a newer mitbench wrote {self.path}; upgrade this one")
            return Owner(**{key: fields[key] for key in Owner.__annotations__ if key in fields})
        except (ValueError, KeyError, TypeError):
            return UNKNOWN_OWNER

    def token(self, owner: Owner) -> str:
        return quote(f"{self.path}.run.{owner.key}")

    def _mark(self, key: str) -> str:
        digest = hashlib.sha256(self.path.encode()).hexdigest()[:8]
        return f"{quote(self.marks)}/mitbench-claim.{key}.{digest}"

    def signs(self, owner: Owner, start_clock: bool = False) -> Signs:
        """With `start_clock`, a run's silence counts from now if the host has only just booted."""
        if not self.is_ours_to_open:
            return Signs()
        token = self.token(owner)
        script = f"""
[ -e {token} ] || exit
silence() {{ echo $(($(date +%s) - $(stat -c %Y {token}))); }}
read up rest </proc/uptime; up=${{up%.*}}
[ $up -ge {_BOOT_SECONDS if start_clock else 0} ] || [ $(silence) -le $up ] || touch -c {token}
flock -n 9 9<{token}
echo $? $(silence) $up"""
        # Silence from before the boot says nothing: a reset leaves no time for a last word.
        said = self.run(script, "look for signs of the run").stdout.split()
        return Signs(said[0] == "1", min(map(int, said[1:]))) if len(said) == 3 else Signs()

    def claim(self, owner: Owner) -> None:
        token = self.token(owner)
        is_hidden = _plain(self.path) != self.system_path
        mark = self._mark(owner.key) if is_hidden else "''"
        # The folder gets its name whole or not at all, and only if nobody has the name.
        script = f"""set -e
(umask 022; mkdir -p "${{state%/*}}")
[ ! -e "$state" ] || exit {_TAKEN}
draft=$(mktemp -d "$state.draft.XXXXXX")
trap 'rm -rf "$draft"' EXIT
mkdir "$draft/early" "$draft/late"
printf %s {quote(owner.text)} >"$draft/owner"
printf %s {quote(RESTORE_SCRIPT)} >"$draft/restore"
printf %s {mark} >"$draft/mark"
sync "$draft"/* "$draft" 2>/dev/null || sync
mv -T "$draft" "$state" || exit {_TAKEN}
rm -f "$state".run.* {self._mark("*")}
(umask 077; : >{token}); chown {self.login_uid} {token}
[ -z {mark} ] || ln -s "$state" {mark}
sync "${{state%/*}}" 2>/dev/null || sync
{RESERVE}"""
        result = self.run(script, "claim the machine")
        if result.status not in (0, _TAKEN):
            raise TargetError(f"could not create {self.path}: {result.complaint}")
        # Two logins that claim at once each see the other, and both step back.
        rivals = [self] if result.status == _TAKEN else self.of_other_logins(besides=owner)
        if rival := next(filter(None, (one.owner() for one in rivals)), None):
            raise TargetError(f"since the checks, it has become busy with {rival}")
        self.attend(owner)

    def attend(self, owner: Owner) -> None:
        token = self.token(owner)
        self.host.attend(
            f"exec 9<{token}; flock -s 9; trap {quote(f'touch -c {token}')} EXIT\n"
            f"trap exit HUP TERM; touch -c {token}; while read -r line; do :; done"
        )

    def replay(self, owner: Owner, timeout: float, stop: Stop) -> Result:
        """Runs the undo steps. Raises Undone if they are another run's than `owner`'s."""
        whose = "" if owner == UNKNOWN_OWNER else owner.text
        # The first line is for a folder that someone has removed by hand.
        script = f"""[ -d "$state" ] || rm -f "$state".run.* {self._mark("*")}
{self.lent}sh -c {quote(RESTORE_SCRIPT)} "$state/restore" --no-reboot {quote(whose)}"""
        result = self.run(script, "replay the undo steps", timeout, stop)
        if result.status == Undone.STATUS:
            raise Undone
        return result


def _plain(path: str) -> str:
    stem, _, number = path.rpartition("-")
    return stem if number.isdecimal() else path
