"""stress-ng, one stressor at a time."""

import re
from shlex import quote
from typing import Annotated

from pydantic import Field

from mitbench.schema import Seconds
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool, Workload
from mitbench.workloads.options import PerCpu, ToolOptions, fixed, flags, without
from mitbench.workloads.results import Result, measurements_of, number_in, split_before

_COMPUTE_ONLY = {
    *("bsearch", "cpu", "crypt", "fp", "hash", "heapsort", "matrix", "matrix-3d", "memcpy"),
    *("memrate", "mergesort", "qsort", "str", "stream", "tree", "trig", "vecmath", "zlib"),
}
_LINE = re.compile(r"stress-ng: (\w+): +\[(\d+)\] (.*)")
_ROW = re.compile(r"([a-z][\w-]*) +\d+(?: +[\d.]+){3} +([\d.]+)(?: +[\d.]+){1,3} *")
_TROUBLE = re.compile(
    r"\(([\w-]+)\) terminated|^([\w-]+):? (?:stressor will be skipped|\[\d+\] terminated with)"
    r"|^(?:failed|skipped): \d+: (.*)"
)


class StressNg(Workload):
    stressor: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")]
    seconds: Seconds = 10
    workers: PerCpu = 1
    options: Annotated[ToolOptions, without("timeout", "quiet", "log-brief", "log-file")] = {}

    def tools(self) -> list[Tool]:
        return [Tool("stress-ng", apt="stress-ng", dnf="stress-ng")]

    def expected_seconds(self) -> float:
        return self.seconds

    def is_compute_only(self) -> bool:
        return self.stressor in _COMPUTE_ONLY

    def check_script(self, site: Site) -> str:
        return f"""
if stress-ng --stressors | grep -Eq '(^| ){self.stressor}( |$)'; then
    said=$(stress-ng {flags(self.options)} --version 2>&1) || echo "$said" | head -n 1
else
    echo "there is no stressor '{self.stressor}'; stress-ng --stressors lists them"
fi"""

    def version_script(self, site: Site) -> str:
        return "stress-ng --version | cut -d '(' -f 1"

    def sample_script(self, site: Site) -> str:
        ours = {self.stressor: fixed(self.workers, site), "timeout": self.seconds}
        return f"cd {quote(site.data)} && stress-ng --metrics {flags(ours)} {flags(self.options)}"

    def parse(self, output: Output) -> list[Measurement]:
        results = read(output.text)
        own = [result for result in results if result.workload == self.stressor]
        return measurements_of(own or [result for result in results if result.error])


def recognises(text: str) -> bool:
    return bool(_LINE.search(text)) or "stress-ng-version:" in text or "- stressor: " in text


def read(text: str) -> list[Result]:
    results = _read_text(text) if _LINE.search(text) else _read_yaml(text)
    if not results:
        raise SampleFailed("there is no table of results; run stress-ng with --metrics")
    return results


def _result(stressor: str, rate: float, error: str | None, facts: dict[str, str]) -> Result:
    if error or rate == 0:
        return Result(stressor, error=error or f"{stressor} did no work")
    return Result(stressor, [Measurement("bogo-ops", rate, "bogo ops/s", "higher")], facts=facts)


def _read_text(text: str) -> list[Result]:
    # Several runs may share a log. Each prints its table and its verdicts under one process id.
    lines = _LINE.findall(text)
    failed = {
        (pid, name): line
        for _, pid, line in lines
        if (trouble := _TROUBLE.search(line))
        for name in re.findall(r"[a-z][\w-]*", " ".join(filter(None, trouble.groups())))
    }
    rows = [(pid, row) for _, pid, line in lines if (row := _ROW.fullmatch(line))]
    results = [_result(row[1], float(row[2]), failed.get((pid, row[1])), {}) for pid, row in rows]
    if rows and not re.search(r"successful run completed", text):
        raise SampleFailed("the output ends before stress-ng's closing line")
    listed = {(pid, row[1]) for pid, row in rows}
    results += [Result(key[1], error=line) for key, line in failed.items() if key not in listed]
    errors = [line for level, _, line in lines if level in ("fail", "error")]
    if errors and not any(result.error for result in results):
        # Old versions name a stressor whose check failed only at the start of the message.
        blamed = {line.partition(":")[0].removeprefix("stress-ng-"): line for line in errors}
        results = [
            Result(r.workload, error=blamed[r.workload]) if r.workload in blamed else r
            for r in results
        ]
        return results or [Result("stress-ng", error=errors[0])]
    return results


def _read_yaml(text: str) -> list[Result]:
    """By line, because stress-ng's YAML is often not valid."""
    if not re.search(r"^\.\.\.$", text, re.M):
        raise SampleFailed("the YAML ends before its closing '...'")
    names = {"tool_version": "stress-ng-version", "kernel": "release"}
    facts = {
        fact: found[1]
        for fact, key in names.items()
        if (found := re.search(rf"^ +{key}: '?([^'\n]+)", text, re.M))
    }
    sections = re.findall(r"^metrics:\n((?:[ \n].*\n?)*)", text, re.M)
    return [
        _result(entry.split()[2].strip("'"), rate, None, facts)
        for section in sections
        for entry in split_before(section, r"^ +- stressor: ")
        # Deeper lines belong to single instances.
        if (rate := number_in(entry, r"^ {6}bogo-ops-per-second-real-time: #")) is not None
    ]
