"""What the text of a file under /sys/devices/system/cpu/vulnerabilities means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    IMMUNE = "not affected"
    MITIGATED = "mitigated"
    PARTIAL = "partly mitigated"
    VULNERABLE = "vulnerable"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Status:
    state: State
    active: bool
    """Whether mitigation code runs. It can, and cost time, while the state is vulnerable."""
    gaps: tuple[str, ...] = ()
    """The parts that a mitigation leaves open."""


_RUNS_IN_VAIN = re.compile(
    r"attempted|Safe RET, no|LFENCE|eIBRS with|thunk|Microcode, no safe", re.I
)
_DUMP_LINE = re.compile(
    r"\s*(?:\S*/|Vulnerability )?(\w[\w ]*): *"
    r"((?:KVM: )?(?:Not affected|Mitigation|Vulnerable|Unknown|Processor vulnerable).*)"
)
_GAP = re.compile(r"vulnerable|but not BHB", re.I)


def read_status(text: str) -> Status:
    """Reads lscpu's rewording too. Only the first words give the state: later fields of a
    mitigated line may say "Vulnerable" or "Not affected" of their own part."""
    head, *parts = re.split(r"[:;,] +(?!KVM)", text.strip().removeprefix("KVM: "), maxsplit=1)
    rest = parts[0] if parts else ""
    if head == "Not affected":
        return Status(State.IMMUNE, active=False)
    if head == "Mitigation" and not rest.startswith(("Vulnerable", "None")):
        gaps = tuple(part for part in re.split(r"[;,] +", rest) if _GAP.search(part))
        return Status(State.PARTIAL if gaps else State.MITIGATED, active=True, gaps=gaps)
    if head.startswith(("Mitigation", "Vulnerable", "Processor vulnerable")):
        return Status(State.VULNERABLE, active=bool(_RUNS_IN_VAIN.search(rest)))
    return Status(State.UNKNOWN, active=False)


def has_pti(cpu_flags: Iterable[str]) -> bool:
    """The status file says "Not affected" of an immune CPU even while PTI runs."""
    return not {"pti", "kaiser"}.isdisjoint(cpu_flags)


def read_dump(text: str) -> dict[str, str]:
    """The status files in the output of `grep . vulnerabilities/*` or of lscpu."""
    status = {}
    for line in text.splitlines():
        if found := _DUMP_LINE.match(line):
            status[found[1].lower().replace(" ", "_")] = found[2].strip()
    return status
