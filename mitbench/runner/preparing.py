"""What a machine gets once in a run, after it is claimed: packages, folders, files and data."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from mitbench import probes
from mitbench.errors import TargetError
from mitbench.runner import packages
from mitbench.runner.checks.needs import check_needs
from mitbench.runner.folders import make_folders
from mitbench.runner.machine import Machine, Role
from mitbench.runner.sites import assign_sites
from mitbench.runner.workload import WorkloadRunner
from mitbench.store.writer import RunWriter
from mitbench.text import about
from mitbench.workloads import Site
from mitbench.workloads.served import client_of


def install(machine: Machine) -> None:
    if not (wanted := machine.checked.to_install):
        return
    machine.reporter.doing(f"installing {' '.join(wanted)}")
    machine.fallback.keep_alive()
    packages.install(machine.host, wanted, machine.abandon)
    text = f"installed {' '.join(wanted)}. That is the one change that stays; no new service runs"
    machine.reporter.say("installed", text)
    # The workloads' own checks could not run without their tools.
    is_client = machine.role is Role.CLIENT
    said, _ = check_needs(machine.host, machine.facts, machine.matrix, is_client, False, False)
    if problem := next((one for one in said if one.severity == "error"), None):
        raise TargetError(about(machine.reporter.machine, problem.message))


def prepare_workloads(
    machine: Machine,
    clients: Mapping[str, Machine],
    sizes: Site,
    store: RunWriter,
    confirm_hypervisor: Callable[[], None],
) -> dict[str, WorkloadRunner]:
    matrix, host = machine.matrix, machine.host
    runners: dict[str, WorkloadRunner] = {}
    firsts: dict[str, WorkloadRunner] = {}
    for name, site in assign_sites(matrix, sizes, machine.facts.scratch, machine.tag).items():
        client = client_of(matrix.workloads[name]) or ""
        own = replace(site, service=machine.checked.services.get(client))
        runner = WorkloadRunner(name, own, machine, clients.get(client), store, confirm_hypervisor)
        runners[name] = runner
        if firsts.setdefault(site.folder, runner) is runner:
            runner.make_folders()
    if matrix.probes:
        # Root may run them, so no workload's user may own their folder.
        machine.reporter.doing("building the probes")
        make_folders(machine, site.probes, mode=711)
        probes.install(host, machine.facts.arch, matrix.probes, site.probes, host.has_root)
    # Recorded after the folders, so undone before them.
    machine.record_sweep()
    for runner in firsts.values():
        runner.prepare()
    for runner in runners.values():
        runner.share(firsts[runner.jobs.site.folder])
    if runners and all(runner.unprepared for runner in runners.values()):
        raise TargetError("no workload could be prepared, so there is nothing to measure")
    return runners
