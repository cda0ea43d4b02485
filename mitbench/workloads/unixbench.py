"""UnixBench, run from a copy of the user's own so that it builds and writes nothing there."""

import re
from shlex import quote
from typing import Annotated

from pydantic import Field

from mitbench.schema import TargetPath
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool, Workload
from mitbench.workloads.options import Name, PerCpu, fixed
from mitbench.workloads.results import Result, measurements_of, number_in, split_before

_BLOCK = r"^\d+ CPUs? in system; running \d+ parallel cop"
_TEST = re.compile(r"^(\S.*?)\s+([\d.]+) (\w+)\s+\([\d.]+ s, \d+ samples?\)", re.M)
_SCORE = re.compile(r"^System Benchmarks Index Score( \(Partial Only\))?\s+(\d+\.\d)", re.M)
_INDEX_SECONDS = 420


class UnixBench(Workload):
    path: TargetPath | None = None
    tests: list[Name] = []
    copies: Annotated[list[PerCpu], Field(min_length=1)] = [1, "cpus"]

    def tools(self) -> list[Tool]:
        advice = "Name UnixBench's folder, which has Run in it, in `path`, or put it on PATH"
        run = Tool(f"{self.path}/Run" if self.path else "Run", advice=advice)
        builders = [Tool("make", "make", "make"), Tool("cc", "gcc libc6-dev", "gcc")]
        return [run, Tool("perl", "perl", "perl"), *builders]

    def expected_seconds(self) -> float:
        return len(self.copies) * (40 * len(self.tests) or _INDEX_SECONDS)

    def is_compute_only(self) -> bool:
        return bool(self.tests) and all(test.startswith(("dhry", "whets")) for test in self.tests)

    def sharing_key(self, site: Site) -> object:
        return self.path or ""

    def version_script(self, site: Site) -> str:
        return f"""sed -n 's/^my .version = "\\(.*\\)";/UnixBench \\1/p' {quote(site.data)}/Run"""

    def prepare_script(self, site: Site) -> str:
        return f"""run=$(readlink -f "$(command -v {quote(self.tools()[0].program)})")
cd {quote(site.data)}
/usr/bin/env cp -R --preserve=timestamps "${{run%/*}}/." .
chmod -R u+w .
chmod 700 .
make all"""

    def sample_script(self, site: Site) -> str:
        counts = dict.fromkeys(fixed(count, site) for count in self.copies)
        options = " ".join([*(f"-c {count}" for count in counts), *self.tests])
        return f"cd {quote(site.data)} && rm -f results/* && ./Run -i 1 {options}"

    def parse(self, output: Output) -> list[Measurement]:
        return measurements_of(read(output.stdout))


def recognises(text: str) -> bool:
    return bool(re.search(f"BYTE UNIX Benchmarks|{_BLOCK}", text, re.M))


def read(text: str) -> list[Result]:
    blocks = split_before(text, _BLOCK)
    if not blocks:
        raise SampleFailed("the output ends before UnixBench's results")
    # Only a run of tests that have no baseline ends without an index.
    if not _SCORE.search(blocks[-1]) and ("INDEX" in blocks[-1] or not text.endswith("\n\n")):
        raise SampleFailed("the output ends before UnixBench's index")
    patterns = {"tool_version": r"Benchmarks \(Version (.*)\)", "kernel": r"OS: .* -- (\S+) --"}
    facts = {name: found[1] for name, one in patterns.items() if (found := re.search(one, text))}
    return [_block(block, facts) for block in blocks]


def _block(text: str, facts: dict[str, str]) -> Result:
    count = int(number_in(text, "running # parallel") or 0)
    copies = "1 copy" if count == 1 else f"{count} copies"
    tests = [(name, float(value), unit) for name, value, unit in _TEST.findall(text)]
    if score := _SCORE.search(text):
        tests.append(("partial index" if score[1] else "index", float(score[2]), "index"))
    error = None if tests else f"no test ran with {copies}; UnixBench 5.1.3 stops at 16"
    if idle := [name for name, value, _ in tests if value == 0]:
        error = f"{idle[0]} did no work with {copies}"
    measurements = [
        Measurement(f"{name}, {copies}", value, unit, "higher")
        for name, value, unit in tests
        if value
    ]
    return Result("unixbench", measurements, error, facts=facts)
