"""iperf3, with its server on the target."""

import json
import re
from typing import Annotated, Literal

from mitbench.schema import Count, Seconds
from mitbench.workloads import Measurement, Output, SampleFailed, Site, Tool
from mitbench.workloads.options import ToolOptions, flags, without
from mitbench.workloads.results import Result, measurements_of
from mitbench.workloads.served import WAIT_FOR_PORT, Served, choose_port, recall_port


class Iperf3(Served):
    protocol: Literal["tcp", "udp"] = "tcp"
    streams: Count = 1
    seconds: Seconds = 10
    options: Annotated[ToolOptions, without("client", "port", "server", "time", "logfile")] = {}

    def server_tools(self) -> list[Tool]:
        return [Tool("iperf3", apt="iperf3", dnf="iperf3")]

    def client_tools(self) -> list[Tool]:
        return self.server_tools()

    def expected_seconds(self) -> float:
        return self.seconds

    def version_script(self, site: Site) -> str:
        return "iperf3 --version | head -n 1"

    def reset_script(self, site: Site) -> str:
        """A server for one test: one that goes on refuses clients while it starts over."""
        return f"{choose_port(site)}iperf3 -s -1 -B $listen -p $port >log 2>&1 &{WAIT_FOR_PORT}"

    def sample_script(self, site: Site) -> str:
        # UDP would otherwise be held to 1 Mbit/s.
        udp = "-u -b 0" if self.protocol == "udp" else ""
        options = f"-t {self.seconds} -P {self.streams} {udp} {flags(self.options)}"
        return f"{recall_port(site)}iperf3 -J -c $server -p $port {options}"

    def parse(self, output: Output) -> list[Measurement]:
        return measurements_of(read(output.stdout))


def recognises(text: str) -> bool:
    return bool(re.search(r'"version":\s*"iperf ', text))


def read(text: str) -> list[Result]:
    try:
        # Warnings may stand before the JSON, and a bare nan inside it.
        report = json.JSONDecoder().raw_decode(
            re.sub(r"-?\bnan\b", "NaN", text[text.index("{") :])
        )[0]
        if "error" in report:
            return [Result("iperf3", error=report["error"])]
        end = report["end"]
        # Old versions give only what UDP sent, and how much of it was lost.
        rate = end.get("sum_received", {}).get("bits_per_second")
        if rate is None:
            rate = end["sum"]["bits_per_second"] * (1 - end["sum"]["lost_percent"] / 100)
    except (ValueError, KeyError, TypeError):
        raise SampleFailed("iperf3's JSON is cut short or damaged") from None
    if not rate:
        return [Result("iperf3", error="nothing was received")]
    return [Result("iperf3", [Measurement("received", rate, "bit/s", "higher")])]
