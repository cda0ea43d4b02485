"""An executor whose samples are drawn around planted effects, for the real schedulers.

The scenarios give each workload its noise between boots and within, and each config's change.
"""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml

from mitbench.api.bisect_orders import Listed
from mitbench.events import Reporter
from mitbench.matrix.configs import Config
from mitbench.matrix.load import parse_matrix
from mitbench.matrix.plan import make_plan
from mitbench.matrix.trial import TrialResult
from mitbench.samples import Samples, tidy
from mitbench.scheduling import Requirements
from mitbench.stats.contrast import BootMeans
from mitbench.stats.nights import Key, Night, Reading
from mitbench.stopping import Stopping
from mitbench.studies.bisect.order import Candidate, Question
from mitbench.studies.bisect.scheduler import Bisector
from mitbench.studies.rounds import Rounds

REBOOT_SECONDS = 120
# In percent: the deviations between boots and within, and the changes under a, b and c.
REFERENCE = {
    "syscalls": (1, 0.5, -40, -15, -30),
    "switches": (1.5, 1, -20, -10, -10),
    "database": (1.5, 2, -10, -4, -6),
    "files": (2, 2, -8, -3, -5),
    "web": (1, 1, -12, -6, 0),
    "build": (0.5, 0.5, -3, 0, 0),
    "compute": (0.3, 0.3, 0, 0, 0),
    "memory": (1, 0.5, 0, 0, 0),
}
_FACTS = {"cmdline": "", "vulnerabilities": {}, "cpus": 1, "cpu_flags": [], "cpu": ""}


@dataclass(frozen=True)
class Weather:
    """What goes beyond normal noise."""

    step: float = 0
    """The deviation, in percent, of the step that the host's level takes at each boot."""
    heavy_tails: bool = False
    slow_boot: int | None = None
    """One of the first so many boots is 10% slow."""


@cache
def _matrix(configs, workloads, boots):
    keys = {
        "targets": {"t": {"local": True}},
        "configs": {name: {"env": {"NAME": name}} for name in configs},
        "workloads": {name: {"kind": "command", "run": "true"} for name in workloads},
        "boots": boots,
    }
    return parse_matrix(yaml.safe_dump(keys, sort_keys=False), Path("m.yaml"))


@dataclass
class Planted:
    scenario: dict
    seed: int
    weather: Weather = field(default_factory=Weather)
    sample_seconds: float = 10
    deadline: float = math.inf
    seconds: float = 0
    level: float = 0
    boots: dict = field(default_factory=dict)
    """By round and config: each workload's samples."""

    def run(self, boots, extent):
        configs = ("base", *"abc"[: len(next(iter(self.scenario.values()))) - 2])
        self.matrix = replace(_matrix(configs, tuple(self.scenario), boots), seed=self.seed)
        self.random, self.reporter = np.random.default_rng(self.seed), Reporter("t", lambda _: None)
        self.slow = self.weather.slow_boot and self.random.integers(self.weather.slow_boot) + 1
        scheduler = Rounds(self.matrix, ["t"], extent, None, None, lambda _: None, self.night)
        self.info = scheduler.requirements({}).info
        self.store = SimpleNamespace(
            path=None, turn=threading.Lock(), save_info=lambda: None, rounds_of=lambda _: []
        )
        scheduler.begin([self])
        scheduler.run(self)
        return self

    def stored(self, trial):
        return TrialResult({}, (trial.round, trial.name) in self.boots, facts=_FACTS)

    def measure(self, trial, position):
        names, count = trial.workloads_of(self.matrix), self.matrix.samples.min
        self.seconds += REBOOT_SECONDS + len(names) * (count + 1) * self.sample_seconds
        self.level += self.random.normal(0, self.weather.step / 100)
        level = self.level + math.log(0.9) * (len(self.boots) + 1 == self.slow)
        rows = np.array([self.scenario[name] for name in names]) / 100
        place = list(self.matrix.configs).index(trial.name)
        means = (
            level
            + rows[:, 0] * self._noise(len(names))
            + np.log1p(rows[:, 1 + place]) * (place > 0)
        )
        values = np.exp(means[:, None] + rows[:, 1:2] * self._noise((len(names), count)))
        self.boots[trial.round, trial.name] = dict(zip(names, (100 * values).tolist(), strict=True))
        return self.stored(trial)

    def _noise(self, shape):
        if self.weather.heavy_tails:
            return self.random.standard_t(3, shape) / math.sqrt(3)
        return self.random.normal(size=shape)

    def night(self, _=None):
        means = defaultdict(dict)
        for (number, config), workloads in self.boots.items():
            for name, values in workloads.items():
                means[Key("t", name, "rate", config)][str(number)] = sum(values) / len(values)
        readings = {
            key: Reading(
                BootMeans(np.array([*own.values()])), len(own), 0, "", "higher", "", 0, [*own]
            )
            for key, own in means.items()
        }
        baselines = {("t", config): "base" for config in self.matrix.configs}
        rule = Stopping.read(self.info.stopping)
        return Night("planted", baselines, readings, {}, {}, {}, (), stopping=rule)

    def samples(self):
        rows = [
            {"workload": name, "config": config, "boot": number, "round": number, "value": value}
            for (number, config), workloads in self.boots.items()
            for name, values in workloads.items()
            for value in values
        ]
        frame = pd.DataFrame(rows).assign(better="higher", stopping=self.info.stopping or "")
        return Samples(tidy(frame), "planted", "base")


def night_with(loss, series=100):
    """One series has the loss."""
    return {f"s{number}": (1, 0, -loss * (number == 0)) for number in range(series)}


@dataclass
class PlantedOrder:
    """An executor for `bisect`. From `culprit` on, each kernel loses 5%, which is `step` times the
    noise of a boot. Here the weather's `step` is a steady drift, in units of that noise, and one in
    `slow_boot` boots is 8 of them slow."""

    size: int
    step: float
    seed: int
    has_step: bool = True
    weather: Weather = field(default_factory=Weather)
    deadline: float = math.inf

    def run(self, most_boots=1000):
        self.random, self.reporter = np.random.default_rng(self.seed), Reporter("t", lambda _: None)
        self.culprit, self.level, self.values = self.random.integers(1, self.size), 0, {}
        self.store = SimpleNamespace(
            means=lambda _, n, __: {"rate": (self.values[n], "", "higher")}
        )
        plan, order = _bisection(self.size)
        needs = Requirements(plan, SimpleNamespace(study={}), "")
        Bisector(needs, order, Question(), most_boots).run(self)
        return needs.info.study["result"]

    def stored(self, trial):
        return TrialResult({}, trial.round in self.values)

    def measure(self, trial, position):
        loss, weather = math.log(0.95), self.weather
        self.level += weather.step * loss / self.step
        noise = (
            self.random.standard_t(3) / math.sqrt(3)
            if weather.heavy_tails
            else self.random.normal()
        )
        noise += 8 * bool(weather.slow_boot and self.random.random() < 1 / weather.slow_boot)
        is_bad = self.has_step and int(trial.name) >= self.culprit
        self.values[trial.round] = math.exp(self.level + loss * (is_bad + noise / self.step))
        return self.stored(trial)


@cache
def _bisection(size):
    candidates = [Candidate(str(place), Config()) for place in range(size)]
    return make_plan(_matrix(("a",), ("w",), 1)), Listed(candidates)
