"""Results as strict JSON, under one format number."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

FORMAT = 1


def to_json(parts: dict[str, Any]) -> str:
    whole = {"format": FORMAT, **parts}
    return json.dumps(whole, default=fields_of, allow_nan=False, indent=1) + "\n"


def fields_of(result: Any) -> dict[str, Any]:
    if not is_dataclass(result):
        raise TypeError(f"{type(result)} has no place in a report")
    return {field.name: getattr(result, field.name) for field in fields(result)}
