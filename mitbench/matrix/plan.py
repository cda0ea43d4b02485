"""The order of a run's boots, and how long they should take."""

import random
import secrets
from dataclasses import dataclass

from mitbench.errors import InputError
from mitbench.matrix.model import Matrix, Target

MAX_BOOTS = 100_000
MAX_SAMPLES = 10_000_000

# Guesses for the plan. During a run, the time left comes from the boots so far.
UNKNOWN_SAMPLE_SECONDS = 10
GUEST_REBOOT_SECONDS = 20
HOST_REBOOT_SECONDS = 120


@dataclass(frozen=True)
class Slot:
    """One config's turn in one round: a boot, where the matrix needs boots."""

    round: int
    config: str


@dataclass(frozen=True)
class Plan:
    matrix: Matrix
    seed: int
    slots: tuple[Slot, ...]

    @property
    def samples(self) -> int:
        return len(self.slots) * len(self.matrix.workloads) * self.matrix.samples

    def reboot_seconds(self, target: Target) -> float:
        if not self.matrix.needs_reboot:
            return 0
        return GUEST_REBOOT_SECONDS if target.qemu else HOST_REBOOT_SECONDS

    def slot_seconds(self, target: Target) -> float:
        one_of_each = sum(
            workload.expected_seconds() or UNKNOWN_SAMPLE_SECONDS
            for workload in self.matrix.workloads.values()
        )
        runs = self.matrix.warmup + self.matrix.samples
        return self.reboot_seconds(target) + runs * one_of_each

    def seconds(self, target: Target) -> float:
        return len(self.slots) * self.slot_seconds(target) + self.reboot_seconds(target)

    def guesses(self, targets: list[str]) -> list[str]:
        """What the expected duration assumes."""
        reboots = {self.reboot_seconds(self.matrix.targets[name]) for name in targets} - {0}
        return [f"{seconds:.0f} s a reboot" for seconds in sorted(reboots)] + [
            f"{UNKNOWN_SAMPLE_SECONDS} s a sample of {name}"
            for name, workload in self.matrix.workloads.items()
            if workload.expected_seconds() is None
        ]


def make_plan(matrix: Matrix, seed: int | None = None) -> Plan:
    """Rounds, each a fresh shuffle of all configs, so that drift cannot pass for an effect."""
    boots = matrix.boots * len(matrix.configs)
    samples = boots * len(matrix.workloads) * (matrix.samples + matrix.warmup)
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
    slots = [
        Slot(number, config)
        for number in range(1, matrix.boots + 1)
        for config in sorted(matrix.configs, key=lambda _: draw())
    ]
    return Plan(matrix, seed, tuple(slots))
