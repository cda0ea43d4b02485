"""What the runner says as it works. It prints nothing itself."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    target: str
    position: str
    """Such as "boot 3/15 (auto)"."""
    activity: str
    detail: str
    """Changes too often for a log."""
    fraction: float
    seconds_left: float


@dataclass(frozen=True)
class Notice:
    target: str
    text: str
    warning: bool = False


Emit = Callable[[Progress | Notice], None]
