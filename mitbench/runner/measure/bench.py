"""One workload on one target: prepared once, then started, sampled and stopped in each boot."""

from dataclasses import replace

from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.job import Ending, as_undo_step, through_root
from mitbench.runner.measure.folders import make_client_site, make_folders
from mitbench.runner.measure.jobs import Jobs
from mitbench.runner.measure.sampler import Sampler
from mitbench.runner.measure.sampling import wants_more
from mitbench.runner.tags import sweep_script
from mitbench.schema import Sampling
from mitbench.store.writer import RunWriter, Sample
from mitbench.text import slug
from mitbench.workloads import Output, Site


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
        make_folders(self.context, self.workload, self.site)
        if self.client:
            self.client_site = make_client_site(self.context, self.workload, self.site, self.client)

    def prepare(self) -> None:
        if job := self._jobs(None).prepare():
            self.context.voice.doing(f"preparing {self.name}")
            ending = self.context.run(replace(job, what=f"prepare {self.name}"))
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
                sampler = Sampler(self.context, self.client, self.name, jobs, self.run, boot)
                sampler.take_samples(self.taken(slot))
            self._stop(jobs, quietly=False)

    def clean_up(self) -> None:
        """After a lost link or a reboot: end whatever is left of the workload."""
        if self.started:
            machine = self.client or self.context
            sweep = sweep_script(self.started.sample_tag)
            machine.host.run(sweep, what="end processes", root=machine.record.root)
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
            if (ending := self.context.run(replace(job, what=f"{self.name}: {what}"))).problem:
                return replace(ending, problem=f"{what} failed: {ending.problem}")
        return None

    def _stop(self, jobs: Jobs, quietly: bool) -> None:
        for what, job in jobs.stopping().items():
            problem = self.context.run(replace(job, what=f"{self.name}: {what}")).problem
            if problem and not quietly:
                self.context.voice.warn(f"{self.name}: {what} failed: {problem}")
        if jobs.starting() or jobs.stopping() or jobs.reset():
            sweep = sweep_script(jobs.server_tag)
            self.context.host.run(sweep, what="end processes", root=self.context.record.root)
        if jobs.stopping():
            self.context.record.forget("stop")
        self.started = None
