"""Results as strict JSON, under one format number."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

FORMAT = 1


def to_json(parts: dict[str, Any]) -> str:
    return json.dumps(_plain({"format": FORMAT, **parts}), allow_nan=False, indent=1) + "\n"


def _plain(value: Any) -> Any:
    """Wherever there are `warnings`, they become texts, with their `diagnostics` beside them."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    plain: dict[str, Any] = {}
    for name, part in (value if isinstance(value, dict) else fields_of(value)).items():
        # A config may be called "warnings" too, but its value is no list.
        if name == "warnings" and isinstance(part, list):
            plain["warnings"] = list(map(str, part))
            plain["diagnostics"] = list(map(fields_of, part))
        else:
            plain[name] = _plain(part)
    return plain


def fields_of(result: Any) -> dict[str, Any]:
    if not is_dataclass(result):
        raise TypeError(f"{type(result)} has no place in a report")
    return {field.name: getattr(result, field.name) for field in fields(result)}
