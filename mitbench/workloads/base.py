"""What a workload is: options, the shell scripts they give, and a parser for the output.

A workload never touches a host. The runner executes its scripts, each with a deadline:

    once per target   prepare_script
    in every boot     start_script, then (reset_script, sample_script) per sample, stop_script
"""

from abc import abstractmethod
from dataclasses import dataclass

from mitbench.errors import SampleFailed
from mitbench.schema import Deadline, Environment, Section
from mitbench.text import last_line
from mitbench.units import Better, is_plausible


@dataclass(frozen=True)
class Measurement:
    metric: str
    value: float
    unit: str
    better: Better | None

    def __post_init__(self) -> None:
        if not is_plausible(self.value):
            raise SampleFailed(f"{self.metric} is {self.value}, which is no measurement")


@dataclass(frozen=True)
class Output:
    stdout: str
    stderr: str = ""
    status: int = 0
    seconds: float = 0.0
    """Wall time, taken on the target."""

    @property
    def text(self) -> str:
        return f"{self.stdout}\n{self.stderr}"

    @property
    def complaint(self) -> str:
        said = last_line(self.stderr) or last_line(self.stdout)
        return f"exit status {self.status}" + (f": {said}" if said else "")


@dataclass(frozen=True)
class Site:
    """Where a workload runs. The sizes are the stock boot's, so that no config changes the work."""

    cpus: int
    memory_mb: int
    folder: str = ""
    """Private to this workload, kept across reboots, removed at the end."""


@dataclass(frozen=True)
class Tool:
    program: str
    apt: str | None = None
    dnf: str | None = None


class Workload(Section):
    kind: str
    env: Environment = {}
    timeout: Deadline | None = None

    def tools(self) -> list[Tool]:
        return []

    def user_instead_of_root(self) -> str | None:
        """The account to use when the login is root, for tools that refuse root."""
        return None

    def expected_seconds(self) -> float | None:
        """About how long one sample takes, if that is known."""
        return None

    def prelude(self) -> str:
        """Shell lines that come before every script, such as an addition to PATH."""
        return ""

    def check_script(self, site: Site) -> str:
        """Changes nothing, and prints a line for each reason why the workload cannot run."""
        return ""

    def version_script(self) -> str:
        return ""

    def prepare_script(self, site: Site) -> str:
        return ""

    def start_script(self, site: Site) -> str:
        return ""

    def reset_script(self, site: Site) -> str:
        return ""

    @abstractmethod
    def sample_script(self, site: Site) -> str: ...

    def stop_script(self, site: Site) -> str:
        return ""

    @abstractmethod
    def parse(self, output: Output) -> list[Measurement]:
        """Read a sample that exited with 0, or raise SampleFailed. Must be pure."""
