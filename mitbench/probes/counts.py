"""Reads what the probes `count` and `trace` print. Pure."""

import re
from dataclasses import dataclass, fields, replace

_LINE = re.compile(r"mitbench-count (\w+) ([\d.e+-]+)\n")


@dataclass(frozen=True)
class Counts:
    """None where the kernel, the CPU or the account does not offer it."""

    seconds: float
    cpu_ns: float | None = None
    calls: float | None = None
    switches: float | None = None
    faults: float | None = None
    cycles: float | None = None
    dtlb_misses: float | None = None
    counting_ns: float = 0
    """What counting added to each call."""
    command_only: float = 0
    tracer_seconds: float = 0

    def with_calls_of(self, traced: "Counts | None") -> "Counts":
        """Unless the command runs for a fixed time, and so did less while it was held up."""
        if traced is None:
            return self
        held_up = traced.tracer_seconds > 0.1 * self.seconds
        took_longer = traced.seconds > self.seconds + traced.tracer_seconds / 3
        return self if held_up and not took_longer else replace(self, calls=traced.calls)


def read_counts(text: str) -> Counts | None:
    found, known = dict(_LINE.findall(text)), {field.name for field in fields(Counts)}
    if "seconds" not in found:
        return None
    return Counts(**{name: float(value) for name, value in found.items() if name in known})


def without_counts(text: str) -> str:
    return _LINE.sub("", text)
