"""Inspects a machine, changing nothing, and lists what stands in the way of a run."""

from dataclasses import replace
from shlex import quote

from mitbench import probes
from mitbench.boot.detect import choose_method
from mitbench.boot.method import REBOOT_HAZARDS, Unsuitable
from mitbench.hosts.facts import is_this_machine, read_facts
from mitbench.kernel import cmdline
from mitbench.runner.checks.configs import (
    check_flags,
    check_kernels,
    check_restraints,
    check_settings,
)
from mitbench.runner.checks.knobs import check_knobs
from mitbench.runner.checks.needs import check_client_needs, check_needs
from mitbench.runner.inspection import HYPERVISOR, Inspection
from mitbench.runner.packages import install_command
from mitbench.runner.undo.owner import Signs
from mitbench.runner.undo.restore import needs_reboot


def inspect(found: Inspection, resuming: str | None = None) -> None:
    _check_free(found, resuming)
    if found.matrix.needs_reboot and _may_reboot(found) and not found.leftover:
        _check_method(found)
        check_flags(found)
        check_kernels(found)
        if found.role == HYPERVISOR:
            stopped = ", ".join([found.name, *found.matrix.siblings_of(found.name)])
            found.warnings.append(
                f"each reboot takes all its guests down; mitbench stops {stopped}"
            )
    if not found.leftover:
        check_settings(found)
        check_restraints(found)
        check_knobs(found)
    if found.matrix.probes and not found.is_client:
        found.problems += filter(None, [probes.obstacle(found.host, found.facts.arch)])
    _check_workloads(found)


def inspect_again(found: Inspection, may_install: bool) -> Inspection:
    fresh = replace(
        found, facts=read_facts(found.host), may_install=may_install, leftover=None, kernels={}
    )
    fresh.problems, fresh.warnings, fresh.to_install = [], [], []
    inspect(fresh)
    return fresh


def _check_free(found: Inspection, resuming: str | None) -> None:
    own = found.record.folder
    command = f"mitbench restore {quote(str(found.matrix.file))}"
    restore = f"`{command}`"
    claims = [(one, owner) for one in (own, *own.of_other_logins()) if (owner := one.owner())]
    if not claims and cmdline.parse(found.facts.cmdline).value(cmdline.MARKER):
        found.problems.append(
            f"it runs with the kernel flags of an earlier mitbench boot. Run {restore}"
        )
    for folder, owner in claims:
        signs = Signs() if owner.alive is not None else folder.signs(owner)
        if owner.lasting:
            found.problems.append(f"it has {owner} applied. End that with {restore}")
        elif not owner.has_ended(resuming, signs):
            force = " --force" if signs.is_connected else ""
            advice = "" if owner.alive else f" If it is dead, clean up with `{command}{force}`"
            found.problems.append(f"it is busy with {owner}. Wait for it to end.{advice}")
        elif folder is own:
            found.leftover, found.leftover_reboots = owner, needs_reboot(own)
            how = ", with a reboot" if found.leftover_reboots else ""
            found.warnings.append(
                f"{owner} ended without restoring it; `run` will do that first{how}"
            )
        else:
            found.problems.append(
                f"{owner} ended without restoring it, under another login. Run {restore}"
            )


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


def _check_workloads(found: Inspection) -> None:
    if found.is_client:
        needs = check_client_needs(found.host, found.facts, found.matrix)
    else:
        needs = check_needs(found.host, found.facts, found.matrix, found.leftover is not None)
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
