"""A made-up host whose noise comes from planted sources, each tied to a knob."""

import math

import numpy as np

from mitbench.knobs.catalogue import KNOBS
from mitbench.matrix.trial import TrialResult

AVAILABLE = tuple(n for n, knob in KNOBS.items() if knob.group != "dangerous" and n != "boost-off")
_OPTIONAL = [name for name in AVAILABLE if KNOBS[name].group != "essential"]
REBOOT_SECONDS = 120


class NoisyHost:
    """A source is a deviation in percent that is there while its knob is off; or, for a knob that
    harms, while it is on. Samples have heavy tails."""

    def __init__(self, seed, sample_seconds=60, planted=True):
        self.random = random = np.random.default_rng(seed)
        self.sample_seconds, self.seconds = sample_seconds, 0

        def sources(number, least, most, on):
            names = random.choice(_OPTIONAL, number * planted, replace=False)
            return {(str(name), on): least * (most / least) ** random.random() for name in names}

        self.within = sources(random.integers(2, 5), 0.3, 3, False)
        self.within |= sources(random.integers(0, 3), 0.3, 1.5, True)
        self.between = sources(random.integers(0, 3), 0.3, 2, False)
        self.between |= sources(random.integers(0, 2), 0.3, 1.5, True)
        self.floors = random.uniform(0.1, 0.4), random.uniform(0.1, 0.3)
        self.boot(())

    def boot(self, flags):
        self.flags = flags
        self.luck = {source: self.random.normal(0, size) for source, size in self.between.items()}
        self.own_luck = self.random.normal(0, self.floors[1])

    def deviation(self, knobs):
        """The truth, within a boot."""
        active = [size for (name, on), size in self.within.items() if (name in knobs) == on]
        return math.hypot(self.floors[0], *active)

    def boot_deviation(self, knobs, samples=3):
        active = [size for (name, on), size in self.between.items() if (name in knobs) == on]
        return math.hypot(self.floors[1], *active, self.deviation(knobs) / math.sqrt(samples))

    def measure(self, knobs, samples, warmups, fresh_boot):
        flags = tuple(name for name in knobs if KNOBS[name].at_boot)
        if fresh_boot or flags != self.flags:
            self.seconds += REBOOT_SECONDS
            self.boot(flags)
        self.seconds += (samples + warmups) * self.sample_seconds
        luck = sum(by for (name, on), by in self.luck.items() if (name in knobs) == on)
        # Student's t with 5 degrees of freedom, scaled to a deviation of 1.
        noise = self.random.standard_t(5, samples) * math.sqrt(3 / 5)
        values = 100 + self.own_luck + luck + noise * self.deviation(knobs)
        return TrialResult({"w": values.tolist()})
