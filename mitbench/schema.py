"""The base class and field types of everything that a matrix declares."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

MAX_SECONDS = 7 * 24 * 3600


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("a variable's name holds only letters, digits and '_', and no digit first")
    return name


def _local_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return (folder / path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError(f"'{path}' starts with the home of an unknown user") from None


def _absolute(path: str) -> str:
    if not path.startswith("/") or not path.isprintable():
        raise ValueError("give an absolute path on the target, such as /srv/bench")
    return path


def _not_blank(script: str) -> str:
    if not script.strip():
        raise ValueError("the command is empty; write one, or remove the key")
    return script


Environment = dict[Annotated[str, AfterValidator(_variable_name)], str]
LocalFile = Annotated[Path, AfterValidator(_local_file)]
TargetPath = Annotated[str, AfterValidator(_absolute)]
Script = Annotated[str, AfterValidator(_not_blank)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Seconds = Annotated[int, Field(ge=1, le=MAX_SECONDS)]
Deadline = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
