"""Carries out the trials that a search asks for, as one run on one target.

Trial N is stored as round N. A search that is begun again with its seed asks for the same trials,
and gets those that are stored without measuring them again.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from mitbench.errors import TargetError
from mitbench.matrix.plan import Slot
from mitbench.runner.target_run import Outcome, TargetRun
from mitbench.runner.turn import Turn
from mitbench.schema import Sampling
from mitbench.trials import Finding, Measure, Trial

_MOST_FAILURES_IN_A_ROW = 6


class TrialRun(TargetRun):
    number = failures = 0
    expected = 1

    def search(
        self, conduct: Callable[[Measure, tuple[str, ...]], None], expected: Callable[[int], int]
    ) -> Outcome:
        """`conduct` gets the means to measure, and the knobs that the target has."""

        def work() -> None:
            with ExitStack() as stack:
                self.stack: ExitStack | None = stack
                knobs = self.machines[0].context.found.knobs
                self.pace.say(f"trying {', '.join(knobs)}")
                self.expected = expected(len(knobs))
                conduct(self._trial, knobs)

        self._attempt(self.rig.name, work)
        self.outcome.complete = self.outcome.reached_end
        self.pace.finish("done" if self.outcome.complete else "stopped")
        return self.outcome

    def _trial(self, trial: Trial) -> Finding:
        self.number += 1
        machine, slot = self.machines[0], Slot(self.number, trial.name, not trial.fresh_boot)
        self._become(trial)
        problem = self.run.problem_of(self.rig.name, slot.round, slot.config)
        if not problem and machine.lacks_samples(slot):
            self.stop.check()
            # Only now, so that a search whose trials are all stored changes nothing.
            if self.stack:
                stack, self.stack = self.stack, None
                stack.enter_context(self._claimed())
            self.pace.begin_trial(self.number, self.expected)
            if problem := Turn(machine, slot).take().problem:
                self.pace.warn(f"{trial.name}: {problem}")
            self.pace.end()
        values = {bench.name: self._of_one_boot(slot, bench.name) for bench in machine.benches}
        self.failures = 0 if all(values.values()) else self.failures + 1
        if self.failures == _MOST_FAILURES_IN_A_ROW:
            raise TargetError(f"{self.failures} trials in a row gave no sample; see the warnings")
        return Finding({} if problem else values, problem)

    def _of_one_boot(self, slot: Slot, workload: str) -> list[float]:
        """A trial that was interrupted has two boots, whose difference is no deviation within."""
        boots: dict[int, list[float]] = defaultdict(list)
        for boot, value in self.run.taken_with_boots(
            self.rig.name, slot.round, slot.config, workload
        ):
            boots[boot] += [] if value is None else [value]
        return max(boots.values(), key=len, default=[])

    def _become(self, trial: Trial) -> None:
        """Makes the trial the one config of every machine's matrix."""
        if trial.name not in self.run.info.configs:
            self.run.info.configs.append(trial.name)
            self.run.save_info()
        sampling = Sampling(min=trial.samples, max=trial.samples)
        for station in (*self.helpers, *self.machines):
            found = station.context.found
            configs = dict(zip([trial.name], found.matrix.configs.values(), strict=False))
            knobs = trial.knobs if station in self.machines else ()
            found.matrix = replace(
                found.matrix, configs=configs, knobs=knobs, samples=sampling, warmup=trial.warmups
            )
