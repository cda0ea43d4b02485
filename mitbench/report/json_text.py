"""Results as strict JSON, under one format number."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mitbench.stats.nights import Night

FORMAT = 1
Fields = Callable[[Any], dict[str, Any]]


def _all_fields(result: Any) -> dict[str, Any]:
    return {field.name: getattr(result, field.name) for field in fields(result)}


def night_fields(night: "Night") -> dict[str, Any]:
    return {"source": night.source, "targets": night.targets, **_all_fields(night.run)}


def to_json(parts: dict[str, Any], fields_of: Fields = _all_fields, indented: bool = True) -> str:
    """`fields_of` says what is shown of each result that JSON has no type for."""

    def shown(result: Any) -> dict[str, Any]:
        return _with_diagnostics(fields_of(result))

    whole = _with_diagnostics({"format": FORMAT, **parts})
    return json.dumps(whole, allow_nan=False, indent=1 if indented else None, default=shown) + "\n"


def _with_diagnostics(parts: dict[str, Any]) -> dict[str, Any]:
    """The `warnings` become texts, with their `diagnostics` beside them."""
    if "warnings" not in parts:
        return parts
    warnings = parts["warnings"]
    return parts | {
        "warnings": list(map(str, warnings)),
        "diagnostics": list(map(_all_fields, warnings)),
    }
