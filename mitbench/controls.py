"""How whoever starts some work stays in touch with it: questions, events, and two ways to stop."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mitbench.events import Emit
from mitbench.hosts.host import Prompts
from mitbench.stop import Stop


@dataclass(frozen=True)
class Controls:
    prompts: Prompts = field(default_factory=Prompts)
    emit: Emit = lambda event: None
    stop: Stop = field(default_factory=Stop)
    """Ends the measuring. The restore follows."""
    abandon: Stop = field(default_factory=Stop)
    """Ends even the restore."""
    before_changes: Callable[[], None] = lambda: None
    """Until this is called, the work may be broken off at any point, with nothing to restore."""
