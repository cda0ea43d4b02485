"""Counts a program's entries into the kernel, on a machine that is otherwise left alone."""

from contextlib import suppress
from shlex import quote

from mitbench import probes
from mitbench.errors import TargetError
from mitbench.hosts.facts import Facts
from mitbench.hosts.host import Host
from mitbench.probes.counts import Counts
from mitbench.runner.job import Job, run_job
from mitbench.runner.measure.counting import NEEDS_ROOT, Counter
from mitbench.runner.measure.sites import SCRATCH
from mitbench.runner.tags import Kind, new_tag, sweep_script
from mitbench.schema import MAX_SECONDS
from mitbench.stop import Stop

# A process, and all that descend from it.
_FAMILY = """
family() {
    echo $1
    for child in $(grep -ls "^PPid:\t$1\\$" /proc/[0-9]*/status); do
        child=${child#/proc/}; family ${child%/*}
    done
}"""


def watch(
    host: Host, facts: Facts, command: str | None, pid: int | None, seconds: float, stop: Stop
) -> Counts:
    """Of a command that it runs, or of a running process for some seconds."""
    if obstacle := probes.obstacle(host, facts.arch):
        raise TargetError(obstacle)
    tag, root = new_tag() + Kind.SAMPLE, host.has_root
    folder = f"{SCRATCH}/mitbench-{tag}-probes"
    host.check(f"create {folder}", f"mkdir -m 711 {folder}", root=root)
    try:
        probes.install(host, facts.arch, ("count", "trace"), folder, root)
        counter = Counter(host, facts, folder, lambda job: run_job(host, job, stop))
        if command:
            ending, counts = counter.of_job(Job(command, MAX_SECONDS, tag), [])
        else:
            family = host.run(f"[ -d /proc/{pid} ] || exit\n{_FAMILY}\nfamily {pid}").stdout.split()
            if not family:
                raise TargetError(f"there is no process {pid}; look its number up with pgrep")
            ending, counts = counter.of_processes(family, seconds, tag)
    finally:
        with suppress(TargetError):
            host.run(f"{sweep_script(tag)}\nrm -rf {quote(folder)}", root=root)
    if counts is None:
        raise TargetError(f"nothing was counted: {ending.problem}")
    if counts.calls is None:
        why = NEEDS_ROOT if command else "watching a running process takes root"
        raise TargetError(f"{why}. Run mitbench as root, or log in with sudo")
    return counts
