"""The order of a run's boots, and how long they should take."""

import math
import random
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from mitbench.errors import InputError
from mitbench.matrix.model import Matrix
from mitbench.stopping import MARGIN, USUAL_CAP, Stopping
from mitbench.workloads import Workload

MAX_BOOTS = 100_000
MAX_SAMPLES = 10_000_000

# Guesses for the plan. During a run, the time left comes from the boots so far.
GUEST_REBOOT_SECONDS = 20
HOST_REBOOT_SECONDS = 120

Lengths = Mapping[str, Sequence[float | None]]
"""By workload: the seconds of one sample of each of its parts, where they are known."""


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    seed: int
    orders: tuple[tuple[str, ...], ...]
    """Each round's configs. More than `boots`, for a run that goes on until it is sharp."""
    lengths: Mapping[str, Lengths] = field(default_factory=dict)
    """By target, for the workloads of which it has told more than the matrix does."""
    stopping: Stopping | None = None

    @property
    def most_rounds(self) -> int:
        return len(self.orders)

    @property
    def trials(self) -> int:
        return self.matrix.boots * len(self.matrix.configs)

    def _parts(self, target: str) -> Iterator[tuple[str, Workload, float | None]]:
        known = self.lengths.get(target, {})
        for name, workload in self.matrix.workloads.items():
            for seconds in known.get(name) or [workload.expected_seconds()]:
                yield name, workload, seconds

    def samples(self, target: str) -> tuple[int, int]:
        """The least and the most."""
        each = [self.matrix.sampling_of(workload) for _, workload, _ in self._parts(target)]
        boots = self.matrix.boots * len(self.matrix.of_target(target).configs)
        return boots * sum(one.min for one in each), boots * sum(one.max for one in each)

    def of_unknown_length(self, targets: list[str]) -> list[str]:
        parts = (part for target in targets for part in self._parts(target))
        return list(dict.fromkeys(name for name, _, seconds in parts if seconds is None))

    def reboot_seconds(self, target: str) -> float:
        matrix = self.matrix.of_target(target)
        if not matrix.needs_reboot:
            return 0
        if matrix.boots_hypervisors:
            return HOST_REBOOT_SECONDS + 2 * GUEST_REBOOT_SECONDS
        return GUEST_REBOOT_SECONDS if matrix.targets[target].qemu else HOST_REBOOT_SECONDS

    def trial_seconds(self, target: str, at_most: bool = False) -> float:
        """Without the samples of unknown length. `at_most` where all sampling goes to its `max`."""
        matrix, total = self.matrix, self.reboot_seconds(target)
        for _, workload, seconds in self._parts(target):
            sampling, unmeasured = matrix.sampling_of(workload), matrix.warmups_of(workload)
            samples = (sampling.max if at_most else sampling.min) + unmeasured + workload.counters
            total += samples * (seconds or 0)
        return total

    def seconds(self, names: list[str], at_most: bool = False) -> float:
        """Targets run side by side, unless they share a machine."""
        targets = [self.matrix.targets[name] for name in names]
        lanes: dict[object, float] = defaultdict(float)
        for name, target in zip(names, targets, strict=True):
            hosts = sum(one.pool == target.pool for one in targets) if target.pool else 1
            trials = math.ceil(self.matrix.boots / hosts) * len(self.matrix.of_target(name).configs)
            shared = target.hypervisor.ssh if target.hypervisor else name
            lane = shared if target.ssh and not self.matrix.clients_used else None
            lanes[lane] += trials * self.trial_seconds(name, at_most) + self.reboot_seconds(name)
        return max(lanes.values())


def make_plan(
    matrix: Matrix,
    seed: int | None = None,
    most_rounds: int | None = None,
    stopping: Stopping | None = None,
) -> Plan:
    """Rounds, each a fresh shuffle of all configs, so that drift cannot pass for an effect."""
    if matrix.stops_early and not stopping:
        stopping = Stopping("auto", MARGIN, USUAL_CAP)
    rounds = max(matrix.boots, stopping.most_rounds if stopping else most_rounds or 0)
    boots = rounds * len(matrix.configs)
    samples = boots * sum(
        matrix.sampling_of(workload).max + matrix.warmups_of(workload)
        for workload in matrix.workloads.values()
    )
    if boots > MAX_BOOTS or samples > MAX_SAMPLES:
        raise InputError(
            f"{matrix.file}: the plan is too large, with {boots:,} boots and {samples:,} samples "
            f"per target. The limits are {MAX_BOOTS:,} and {MAX_SAMPLES:,}; lower `boots` or "
            "`samples`"
        )
    if seed is None:
        seed = secrets.randbelow(10**9) if matrix.seed is None else matrix.seed
    # Only random() is promised to give the same numbers in every Python version.
    draw = random.Random(seed).random
    orders = (tuple(sorted(matrix.configs, key=lambda _: draw())) for _ in range(rounds))
    return Plan(matrix, seed, tuple(orders), stopping=stopping)
