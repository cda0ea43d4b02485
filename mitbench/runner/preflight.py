"""Inspects a target, changing nothing, and lists what stands in the way of a run."""

from dataclasses import dataclass, field
from shlex import quote

from mitbench.boot.detect import choose_method
from mitbench.boot.method import BootMethod, Unsuitable
from mitbench.hosts.facts import Facts, is_this_machine, read_facts
from mitbench.hosts.host import Host
from mitbench.kernel import cmdline
from mitbench.kernel.presets import PRESETS
from mitbench.matrix.model import Matrix, Target
from mitbench.runner.needs import check_needs
from mitbench.runner.packages import install_command
from mitbench.runner.record import Owner, UndoRecord


@dataclass
class Inspection:
    name: str
    target: Target
    host: Host
    facts: Facts
    record: UndoRecord
    method: BootMethod | None = None
    leftover: Owner | None = None
    """A run that has ended without restoring the target."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    disks: list[str] = field(default_factory=list)
    to_install: list[str] = field(default_factory=list)


def inspect(
    name: str, host: Host, matrix: Matrix, resuming: str | None = None, may_install: bool = False
) -> Inspection:
    found = Inspection(name, matrix.targets[name], host, read_facts(host), UndoRecord(host))
    _check_free(found, matrix, resuming)
    if matrix.needs_reboot:
        _check_reboots(found, matrix)
    _check_workloads(found, matrix, may_install)
    return found


def _check_free(found: Inspection, matrix: Matrix, resuming: str | None) -> None:
    owner = found.record.owner()
    restore = f"`mitbench restore {quote(str(matrix.file))}`"
    if owner is None:
        if cmdline.parse(found.facts.cmdline).value(cmdline.MARKER):
            found.problems.append(
                f"it runs with the kernel flags of an earlier mitbench boot. Run {restore}"
            )
    elif owner.alive is False or (owner.alive is None and owner.run == resuming):
        found.leftover = owner
        found.warnings.append(f"{owner} ended without restoring it; `run` will do that first")
    else:
        advice = "" if owner.alive else f" If that run is dead, clean up with {restore}"
        found.problems.append(f"it is busy with {owner}. Wait for it to end.{advice}")


def _check_reboots(found: Inspection, matrix: Matrix) -> None:
    if is_this_machine(found.facts.boot_id):
        found.problems.append(
            "it is the machine that mitbench runs on, which is never rebooted. "
            "Run mitbench on another machine"
        )
        return
    if not found.host.has_root:
        user = found.facts.user
        found.problems.append(
            f"rebooting needs root, and `sudo -n` fails for {user}. Log in as root, or run there: "
            f"echo '{user} ALL=(ALL) NOPASSWD: ALL' | sudo tee /etc/sudoers.d/mitbench"
        )
        return
    stock = cmdline.parse(found.facts.cmdline)
    try:
        found.method = choose_method(found.target.boot, found.host, stock)
    except Unsuitable as error:
        found.problems.append(f"cannot boot it with other flags: {error}")
    for name, config in matrix.configs.items():
        if config.preset and found.facts.arch not in PRESETS[config.preset]:
            found.problems.append(f"{name}: no preset exists for {found.facts.arch}; use `cmdline`")
            continue
        size = len(str(cmdline.compose(stock, config.flags(found.facts.arch), "0" * 20)).encode())
        # The loader adds the kernel's path.
        if size + len(f"BOOT_IMAGE={stock.value('BOOT_IMAGE')} ") > cmdline.MAX_BYTES:
            found.problems.append(
                f"with the host's own flags, the command line of '{name}' is over the kernel's "
                f"limit of {cmdline.MAX_BYTES} bytes; shorten it"
            )


def _check_workloads(found: Inspection, matrix: Matrix, may_install: bool) -> None:
    needs = check_needs(found.host, found.facts, matrix, room_is_taken=found.leftover is not None)
    found.problems += needs.problems
    found.disks = needs.disks
    if may_install and found.host.has_root:
        found.to_install = needs.packages
    elif needs.packages:
        other_way = " (or use `mitbench run --install`)" if found.host.has_root else ""
        found.problems.append(
            f"it lacks {', '.join(needs.installable)}. Install there{other_way}: "
            f"{install_command(needs.packages, found.facts)}"
        )
