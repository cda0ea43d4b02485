"""Inspects a target, changing nothing, and lists what stands in the way of a run."""

from dataclasses import dataclass, field
from shlex import quote

from mitbench.boot.detect import choose_method
from mitbench.boot.method import REBOOT_HAZARDS, BootMethod, Unsuitable
from mitbench.hosts.facts import Facts, is_this_machine, read_facts
from mitbench.hosts.host import Host
from mitbench.kernel import cmdline
from mitbench.kernel.lint import lint_for_target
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
    may_install: bool = False
    to_install: list[str] = field(default_factory=list)


def inspect(
    name: str, host: Host, matrix: Matrix, resuming: str | None = None, may_install: bool = False
) -> Inspection:
    facts = read_facts(host)
    other_users = {workload.user for workload in matrix.workloads.values()} - {None, facts.user}
    if matrix.needs_reboot or may_install or other_users:
        host.ask_for_root()
    found = Inspection(name, matrix.targets[name], host, facts, UndoRecord(host))
    found.may_install = may_install
    _check_free(found, matrix, resuming)
    if matrix.needs_reboot and _may_reboot(found) and not found.leftover:
        _check_method(found)
        _check_configs(found, matrix)
    _check_workloads(found, matrix)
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


def _may_reboot(found: Inspection) -> bool:
    user = found.facts.user
    if is_this_machine(found.facts.boot_id):
        found.problems.append(
            "it is the machine that mitbench runs on, which is never rebooted. "
            "Run mitbench on another machine"
        )
    elif not found.host.has_root:
        found.problems.append(
            f"rebooting needs root, and `sudo -n` fails for {user}. Log in as root, run mitbench "
            "in a terminal to type a sudo password, or run there: "
            f"echo '{user} ALL=(ALL) NOPASSWD: ALL' | sudo tee /etc/sudoers.d/mitbench"
        )
    return not found.problems


def _check_method(found: Inspection) -> None:
    try:
        stock = cmdline.parse(found.facts.cmdline)
        found.method = choose_method(found.target.boot, found.host, stock)
        found.warnings += filter(None, [found.method.warning])
        found.warnings += found.host.run(REBOOT_HAZARDS, root=True).stdout.splitlines()
    except Unsuitable as error:
        found.problems.append(f"cannot boot it with other flags: {error}")


def _check_configs(found: Inspection, matrix: Matrix) -> None:
    facts, stock = found.facts, cmdline.parse(found.facts.cmdline)
    for name, config in matrix.configs.items():
        if config.preset and facts.arch not in PRESETS[config.preset]:
            found.problems.append(f"{name}: no preset exists for {facts.arch}; use `cmdline`")
            continue
        text = config.cmdline or ""
        for finding in lint_for_target(text, facts.arch, facts.vendor, facts.vulnerabilities):
            (found.problems if finding.error else found.warnings).append(
                f"{name}: {finding.message}"
            )
        # The loader adds the kernel's path.
        line = f"BOOT_IMAGE={stock.value('BOOT_IMAGE')} "
        line += str(cmdline.compose(stock, config.flags(facts.arch), "0" * 20, facts.dracut))
        if len(line.encode(errors="replace")) > cmdline.MAX_BYTES:
            found.problems.append(
                f"{name}: with the host's own flags, the line is too long: the kernel takes "
                f"{cmdline.MAX_BYTES} bytes; shorten it"
            )


def _check_workloads(found: Inspection, matrix: Matrix) -> None:
    needs = check_needs(found.host, found.facts, matrix, room_is_taken=found.leftover is not None)
    found.problems += needs.problems
    found.disks = needs.disks
    if found.may_install and found.host.has_root:
        found.to_install = needs.packages
    elif needs.packages:
        other_way = " (or use `mitbench run --install`)" if found.host.has_root else ""
        found.problems.append(
            f"it lacks {', '.join(needs.installable)}. Install there{other_way}: "
            f"{install_command(needs.packages, found.facts)}"
        )
