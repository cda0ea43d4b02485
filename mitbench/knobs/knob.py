"""What a noise knob is. It never touches a host: given a View, it says what to set."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from mitbench.kernel.tunables import agrees
from mitbench.knobs.view import View

Group = Literal["essential", "isolation", "normal", "dangerous"]


@dataclass(frozen=True)
class Change:
    """For what is no file: a script that fails unless it has worked, and its undo."""

    script: str
    undo: str


class Knob:
    name: ClassVar[str]
    group: ClassVar[Group] = "normal"
    noise: ClassVar[str] = ""
    """What disturbs a measurement while it is not set. If empty, `check` does not suggest it."""
    needs: ClassVar[str] = ""
    stage: ClassVar[int] = 2
    """Lower ones are set first, since they change what the others find."""
    at_boot: ClassVar[bool] = False
    is_system_wide: ClassVar[bool] = True
    takes_cpus: ClassVar[bool] = False
    best_effort: ClassVar[bool] = False
    """It counts as set although the kernel refuses some of its files."""
    changes_cost: ClassVar[str] = ""
    """How it changes the cost of mitigations itself."""
    touches: ClassVar[tuple[str, ...]] = ()
    """Parts of the paths and flags that it sets. No config may set those too."""

    def obstacle(self, view: View) -> str | None:
        return None if self.files(view) else "the kernel or the hardware does not offer it"

    def files(self, view: View) -> dict[str, str]:
        return {}

    def disturbs(self, view: View) -> list[str]:
        """Files that change along with its own, and are put back after those."""
        return []

    def flags(self, stock: View) -> str:
        return ""

    def change(self, view: View, stock: View) -> Change | None:
        return None

    def wrapper(self, stock: View) -> tuple[str, ...]:
        """A command that runs the rest, as root, for each of the workloads' processes."""
        return ()

    def before_sample(self) -> str:
        return ""

    def holds(self, view: View, stock: View) -> bool:
        """Reads back what `files` cannot: that its flags have acted."""
        return all(agrees(value, view[path]) for path, value in self.files(view).items())


class FileKnob(Knob):
    path: ClassVar[str]
    value: ClassVar[str]

    def files(self, view: View) -> dict[str, str]:
        return {self.path: self.value} if self.path in view.files else {}
