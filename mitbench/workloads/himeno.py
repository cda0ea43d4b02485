"""The Himeno benchmark, in the build that takes its size as an argument."""

from shlex import quote
from typing import Literal

from mitbench.schema import TargetPath
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool, Workload
from mitbench.workloads.results import Result, measurements_of, number_in, split_before


class Himeno(Workload):
    size: Literal["XS", "S", "M", "L", "XL"] = "M"
    path: TargetPath | None = None

    def tools(self) -> list[Tool]:
        advice = "Build himenobmtxpa.c there, and put it on PATH or name it in `path`"
        return [Tool(self.path or "himenobmtxpa", advice=advice)]

    def expected_seconds(self) -> float:
        return 65

    def is_compute_only(self) -> bool:
        return True

    def sample_script(self, site: Site) -> str:
        return f"{quote(self.tools()[0].program)} {self.size}"

    def parse(self, output: Output) -> list[Measurement]:
        return measurements_of(read(output.stdout))


def recognises(text: str) -> bool:
    return "Start rehearsal measurement" in text


def read(text: str) -> list[Result]:
    # The figure before "actual measurement" is a rehearsal's.
    runs = split_before(text, "Start rehearsal measurement") or [""]
    rates = [number_in(run.partition("actual")[2], r"MFLOPS(?: measured)? *: +#") for run in runs]
    if not all(rates):
        raise SampleFailed("the output ends before Himeno's measurement")
    return [
        Result("himeno", [Measurement("rate", rate or 0, "MFLOPS", "higher")]) for rate in rates
    ]
