"""hackbench, from rt-tests: the scheduler under many tasks that pass messages."""

import re
from typing import Literal

from mitbench.schema import Count
from mitbench.workloads import Measurement, Output, Site, Tool, Workload
from mitbench.workloads.options import MORE_FILES
from mitbench.workloads.results import Result, measurements_of, number_in, split_before

_START = r"^Running in \w+ mode with \d+ groups"


class Hackbench(Workload):
    groups: Count = 10
    loops: Count = 1000
    tasks: Literal["process", "thread"] = "process"
    channel: Literal["socket", "pipe"] = "socket"

    def tools(self) -> list[Tool]:
        return [Tool("hackbench", apt="rt-tests", dnf="realtime-tests")]

    def sample_script(self, site: Site) -> str:
        options = "-T" if self.tasks == "thread" else "-P"
        options += " -p" if self.channel == "pipe" else ""
        return f"{MORE_FILES}\nhackbench {options} -g {self.groups} -l {self.loops}"

    def parse(self, output: Output) -> list[Measurement]:
        return measurements_of(read(output.stdout))


def recognises(text: str) -> bool:
    return bool(re.search(_START, text, re.M))


def read(text: str) -> list[Result]:
    return list(map(_run, split_before(text, _START)))


def _run(text: str) -> Result:
    # All three digits, or the file was cut in the middle of the number.
    seconds = number_in(text, r"^Time: (?=\d+\.\d{3})#")
    if not seconds:
        return Result("hackbench", error="hackbench ended without a time")
    facts = {"parameters": ", ".join(re.findall(r"\w+ mode|\d+ groups|\d+ messages", text))}
    return Result("hackbench", [Measurement("time", seconds, "s", "lower")], facts=facts)
