"""stress-ng, one stressor at a time."""

import re
from shlex import join, quote
from typing import Annotated

from pydantic import Field

from mitbench.errors import SampleFailed
from mitbench.schema import Count, Seconds
from mitbench.workloads.base import Measurement, Output, Site, Tool, Workload

_ROW = re.compile(r"\[\d+\] ([a-z][\w-]*) +\d+(?: +[\d.]+){3} +([\d.]+)(?: +[\d.]+){1,3} *$", re.M)


class StressNg(Workload):
    stressor: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]
    seconds: Seconds = 10
    workers: Count = 1

    def tools(self) -> list[Tool]:
        return [Tool("stress-ng", apt="stress-ng", dnf="stress-ng")]

    def expected_seconds(self) -> float:
        return self.seconds

    def check_script(self, site: Site) -> str:
        return (
            f"stress-ng --stressors | grep -Eq '(^| ){self.stressor}( |$)' || "
            f"echo \"there is no stressor '{self.stressor}'; stress-ng --stressors lists them\""
        )

    def version_script(self) -> str:
        return "stress-ng --version | cut -d '(' -f 1"

    def sample_script(self, site: Site) -> str:
        options = [f"--{self.stressor}", str(self.workers), "--timeout", str(self.seconds)]
        return f"cd {quote(site.folder)} && exec stress-ng --metrics {join(options)}"

    def parse(self, output: Output) -> list[Measurement]:
        rate = float(dict(_ROW.findall(output.text)).get(self.stressor, 0))
        if rate == 0:
            raise SampleFailed(f"stress-ng skipped {self.stressor}, or it did no work")
        return [Measurement("bogo-ops", rate, "bogo ops/s", "higher")]
