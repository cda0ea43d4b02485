"""fio, on files in the workload's own folder and never on a device."""

import json
import re
from collections import defaultdict
from shlex import join, quote
from typing import Annotated, Any, Literal

from mitbench.schema import Count, Seconds, Size, megabytes
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool, Workload
from mitbench.workloads.options import Name, PerCpu, ToolOptions, fixed, without
from mitbench.workloads.results import Result, measurements_of, split_before

_RESERVED = without(
    *("filename", "filename-format", "directory", "opendir", "name", "output", "output-format"),
    *("exec-prerun", "exec-postrun", "read-iolog", "replay-redirect", "ioscheduler", "client"),
    *("server", "ioengine", "runtime", "size", "numjobs", "chdir"),
)
_TEXT_RATE = re.compile(r"^ +(read|write): IOPS=([\d.]+)([kM]?), BW=([\d.]+)([KMG]?)i?B/s", re.M)


class Fio(Workload):
    rw: Literal["read", "write", "randread", "randwrite", "rw", "randrw"] = "randread"
    block_size: Size = "4k"
    size: Size = "1G"
    engine: Name = "psync"
    depth: Count = 1
    direct: bool = False
    jobs: PerCpu = 1
    seconds: Seconds = 10
    options: Annotated[ToolOptions, _RESERVED] = {}

    def tools(self) -> list[Tool]:
        return [Tool("fio", apt="fio", dnf="fio")]

    def expected_seconds(self) -> float:
        return self.seconds + 1

    def disk_mb(self, site: Site) -> int:
        return megabytes(self.size) * fixed(self.jobs, site)

    def version_script(self, site: Site) -> str:
        return "fio --version"

    def prepare_script(self, site: Site) -> str:
        """Fill the files now, or the first boot's writes would pay for their blocks."""
        return self._command(site, {"rw": "write", "bs": "64k", "end_fsync": 1})

    def sample_script(self, site: Site) -> str:
        options = {
            "rw": self.rw,
            "bs": self.block_size,
            "ioengine": self.engine,
            "iodepth": self.depth,
            "direct": int(self.direct),
            "runtime": self.seconds,
            "time_based": 1,
        }
        switches = {None: "1", "true": "1", "false": "0"}
        users = {name: switches.get(value, value) for name, value in self.options.items()}
        return self._command(site, options | users)

    def _command(self, site: Site, options: dict[str, Any]) -> str:
        ours = {"name": "job", "size": self.size, "numjobs": fixed(self.jobs, site)}
        words = [f"--{name}={value}" for name, value in (ours | options).items()]
        return f"cd {quote(site.data)} && fio --output-format=json {join(words)}"

    def parse(self, output: Output) -> list[Measurement]:
        return measurements_of(read(output.stdout))


def recognises(text: str) -> bool:
    return '"fio version"' in text or bool(re.search(r"^(fio-\d|fio: )", text, re.M))


def read(text: str) -> list[Result]:
    results = []
    # Notes and errors may stand before the JSON.
    for part in split_before(text, r"^\{"):
        try:
            results += _read_json(json.JSONDecoder().raw_decode(part)[0])
        except (ValueError, KeyError, TypeError):
            raise SampleFailed("fio's JSON is cut short or damaged") from None
    if results:
        return results
    if "Run status group" in text:
        return [result for run in split_before(text, r"^fio-\d") for result in _read_text(run)]
    if error := re.search(r"^fio: .*", text, re.M):
        return [Result("fio", error=error[0])]
    raise SampleFailed("the output ends before fio's results")


def _read_json(report: dict[str, Any]) -> list[Result]:
    """Jobs of one name are added up, as --group_reporting would."""
    by_name = defaultdict(list)
    for job in report["jobs"]:
        by_name[job["jobname"]].append(job)
    results = []
    for name, jobs in by_name.items():
        measurements = []
        for direction in ("read", "write"):
            parts = [job[direction] for job in jobs]
            if iops := sum(part["iops"] for part in parts):
                rate = sum(part.get("bw_bytes", part["bw"] * 1024) for part in parts)
                # Before version 3, latencies were in microseconds.
                waits = [
                    p["lat_ns"]["mean"] / 1000 if "lat_ns" in p else p["lat"]["mean"] for p in parts
                ]
                latency = sum(wait * p["iops"] for wait, p in zip(waits, parts, strict=True)) / iops
                measurements += _rates(direction, iops, rate)
                measurements.append(Measurement(f"{direction} latency", latency, "us", "lower"))
        error = next((job["error"] for job in jobs if job["error"]), 0)
        results.append(_result(name, measurements, error, report["fio version"]))
    return results


def _read_text(text: str) -> list[Result]:
    """The text rounds to three digits."""
    totals: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    errors: dict[str, int] = defaultdict(int)
    for job in split_before(text, r"^\S.*: \(groupid=\d+, jobs=\d+\): err="):
        name = job.partition(": (groupid")[0]
        errors[name] |= int(re.findall(r"err= *(\d+)", job)[0])
        for direction, iops, prefix, rate, binary_prefix in _TEXT_RATE.findall(job):
            totals[name][direction][0] += float(iops) * 1000 ** ["", "k", "M"].index(prefix)
            totals[name][direction][1] += float(rate) * 1024 ** ["", *"KMG"].index(binary_prefix)
    return [
        _result(
            name,
            [one for direction, sums in totals[name].items() for one in _rates(direction, *sums)],
            error,
            text.split()[0],
        )
        for name, error in errors.items()
    ]


def _rates(direction: str, iops: float, bytes_per_second: float) -> list[Measurement]:
    return [
        Measurement(f"{direction} iops", iops, "IOPS", "higher"),
        Measurement(f"{direction} bandwidth", bytes_per_second, "B/s", "higher"),
    ]


def _result(name: str, measurements: list[Measurement], error: int, version: str) -> Result:
    if error or not measurements:
        return Result(f"fio-{name}", error=f"fio error {error}" if error else "fio did no I/O")
    return Result(f"fio-{name}", measurements, facts={"tool_version": version})
