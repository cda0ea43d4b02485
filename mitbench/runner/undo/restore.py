"""Brings a target back to its stock boot by replaying its undo record, and confirms that."""

from shlex import quote

from mitbench.boot.method import REBOOT
from mitbench.boot.reboot import is_up, wait_for_services
from mitbench.errors import MitbenchError, TargetError, Undone, Unreachable
from mitbench.hosts.facts import BOOT_ID, Facts, is_this_machine, read_boot_id, read_facts
from mitbench.kernel import cmdline
from mitbench.runner.link import Link
from mitbench.runner.undo.claim import StateFolder
from mitbench.runner.undo.owner import UNKNOWN_OWNER, Owner
from mitbench.stop import Interrupted
from mitbench.text import last_line

_MAX_REBOOTS = 2
# More than for any other work: each try keeps what it has undone, and giving up costs the most.
_MOST_LOST_LINKS = 20
# The exit statuses of restore.sh.
_NEEDS_REBOOT, _STEP_FAILED = 10, 11


class _StepFailed(TargetError):
    """The host is on its stock boot, but something else could not be undone."""


class NotRestored(MitbenchError):
    """The message says what state the machine may be in, and what to do."""

    code = "not-restored"

    def __init__(self, reason: object, folder: StateFolder, may_have_flags: bool = True) -> None:
        advice = "Once it answers,"
        if isinstance(reason, _StepFailed):
            advice = "Mend that, or delete that step to skip it. Then"
        elif may_have_flags:
            advice = "It may be running without its mitigations. If it hangs, power-cycle it. Then"
        self.about_a_client = (
            f"its folders could not be removed: {reason}. `mitbench restore MATRIX` tries again"
        )
        super().__init__(
            f"NOT CONFIRMED AS RESTORED: {reason}.\n{advice} run `mitbench restore MATRIX`, "
            f"or on the target: {'' if folder.uid else 'sudo '}sh {folder.path}/restore"
        )


def restore(folder: StateFolder, owner: Owner, link: Link) -> Facts:
    """Every step can be repeated, so after a lost link it starts over.

    Raises Undone, and does nothing, if another run than `owner` has the machine by now.
    """
    try:
        return link.retry(lambda: _replay(folder, owner, link), _MOST_LOST_LINKS)
    except Undone:
        raise
    except (TargetError, Interrupted) as error:
        reason = error if isinstance(error, TargetError) else "the restore was abandoned"
        # Without root, or on the controller itself, nothing has been rebooted.
        raise NotRestored(reason, folder, not (folder.uid or link.target.local)) from None


def needs_reboot(folder: StateFolder) -> bool:
    """As restore.sh decides it."""
    script = f"""[ -e "$state/rebooted" ] || exit
grep -qF {cmdline.MARKER}= /proc/cmdline || [ "$(cat "$state/rebooted")" = "$(cat {BOOT_ID})" ]"""
    return folder.run(script, "see whether a restore would reboot").status == 0


def reboot_script(folder: StateFolder, owner: Owner, script: str) -> str:
    """`script`, if `owner` has the machine. A note tells a restore to wait for this boot's end."""
    note, file = (quote(f"{folder.path}/{name}") for name in ("rebooted", "owner"))
    is_theirs = f'[ "$(cat {file})" = {quote(owner.text)} ]'
    if owner == UNKNOWN_OWNER:
        is_theirs = f"[ -e {note} ]"
    return f"""{is_theirs} || exit {Undone.STATUS}
cat {BOOT_ID} >{note}; sync
({script})
status=$?
[ $status = 0 ] || [ $status -ge 128 ] || : >{note}
exit $status"""


def _replay(folder: StateFolder, owner: Owner, link: Link) -> Facts:
    host, reboots = folder.host, 0
    if not is_this_machine(read_boot_id(host)) and not is_up(host):
        raise Unreachable("it is shutting down")
    seconds = link.target.hook_timeout + 3600
    while (result := folder.replay(owner, seconds, link.abandon)).status == _NEEDS_REBOOT:
        if reboots == _MAX_REBOOTS:
            why = last_line(result.stderr) or "check its boot entries"
            raise TargetError(f"it keeps booting with a config's flags: {why}")
        if is_this_machine(read_boot_id(host)):
            raise TargetError("it needs a reboot, and mitbench never reboots its own machine")
        if folder.uid:
            raise TargetError("its record asks for a reboot, which no run without root can need")
        if blocker := link.await_inhibitors(link.abandon):
            text = f"{blocker} still blocks a shutdown, but its mitigations must come back"
            link.reporter.warn("inhibitor-overruled", text)
        link.reporter.say("rebooting", "rebooting to the stock command line")
        link.reboot(reboot_script(folder, owner, REBOOT))
        # `after` may need the host's services.
        wait_for_services(host, link.target.idle_timeout, link.abandon)
        reboots += 1
    if result.status != 0:
        raise (_StepFailed if result.status == _STEP_FAILED else TargetError)(result.complaint)
    host.attend(None)
    facts = read_facts(host)
    if cmdline.parse(facts.cmdline).value(cmdline.MARKER) and not folder.uid:
        raise TargetError("it runs with a config's flags, and its undo record is gone; reboot it")
    return facts
