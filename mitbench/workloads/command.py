"""The user's own command: timed on the target, or read with the user's patterns."""

import re

from pydantic import field_validator

from mitbench.schema import Script, Section
from mitbench.units import Better, direction_of
from mitbench.workloads import Measurement, Output, SampleFailed, Site
from mitbench.workloads.served import Served


class Metric(Section):
    pattern: str
    unit: str = ""
    better: Better | None = None

    @field_validator("pattern")
    @classmethod
    def _has_one_group(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise ValueError(f"this is no regular expression: {error}") from None
        if groups == 0:
            raise ValueError("put parentheses around the number, as in 'ops/s: ([0-9.]+)'")
        return pattern

    def read(self, name: str, output: Output) -> Measurement:
        # The last match, because tools print their progress before their summary.
        for text in (output.stdout, output.stderr):
            if matches := list(re.finditer(self.pattern, text, re.MULTILINE)):
                found = matches[-1][1]
                break
        else:
            raise SampleFailed(f"the output does not match the pattern of '{name}': {self.pattern}")
        try:
            value = float(found or "")
        except ValueError:
            raise SampleFailed(f"the pattern of '{name}' caught {found!r}, not a number") from None
        return Measurement(name, value, self.unit, self.better or direction_of(self.unit))


class Command(Served):
    run: Script
    metrics: dict[str, Metric] = {}

    def sample_script(self, site: Site) -> str:
        return self.run

    def parse(self, output: Output) -> list[Measurement]:
        if not self.metrics:
            return [Measurement("time", output.seconds, "s", "lower")]
        return [metric.read(name, output) for name, metric in self.metrics.items()]
