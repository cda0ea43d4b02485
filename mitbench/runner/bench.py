"""One workload on one target: its private folder, its server, and its samples in each boot."""

from dataclasses import replace
from shlex import quote

from mitbench.errors import SampleFailed, Unreachable
from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.job import Ending, Job, as_undo_step, run_job, sweep_script
from mitbench.store.writer import Sample
from mitbench.text import last_line, slug
from mitbench.workloads import Site, Workload

_PREPARE_SECONDS = 24 * 3600
_SERVER_SECONDS = 3600
_UNKNOWN_SAMPLE_SECONDS = 3600


class Bench:
    def __init__(self, context: Context, number: int, name: str, workload: Workload) -> None:
        self.context, self.name, self.workload = context, name, workload
        stock = context.run.info.stock[context.found.name]
        folder = f"/var/tmp/mitbench-{context.tag}-{number}"
        self.site = Site(stock["cpus"], stock["memory_mb"], folder)
        self.user = context.found.user_for(workload)
        self.server_tag, self.sample_tag = f"{context.tag}1", f"{context.tag}2"
        self.unprepared: Ending | None = None

    def make_folder(self) -> None:
        folder = quote(self.site.folder)
        owner = quote(f"{self.user or self.context.found.facts.user}:")
        chown = f"chown {owner} {folder}" if self.context.record.root else ""
        self.context.record.change(
            f"create {self.site.folder}",
            f"mkdir -m 700 {folder}\n{chown}",
            name="folder",
            undo=f"rm -rf {folder}",
        )

    def prepare(self) -> None:
        if script := self.workload.prepare_script(self.site):
            self.context.pace.doing(f"preparing {self.name}")
            ending = self._run(self._job(f"set -e\n{script}", _PREPARE_SECONDS, self.sample_tag))
            name = f"raw/prepare/{slug(self.context.found.name)}-{self.site.folder[9:]}"
            path = self.context.run.keep_output(name, ending.output)
            if ending.problem:
                self.unprepared = replace(ending, problem=f"preparing failed: {ending.problem}")
                self.context.pace.warn(f"{self.name}: {self.unprepared.problem} (see {path}.*)")

    def taken(self, slot: Slot) -> list[float | None]:
        return self.context.run.taken(self.context.found.name, slot.round, slot.config, self.name)

    def wants_more(self, taken: list[float | None]) -> bool:
        return len(taken) < self.context.matrix.samples

    def measure(self, slot: Slot, boot: int) -> None:
        """Take the samples that the slot still lacks."""
        taken = self.taken(slot)
        if not self.wants_more(taken):
            return
        if self.unprepared:
            self._fail_the_rest(boot, taken, self.unprepared)
            return
        self.context.pace.doing(self.name, "starting")
        stop_job = self._server_job(self.workload.stop_script(self.site), slot)
        undo = self._record_stop(stop_job) if stop_job else None
        start_job = self._server_job(self.workload.start_script(self.site), slot)
        started = self._run(start_job) if start_job else None
        if started and started.problem:
            failure = replace(started, problem=f"starting failed: {started.problem}")
            self.context.pace.warn(f"{self.name}: {failure.problem}")
            self._fail_the_rest(boot, taken, failure)
        else:
            self._take_samples(slot, boot, taken)
        if stop_job and (problem := self._run(stop_job).problem):
            self.context.pace.warn(f"{self.name}: stopping failed: {problem}")
        if start_job:
            self.context.host.run(sweep_script(self.server_tag), root=self.context.record.root)
        if undo:
            self.context.record.forget(undo)

    def _record_stop(self, job: Job) -> str:
        """So that a restore stops the server in good order, whatever becomes of this process."""
        login = self.context.found.facts.user
        if self.context.record.root and login != "root":
            job = replace(job, user=job.user or login)
        undo = f"{sweep_script(self.sample_tag)}\n({as_undo_step(job)}) || true"
        return self.context.record.change(f"start {self.name}", name="stop", undo=undo)

    def _take_samples(self, slot: Slot, boot: int, taken: list[float | None]) -> None:
        version = self._version(slot)
        warmups = self.context.matrix.warmup
        for number in range(1, warmups + 1):
            self.context.pace.doing(self.name, f"warm-up {number}/{warmups}")
            self._take(slot, boot, Sample(self.name, number, None, warmup=True))
        while self.wants_more(taken):
            number = len(taken) + 1
            self.context.pace.doing(self.name, f"sample {number}/{self.context.matrix.samples}")
            sample = self._take(slot, boot, Sample(self.name, number, None, tool_version=version))
            taken.append(None if sample.error else sample.measurements[0].value)

    def _take(self, slot: Slot, boot: int, blank: Sample) -> Sample:
        try:
            sample = self._attempt(slot, blank)
        except Unreachable as error:
            # It is unknown how the sample ended, so it counts as failed.
            self._store(boot, replace(blank, error=f"{error} during the sample"))
            raise
        self._store(boot, sample)
        return sample

    def _attempt(self, slot: Slot, blank: Sample) -> Sample:
        reset_job = self._server_job(self.workload.reset_script(self.site), slot)
        if reset_job and (reset := self._run(reset_job)).problem:
            return replace(blank, output=reset.output, error=f"reset failed: {reset.problem}")
        script = self.workload.sample_script(self.site)
        ending = self._run(self._job(script, self._deadline(), self.sample_tag, slot))
        if ending.problem:
            return replace(blank, output=ending.output, error=ending.problem)
        try:
            measurements = self.workload.parse(ending.output)
            if not measurements:
                raise SampleFailed("the output holds no result")
        except SampleFailed as error:
            return replace(blank, output=ending.output, error=str(error))
        return replace(blank, output=ending.output, measurements=measurements)

    def _store(self, boot: int, sample: Sample) -> None:
        raw = self.context.run.add_sample(boot, sample)
        if sample.error:
            what = f"{'warm-up' if sample.warmup else 'sample'} {sample.number}"
            see = f" (see {raw}.*)" if sample.output and sample.output.text.strip() else ""
            self.context.pace.warn(f"{self.name}: {what} failed: {sample.error}{see}")

    def _fail_the_rest(self, boot: int, taken: list[float | None], cause: Ending) -> None:
        while self.wants_more(taken):
            taken.append(None)
            sample = Sample(self.name, len(taken), cause.output, error=cause.problem)
            self.context.run.add_sample(boot, sample)

    def _version(self, slot: Slot) -> str:
        script = self.workload.version_script()
        if not script:
            return ""
        return last_line(self._run(self._job(script, 120, self.sample_tag, slot)).output.stdout)

    def _deadline(self) -> float:
        expected = self.workload.expected_seconds()
        generous = _UNKNOWN_SAMPLE_SECONDS if expected is None else 3 * expected + 120
        return self.workload.timeout or generous

    def _server_job(self, script: str, slot: Slot) -> Job | None:
        if not script:
            return None
        job = self._job(f"set -e\n{script}", _SERVER_SECONDS, self.server_tag, slot)
        return replace(job, keep_children=True)

    def _job(self, script: str, timeout: float, tag: str, slot: Slot | None = None) -> Job:
        env = self.workload.env | {"MITBENCH_FOLDER": self.site.folder}
        if slot:
            env |= self.context.environment(slot) | self.context.matrix.configs[slot.config].env
        script = f"{self.workload.prelude()}\n{script}"
        return Job(script, timeout, tag, env, root=self.user is not None, user=self.user)

    def _run(self, job: Job) -> Ending:
        self.context.stop.check()
        return run_job(self.context.host, job, self.context.stop)
