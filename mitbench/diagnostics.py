"""What mitbench has to say, in a form that a program can act on."""

from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Diagnostic:
    """Programs go by `code`, which stays as it is. The wording of `message` may change."""

    code: str
    severity: Severity
    subject: str
    """The target, machine or series that it is about. Empty if it is about everything."""
    message: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.message}" if self.subject else self.message

    def about(self, subject: str) -> "Diagnostic":
        return replace(self, subject=subject)


def error(code: str, message: str, subject: str = "") -> Diagnostic:
    return Diagnostic(code, "error", subject, message)


def warning(code: str, message: str, subject: str = "") -> Diagnostic:
    return Diagnostic(code, "warning", subject, message)


def info(code: str, message: str, subject: str = "") -> Diagnostic:
    return Diagnostic(code, "info", subject, message)
