"""Measure what Linux's CPU-vulnerability mitigations cost on your own machines.

The names in `__all__`, and those of `mitbench.workloads`, are the whole public interface. Each is
imported when it is first used, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mitbench.api.public import (
        Analysis,
        Diagnostic,
        Matrix,
        MitbenchError,
        Outcome,
        Progress,
        analyse,
        check,
        load_matrix,
        read_samples,
        restore,
        run,
    )

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "Diagnostic",
    "Matrix",
    "MitbenchError",
    "Outcome",
    "Progress",
    "analyse",
    "check",
    "load_matrix",
    "read_samples",
    "restore",
    "run",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'mitbench' has no attribute '{name}'")
    return getattr(import_module("mitbench.api.public"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
