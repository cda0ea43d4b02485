"""Brings a target back to its stock boot by replaying its undo record, and confirms that."""

from mitbench.boot.method import REBOOT
from mitbench.boot.reboot import is_up, wait_for_services
from mitbench.errors import MitbenchError, TargetError, Unreachable
from mitbench.hosts.facts import Facts, is_this_machine, read_boot_id, read_facts
from mitbench.kernel import cmdline
from mitbench.runner.link import Link
from mitbench.runner.undo.record import NEEDS_REBOOT, UndoRecord
from mitbench.stop import Interrupted
from mitbench.text import last_line

_MAX_REBOOTS = 2


class _StepFailed(TargetError):
    """The host is on its stock boot, but something else could not be undone."""


class NotRestored(MitbenchError):
    def __init__(self, reason: object, record: UndoRecord) -> None:
        danger = "It may be running without its mitigations. If it hangs, power-cycle it."
        if isinstance(reason, _StepFailed):
            danger = "Mend that, or delete that step to skip it."
        self.about_a_client = (
            f"its folders could not be removed: {reason}. `mitbench restore MATRIX` tries again"
        )
        super().__init__(
            f"NOT CONFIRMED AS RESTORED: {reason}.\n{danger} Then run `mitbench restore MATRIX`, "
            f"or on the target: {'sudo ' if record.root else ''}sh {record.folder}/restore"
        )


def restore(record: UndoRecord, link: Link) -> Facts:
    """Every step can be repeated, so after a lost link it starts over."""
    try:
        return link.persist(lambda: _replay(record, link))
    except TargetError as error:
        raise NotRestored(error, record) from None
    except Interrupted:
        raise NotRestored("the restore was abandoned", record) from None


def _replay(record: UndoRecord, link: Link) -> Facts:
    host, reboots = record.host, 0
    if not is_this_machine(read_boot_id(host)) and not is_up(host):
        raise Unreachable("it is shutting down")
    seconds = link.target.hook_timeout + 3600
    while (result := record.replay(seconds, link.abandon)).status == NEEDS_REBOOT:
        if reboots == _MAX_REBOOTS:
            why = last_line(result.stderr) or "check its boot entries"
            raise TargetError(f"it keeps booting with a config's flags: {why}")
        if is_this_machine(read_boot_id(host)):
            raise TargetError("it needs a reboot, and mitbench never reboots its own machine")
        link.say("rebooting to the stock command line")
        link.reboot(record.noting_reboot(REBOOT))
        # `after` may need the host's services.
        wait_for_services(host, link.target.idle_timeout, link.abandon)
        reboots += 1
    if result.status != 0:
        raise (_StepFailed if "failed with status" in result.stderr else TargetError)(
            result.complaint
        )
    facts = read_facts(host)
    if cmdline.parse(facts.cmdline).value(cmdline.MARKER):
        raise TargetError("it runs with a config's flags, and its undo record is gone; reboot it")
    return facts


def differences(before: Facts, after: Facts) -> list[str]:
    """What the default boot gives that the boot before the run did not have."""
    return [
        f"its default boot has another {what} than it had before the run: {new} (was {old})"
        for what, old, new in (
            ("kernel", before.kernel, after.kernel),
            ("command line", before.cmdline, after.cmdline),
        )
        if old != new
    ]
