"""Counts how often a job, and the servers beside it, enter the kernel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from mitbench.hosts.facts import Facts
from mitbench.hosts.host import Host
from mitbench.probes.counts import Counts, read_counts, without_counts
from mitbench.runner.job import Ending, Job, through_root
from mitbench.workloads import Measurement

Run = Callable[[Job], Ending]

_TRACED_SLOWDOWN = 20
_METRICS = {
    "calls": "system calls",
    "switches": "context switches",
    "faults": "page faults",
    "cycles": "cycles",
    "dtlb_misses": "dTLB misses",
}
NEEDS_ROOT = (
    "system calls could not be counted. Without root they are traced, which a container may forbid "
    "and which misleads for a program that runs for a fixed time"
)


@dataclass(frozen=True)
class Counter:
    host: Host
    login: Facts
    probes: str
    run: Run

    def of_job(self, job: Job, pids: list[str]) -> tuple[Ending, Counts | None]:
        """Without perf events, the job runs a second time, traced."""
        watched = [word for pid in pids for word in ("-p", pid)]
        counted = replace(job, wrapper=(*job.wrapper, f"{self.probes}/count", *watched))
        ending = self.run(through_root(counted, self.login) if self.host.has_root else counted)
        if ending.problem == ending.output.complaint:
            output = replace(ending.output, stderr=without_counts(ending.output.stderr))
            return Ending(output, output.complaint), None
        counts = None if ending.problem else read_counts(ending.output.stderr)
        if counts and counts.calls is None:
            wrapper = (*job.wrapper, f"{self.probes}/trace")
            traced = self.run(replace(job, wrapper=wrapper, timeout=job.timeout * _TRACED_SLOWDOWN))
            counts = counts.with_calls_of(
                None if traced.problem else read_counts(traced.output.stderr)
            )
        return ending, counts

    def of_processes(
        self, pids: list[str], seconds: float, tag: str
    ) -> tuple[Ending, Counts | None]:
        script = f"exec {self._watch(pids, seconds)}"
        ending = self.run(Job(script, seconds + 60, tag, root=self.host.has_root))
        return ending, read_counts(ending.output.stderr)

    def of_servers(
        self, pids: list[str], tag: str, job: Job, load: Callable[[], Ending]
    ) -> tuple[Ending, Counts | None]:
        """While `load` runs `job` on another machine."""
        start = f"""cd {self.probes}
{self._watch(pids, job.timeout + 60)} 2>counts & echo $! >pid
until grep -q ready counts || ! kill -0 $!; do sleep 0.05; done"""
        stop = f"""cd {self.probes}; read pid <pid; kill $pid
while [ -e /proc/$pid/exe ]; do sleep 0.05; done; cat counts"""
        self.run(Job(start, 60, tag, root=self.host.has_root, keep_children=True))
        ending = load()
        said = self.run(Job(stop, 60, tag, root=self.host.has_root)).output.stdout
        return ending, None if ending.problem else read_counts(said)

    def _watch(self, pids: list[str], seconds: float) -> str:
        return f"{self.probes}/count {''.join(f'-p {pid} ' for pid in pids)}-t {seconds:g}"


def as_measurements(counts: Counts) -> list[Measurement]:
    found = [
        Measurement(metric, value, "per sample", None, aside=True)
        for name, metric in _METRICS.items()
        if (value := getattr(counts, name)) is not None
    ]
    return [*found, Measurement("time while counted", counts.seconds, "s", None, aside=True)]
