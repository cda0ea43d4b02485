"""Brings a target back to its stock boot by replaying its undo record, and confirms that."""

from collections.abc import Callable

from mitbench.boot.method import REBOOT
from mitbench.boot.reboot import reboot
from mitbench.errors import MitbenchError, TargetError, Unreachable
from mitbench.hosts.facts import Facts, is_this_machine, read_boot_id, read_facts
from mitbench.hosts.waiting import reconnect
from mitbench.kernel import cmdline
from mitbench.matrix.model import Target
from mitbench.runner.record import NEEDS_REBOOT, UndoRecord
from mitbench.stop import Interrupted, Stop

_MAX_REBOOTS = 2
_MAX_LOST_LINKS = 5


class NotRestored(MitbenchError):
    def __init__(self, reason: object, record: UndoRecord) -> None:
        super().__init__(
            f"NOT CONFIRMED AS RESTORED: {reason}.\nIt may be running without its mitigations. "
            "If it hangs, power-cycle it. Then run `mitbench restore MATRIX`, or on the target: "
            f"{'sudo ' if record.root else ''}sh {record.folder}/restore"
        )


def restore(record: UndoRecord, target: Target, say: Callable[[str], None], abandon: Stop) -> Facts:
    """Every step can be repeated, so after a lost link it starts over."""
    try:
        for _ in range(_MAX_LOST_LINKS):
            try:
                return _replay(record, target, say, abandon)
            except Unreachable:
                say("waiting for it to answer, to restore it")
                reconnect(record.host, target.reboot_timeout, abandon)
        raise Unreachable("the connection keeps dropping")
    except TargetError as error:
        raise NotRestored(error, record) from None
    except Interrupted:
        raise NotRestored("the restore was abandoned", record) from None


def _replay(record: UndoRecord, target: Target, say: Callable[[str], None], abandon: Stop) -> Facts:
    host, reboots = record.host, 0
    read_boot_id(host)
    while (result := record.replay(target.hook_timeout + 3600, abandon)).status == NEEDS_REBOOT:
        if reboots == _MAX_REBOOTS:
            raise TargetError("it keeps booting with a config's flags; check its boot entries")
        if is_this_machine(read_boot_id(host)):
            raise TargetError("it needs a reboot, and mitbench never reboots its own machine")
        say("rebooting to the stock command line")
        reboot(host, record.noting_reboot(REBOOT), target.reboot_timeout, abandon)
        reboots += 1
    if result.status != 0:
        raise TargetError(f"{result.complaint}. Mend that, or delete that step to skip it")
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
