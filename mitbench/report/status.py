"""A machine's mitigations in plain words."""

import textwrap

from mitbench.kernel.mitigations import VULNERABILITIES
from mitbench.kernel.status import State, read_status
from mitbench.report.json_text import to_json
from mitbench.text import printable

_ORDER = (State.VULNERABLE, State.PARTIAL, State.UNKNOWN, State.MITIGATED)


def render_json(about: dict[str, str], status: dict[str, str]) -> str:
    entries = {name: {"text": text, **vars(read_status(text))} for name, text in status.items()}
    return to_json({**about, "vulnerabilities": entries})


def render_text(about: dict[str, str], status: dict[str, str]) -> str:
    lines = [f"{name}: {value}" for name, value in about.items() if value]
    if not status:
        lines.append("This kernel reports nothing, which means unknown, not immune.")
    by_state = {
        state: [n for n in status if read_status(status[n]).state == state] for state in State
    }
    for state in _ORDER:
        if by_state[state]:
            lines += ["", f"{state.capitalize()}:"]
            lines += [line for name in by_state[state] for line in _entry(name, status[name])]
    if immune := by_state[State.IMMUNE]:
        names = ", ".join(VULNERABILITIES.get(name, [name])[0] for name in immune)
        lines += ["", "Not affected:", *_wrap(names, 2)]
    return "\n".join(map(printable, lines)).lstrip("\n") + "\n"


def _entry(name: str, text: str) -> list[str]:
    title, allows = VULNERABILITIES.get(name, (name, None))
    status = read_status(text)
    remarks = []
    if status.state == State.VULNERABLE and allows:
        remarks.append(f"This leaves open: {allows}.")
    if status.state == State.VULNERABLE and status.active:
        remarks.append("Mitigation code runs all the same, and costs time.")
    if status.gaps:
        remarks.append(f"Still open: {'; '.join(status.gaps)}.")
    if "via prctl" in text:
        remarks.append("Only for programs that ask for it.")
    return [*_wrap(f"{title}, {name}: {text}", 2), *_wrap(" ".join(remarks), 6)]


def _wrap(text: str, indent: int) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=" " * indent, subsequent_indent=" " * 6)
