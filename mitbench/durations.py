"""A length of time, as it is written in a matrix and on the command line."""

import re

_SECONDS = {"d": 86400, "h": 3600, "min": 60, "ms": 0.001, "m": 60, "s": 1}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PART = rf"({_NUMBER}) ?({'|'.join(_SECONDS)}) ?"


def seconds_in(text: str) -> float:
    """A bare number is in seconds."""
    plain = text.strip().lower()
    plain += "s" if re.fullmatch(_NUMBER, plain) else ""
    if not re.fullmatch(f"(?:{_PART})+", plain):
        raise ValueError(f"expected a time such as 90s, 45m or 2h30m, not '{text}'")
    return round(sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_PART, plain)), 9)
