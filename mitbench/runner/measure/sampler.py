"""Takes and stores one workload's samples in one boot, once its server runs."""

from dataclasses import dataclass, replace
from functools import partial

from mitbench.errors import Unreachable
from mitbench.runner.context import Context
from mitbench.runner.job import Job
from mitbench.runner.measure.counting import NEEDS_ROOT, Counter, as_measurements
from mitbench.runner.measure.jobs import Jobs
from mitbench.runner.measure.sampling import wants_more
from mitbench.runner.tags import tagged_processes
from mitbench.store.writer import RunWriter, Sample
from mitbench.text import last_line
from mitbench.workloads import SampleFailed, Workload


@dataclass(frozen=True)
class Sampler:
    context: Context
    client: Context | None
    name: str
    jobs: Jobs
    run: RunWriter
    boot: int

    @property
    def workload(self) -> Workload:
        return self.jobs.workload

    def take_samples(self, taken: list[float | None]) -> None:
        """Until the slot, which has `taken` already, has enough."""
        sampling, job = self.context.matrix.sampling_of(self.workload), self.jobs.version()
        version = last_line(self.context.run(job).output.stdout) if job else ""
        warmups = self.context.matrix.warmups_of(self.workload)
        for number in range(1, warmups + 1):
            self.context.voice.doing(self.name, f"warm-up {number}/{warmups}")
            self._take(Sample(self.name, number, None, warmup=True), retries=0)
        if self.workload.counters:
            self._count()
        while wants_more(sampling, taken):
            number = len(taken) + 1
            self.context.voice.doing(self.name, f"sample {number}/{max(number, sampling.min)}")
            blank = Sample(self.name, number, None, tool_version=version)
            sample = self._take(blank, self.workload.retries)
            taken.append(None if sample.error else sample.measurements[0].value)

    def _count(self) -> None:
        """In a pass of its own, since counting slows every system call."""
        context, jobs, job = self.context, self.jobs, self.jobs.sample()
        context.voice.doing(self.name, "counting")
        counter = Counter(context.host, jobs.login, jobs.site.probes, context.run)
        if reset := jobs.reset():
            context.run(reset)
        servers = tagged_processes(context.host, jobs.server_tag)
        if self.client:
            ending, counts = counter.of_servers(
                servers, jobs.counter_tag, job, partial(context.run, job, self.client)
            )
        else:
            ending, counts = counter.of_job(job, servers)
        if counts and (counts.command_only or counts.cpu_ns is None) and servers:
            ending, counts = replace(ending, problem="counting a server needs root"), None
        if counts is None or counts.calls is None:
            context.voice.warn(f"{self.name}: `counters`: {ending.problem or NEEDS_ROOT}")
        found = as_measurements(counts) if counts else []
        sample = Sample(self.name, 1, ending.output, found, ending.problem, counting=True)
        self.run.add_sample(self.boot, sample)

    def _take(self, blank: Sample, retries: int) -> Sample:
        try:
            sample = self._attempt(blank)
        except Unreachable as error:
            # The fault is not the workload's, so the sample is taken again. It stays on record.
            self._store(replace(blank, error=str(error), retried=True))
            raise
        retrying = bool(sample.error and retries)
        self._store(replace(sample, retried=retrying))
        return self._take(blank, retries - 1) if retrying else sample

    def _attempt(self, blank: Sample) -> Sample:
        reset_job = self.jobs.reset()
        if reset_job and (reset := self.context.run(reset_job)).problem:
            return replace(blank, output=reset.output, error=f"reset failed: {reset.problem}")
        for script in filter(None, (knob.before_sample() for knob in self.context.found.knobs_now)):
            if problem := self.context.run(Job(script, 600, root=True)).problem:
                return replace(blank, error=f"a knob failed: {problem}")
        what = f"{self.name}: {'warm-up' if blank.warmup else 'sample'} {blank.number}"
        ending = self.context.run(replace(self.jobs.sample(), what=what), self.client)
        sample = replace(blank, output=ending.output, error=ending.problem)
        if ending.problem:
            return sample
        try:
            measurements = self.workload.parse(ending.output)
        except SampleFailed as failure:
            return replace(sample, measurements=failure.kept, error=str(failure))
        except Exception as error:
            # Output that surprises a parser costs this sample, not the run.
            return replace(sample, error=f"the output could not be read: {error!r}")
        if not measurements:
            return replace(sample, error="the output holds no result")
        histograms = self.workload.histograms(ending.output)
        return replace(sample, measurements=measurements, histograms=histograms)

    def _store(self, sample: Sample) -> None:
        raw = self.run.add_sample(self.boot, sample)
        if sample.error:
            what = f"{'warm-up' if sample.warmup else 'sample'} {sample.number}"
            see = f" (see {raw}.*)" if sample.output and sample.output.text.strip() else ""
            again = "; trying again" if sample.retried else ""
            self.context.voice.warn(f"{self.name}: {what} failed: {sample.error}{see}{again}")
