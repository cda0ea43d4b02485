"""What differs between tonight's machine and that of the references."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mitbench.diagnostics import Diagnostic, warning
from mitbench.kernel.status import State, is_weakened, read_status
from mitbench.samples import CONFIG_OPTIONS, HYPERVISOR, VULNERABILITY
from mitbench.stats.nights import Facts, Key, Night
from mitbench.text import about

_SMT_OFF = {"off", "forceoff", "notsupported"}
_MOST_SHOWN = 4


@dataclass(frozen=True)
class Difference:
    name: str
    before: str
    after: str


@dataclass(frozen=True)
class Drift:
    target: str
    name: str
    before: str
    after: str
    only: list[str]
    """The configs or workloads that it concerns, unless that is all of them."""


@dataclass(frozen=True)
class StatusChange:
    target: str
    config: str
    name: str
    before: str
    """Empty where the references have no such status."""
    after: str

    def __str__(self) -> str:
        was = f"was '{self.before}' and is now" if self.before else "is new, and reads"
        return about(self.target, f"under {self.config}, {self.name} {was} '{self.after}'.")


def differences(key: Key, earlier: list[Night], later: Night) -> list[Difference]:
    """What was recorded on both sides, and is not the same."""
    before: dict[str, dict[str, None]] = defaultdict(dict)
    for night in earlier:
        for name, texts in night.facts(key).items():
            before[name] |= dict.fromkeys(texts)
    return [
        Difference(name, *_shown(name, list(before[name]), list(texts)))
        for name, texts in later.facts(key).items()
        if name in before and set(before[name]) != set(texts)
    ]


def _shown(name: str, before: list[str], after: list[str]) -> tuple[str, str]:
    if name.endswith("command line") or name == CONFIG_OPTIONS:
        old, new = (" ".join(lines).split() for lines in (before, after))
        gone, come = [w for w in old if w not in new], [w for w in new if w not in old]
        if gone or come:
            return " ".join(dict.fromkeys(gone)) or "-", " ".join(dict.fromkeys(come)) or "-"
    more = "... | " if before[_MOST_SHOWN:] else ""
    return more + " | ".join(before[-_MOST_SHOWN:]), " | ".join(after)


def drifts(references: list[Night], tonight: Night) -> list[Drift]:
    where: dict[tuple[str, Difference], list[Key]] = defaultdict(list)
    keys = list(dict.fromkeys(key._replace(metric="") for key in tonight.readings))
    for key in keys:
        for difference in differences(key, references, tonight):
            where[key.target, difference].append(key)
    return [
        Drift(target, one.name, one.before, one.after, _part(own, keys))
        for (target, one), own in where.items()
    ]


def _part(own: list[Key], keys: list[Key]) -> list[str]:
    everything = [key for key in keys if key.target == own[0].target]
    for field in ("config", "workload"):
        names = list(dict.fromkeys(getattr(key, field) for key in own))
        if len(names) < len({getattr(key, field) for key in everything}):
            return names
    return []


def lost_mitigations(references: list[Night], tonight: Night) -> Iterator[StatusChange]:
    for (target, config), now in tonight.machines.items():
        lost: dict[str, tuple[str, str]] = {}
        for night in references:
            lost |= _lost(night.machines.get((target, config), {}), now)
        for name, (before, after) in lost.items():
            yield StatusChange(target, config, name, before, after)


def is_less_protected(own: Facts, other: Facts) -> bool:
    return bool(_lost(other, own))


def _lost(then: Facts, now: Facts) -> dict[str, tuple[str, str]]:
    smt_on = _SMT_OFF.isdisjoint(now.get("smt", ()))
    lost = {
        name.removeprefix(VULNERABILITY): (before, after)
        for name, texts in now.items()
        if name.startswith(VULNERABILITY)
        for before in then.get(name, ())
        for after in texts
        if after not in then[name] and is_weakened(before, after, smt_on)
    }
    # `pti=on` shows in no status file on an immune CPU.
    for prefix in ("", HYPERVISOR):
        meltdown, pti = f"{VULNERABILITY}{prefix}meltdown", f"{prefix}pti"
        same_status = then.get(meltdown) == now.get(meltdown)
        if same_status and then.get(pti) == ("on",) and "off" in now.get(pti, ()):
            lost[pti] = ("on", "off")
    return lost


def new_exposures(references: list[Night], tonight: Night) -> Iterator[StatusChange]:
    """Holes that the kernel reports tonight, of which no reference knew."""
    for owner, now in tonight.machines.items():
        earlier = [night.machines[owner] for night in references if owner in night.machines]
        for name in (name for name in now if earlier and name.startswith(VULNERABILITY)):
            before = [text for then in earlier for text in then.get(name, ())]
            for after in now[name]:
                is_lost = any(is_weakened(text, after) for text in before)
                if _is_open(after) and not is_lost and not any(map(_is_open, before)):
                    short = name.removeprefix(VULNERABILITY)
                    yield StatusChange(owner[0], owner[1], short, "".join(before[-1:]), after)


def _is_open(text: str) -> bool:
    # What is said of KVM follows whether its module is loaded.
    status = read_status(text)
    if status.state == State.VULNERABLE:
        return not text.startswith("KVM")
    return any(not gap.startswith(("SMT", "VMX")) for gap in status.gaps)


def unchecked(references: list[Night], tonight: Night) -> Iterator[Diagnostic]:
    names = {
        name.removeprefix(VULNERABILITY): None
        for owner, now in tonight.machines.items()
        if any(tonight.measured(key) for key in tonight.readings if key[::3] == owner)
        for night in references
        for name in night.machines.get(owner, {})
        if name.startswith(VULNERABILITY) and name not in now
    }
    if names:
        yield warning(
            "status-missing",
            f"Tonight has no status for {', '.join(names)}, so a lost mitigation would not show.",
        )
