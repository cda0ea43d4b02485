"""One workload on one target: its private folders, its server, and its samples in each boot."""

import secrets
from dataclasses import replace
from functools import partial
from shlex import quote

from mitbench.boot.reboot import is_up
from mitbench.errors import Unreachable
from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.counting import NEEDS_ROOT, Counter, as_measurements
from mitbench.runner.job import Ending, Job, as_undo_step, run_job, through_root
from mitbench.runner.sampling import wants_more
from mitbench.runner.sites import user_for
from mitbench.runner.tags import sweep_script, tagged_processes
from mitbench.runner.workload_jobs import Jobs
from mitbench.schema import Sampling
from mitbench.store.writer import RunWriter, Sample
from mitbench.text import last_line, slug
from mitbench.workloads import Output, SampleFailed, Site


class Bench:
    def __init__(
        self, context: Context, run: RunWriter, name: str, site: Site, client: Context | None
    ) -> None:
        self.context, self.name, self.site, self.client = context, name, site, client
        self.run = run
        self.client_site: Site | None = None
        self.workload = context.matrix.workloads[name]
        self.login = context.found.facts
        self.unprepared: Ending | None = None
        self.started: Jobs | None = None

    @property
    def sampling(self) -> Sampling:
        return self.context.matrix.sampling_of(self.workload)

    def make_folders(self) -> None:
        folders = " ".join(map(quote, {self.site.folder, self.site.data}))
        owner = quote(f"{user_for(self.workload, self.login.user) or self.login.user}:")
        chown = f"chown {owner} {folders}" if self.context.record.root else ""
        self.context.record.change(
            f"create {self.site.data}",
            f"mkdir -m 700 {folders}\n{chown}",
            name="folder",
            undo=f"chmod -R u+rwX {folders} 2>/dev/null || true\nrm -rf {folders}",
        )
        if self.client:
            self._share_password(self.client, chown)

    def _share_password(self, client: Context, chown: str) -> None:
        """In files, since any user can read a job's script in /proc."""
        write = f"umask 077; echo {secrets.token_hex(16)} >password"
        script = f"cd {quote(self.site.folder)}; {write}\n{chown and f'{chown} password'}"
        self.context.record.change("write the client's password", script)
        folder = f"{self.site.folder}-client-{secrets.token_hex(3)}"
        script = f"mkdir -m 700 {folder}; cd {folder}; {write}"
        if client.record.root:
            script += f"\nchown -R {quote(f'{client.found.facts.user}:')} ."
        client.record.change(f"create {folder}", script, name="folder", undo=f"rm -rf {folder}")
        self.client_site = replace(self.site, folder=folder, data=folder)

    def prepare(self) -> None:
        if job := self._jobs(None).prepare():
            self.context.voice.doing(f"preparing {self.name}")
            ending = self._run(job)
            folder = self.site.folder.rpartition("/")[2]
            name = f"raw/prepare/{slug(self.context.found.name)}-{slug(self.name)}-{folder}"
            path = self.run.keep_output(name, ending.output)
            if ending.problem:
                self.unprepared = replace(ending, problem=f"preparing failed: {ending.problem}")
                self.context.voice.warn(f"{self.name}: {self.unprepared.problem} (see {path}.*)")

    def taken(self, slot: Slot) -> list[float | None]:
        return self.run.taken(self.context.found.name, slot.round, slot.config, self.name)

    def lacks_samples(self, slot: Slot) -> bool:
        return wants_more(self.sampling, self.taken(slot))

    def measure(self, slot: Slot, boot: int, online: str) -> None:
        """Take the samples that the slot still lacks."""
        if not self.lacks_samples(slot):
            return
        jobs = self._jobs(slot)
        if self.unprepared:
            self.fail_the_rest(slot, boot, self.unprepared)
        elif offline := jobs.offline_pins(online):
            problem = f"CPU {offline[0]} is offline in this boot; pin it to some of {online}"
            self.fail_the_rest(slot, boot, Ending(Output(""), problem))
        else:
            self.context.voice.doing(self.name, "starting")
            self.started = jobs
            self._record_stop(jobs)
            if failure := self._start(jobs):
                self.fail_the_rest(slot, boot, failure)
            else:
                self._take_samples(jobs, slot, boot)
            self._stop(jobs, quietly=False)

    def clean_up(self) -> None:
        """After a lost link or a reboot: end whatever is left of the workload."""
        if self.started:
            machine = self.client or self.context
            machine.host.run(sweep_script(self.started.sample_tag), root=machine.record.root)
            self._stop(self.started, quietly=True)

    def fail_the_rest(self, slot: Slot, boot: int, cause: Ending) -> None:
        self.context.voice.warn(f"{self.name}: {cause.problem}")
        taken = self.taken(slot)
        while wants_more(self.sampling, taken):
            taken.append(None)
            sample = Sample(self.name, len(taken), cause.output, error=cause.problem)
            self.run.add_sample(boot, sample)

    def _jobs(self, slot: Slot | None) -> Jobs:
        jobs = Jobs(self.workload, self.site, self.login, self.context.tag, {}, self.client_site)
        if slot is None:
            return jobs
        config = self.context.matrix.configs[slot.config]
        env = self.context.environment(slot) | config.env
        found = self.context.found
        wrapper = [word for knob in found.knobs_now for word in knob.wrapper(found.view)]
        return replace(jobs, boot_env=env, restraints=config.restraints, knob_wrapper=wrapper)

    def _record_stop(self, jobs: Jobs) -> None:
        """So that a restore stops things in good order, whatever becomes of this process."""
        # A restore runs as root where it can, and perhaps after the knobs are gone.
        own = [replace(job, wrapper=()) for job in jobs.stopping().values()]
        own = [through_root(job, self.login) if self.context.record.root else job for job in own]
        steps = [f"({as_undo_step(job)}) || true" for job in own]
        if steps:
            undo = "\n".join([sweep_script(jobs.sample_tag), *steps])
            self.context.record.change(f"start {self.name}", name="stop", undo=undo)

    def _start(self, jobs: Jobs) -> Ending | None:
        for what, job in jobs.starting().items():
            if (ending := self._run(job)).problem:
                return replace(ending, problem=f"{what} failed: {ending.problem}")
        return None

    def _stop(self, jobs: Jobs, quietly: bool) -> None:
        for what, job in jobs.stopping().items():
            if (problem := self._run(job).problem) and not quietly:
                self.context.voice.warn(f"{self.name}: {what} failed: {problem}")
        if jobs.starting() or jobs.stopping() or jobs.reset():
            self.context.host.run(sweep_script(jobs.server_tag), root=self.context.record.root)
        if jobs.stopping():
            self.context.record.forget("stop")
        self.started = None

    def _take_samples(self, jobs: Jobs, slot: Slot, boot: int) -> None:
        job = jobs.version()
        version = last_line(self._run(job).output.stdout) if job else ""
        warmups = self.context.matrix.warmups_of(self.workload)
        for number in range(1, warmups + 1):
            self.context.voice.doing(self.name, f"warm-up {number}/{warmups}")
            self._take(jobs, boot, Sample(self.name, number, None, warmup=True), retries=0)
        if self.workload.counters:
            self._count(jobs, boot)
        taken = self.taken(slot)
        while wants_more(self.sampling, taken):
            number = len(taken) + 1
            self.context.voice.doing(self.name, f"sample {number}/{max(number, self.sampling.min)}")
            blank = Sample(self.name, number, None, tool_version=version)
            sample = self._take(jobs, boot, blank, self.workload.retries)
            taken.append(None if sample.error else sample.measurements[0].value)

    def _count(self, jobs: Jobs, boot: int) -> None:
        """In a pass of its own, since counting slows every system call."""
        context, job = self.context, jobs.sample()
        context.voice.doing(self.name, "counting")
        counter = Counter(context.host, self.login, self.site.probes, self._run)
        if reset := jobs.reset():
            self._run(reset)
        servers = tagged_processes(context.host, jobs.server_tag)
        if self.client:
            ending, counts = counter.of_servers(
                servers, jobs.counter_tag, job, partial(self._run, job, self.client)
            )
        else:
            ending, counts = counter.of_job(job, servers)
        if counts and (counts.command_only or counts.cpu_ns is None) and servers:
            ending, counts = replace(ending, problem="counting a server needs root"), None
        if counts is None or counts.calls is None:
            context.voice.warn(f"{self.name}: `counters`: {ending.problem or NEEDS_ROOT}")
        found = as_measurements(counts) if counts else []
        sample = Sample(self.name, 1, ending.output, found, ending.problem, counting=True)
        self.run.add_sample(boot, sample)

    def _take(self, jobs: Jobs, boot: int, blank: Sample, retries: int) -> Sample:
        try:
            sample = self._attempt(jobs, blank)
        except Unreachable as error:
            # The fault is not the workload's, so the sample is taken again. It stays on record.
            self._store(boot, replace(blank, error=str(error), retried=True))
            raise
        retrying = bool(sample.error and retries)
        self._store(boot, replace(sample, retried=retrying))
        return self._take(jobs, boot, blank, retries - 1) if retrying else sample

    def _attempt(self, jobs: Jobs, blank: Sample) -> Sample:
        reset_job = jobs.reset()
        if reset_job and (reset := self._run(reset_job)).problem:
            return replace(blank, output=reset.output, error=f"reset failed: {reset.problem}")
        for script in filter(None, (knob.before_sample() for knob in self.context.found.knobs_now)):
            if problem := self._run(Job(script, 600, root=True)).problem:
                return replace(blank, error=f"a knob failed: {problem}")
        ending = self._run(jobs.sample(), self.client)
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

    def _store(self, boot: int, sample: Sample) -> None:
        raw = self.run.add_sample(boot, sample)
        if sample.error:
            what = f"{'warm-up' if sample.warmup else 'sample'} {sample.number}"
            see = f" (see {raw}.*)" if sample.output and sample.output.text.strip() else ""
            again = "; trying again" if sample.retried else ""
            self.context.voice.warn(f"{self.name}: {what} failed: {sample.error}{see}{again}")

    def _run(self, job: Job, client: Context | None = None) -> Ending:
        self.context.stop.check()
        # The target's timer sees only the jobs that run there.
        self.context.fallback.keep_alive(silent_for=job.timeout if client else 0)
        ending = run_job((client or self.context).host, job, self.context.stop)
        # A shutdown kills the job before it drops the link. No sample may start in that gap.
        if ending.problem and self.context.found.method and not is_up(self.context.host):
            raise Unreachable("it began to shut down")
        return ending
