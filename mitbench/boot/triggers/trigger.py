"""What each way provides."""

from abc import ABC, abstractmethod


class Trigger(ABC):
    """Its shell scripts are parts of `GrubOneShot`'s, and run in GRUB's folder."""

    window = 0
    """For how many seconds a boot that fails is repeated."""

    @property
    @abstractmethod
    def guard(self) -> tuple[str, ...]:
        """GRUB's commands. The last succeeds only if the entry will not be taken for ever."""

    def choosing_script(self) -> str:
        """Prints the GRUB script that comes before the entry."""
        return ""

    def backup_script(self) -> str:
        return ""

    def fingerprint_script(self) -> str:
        return ""

    @abstractmethod
    def arm_script(self) -> str:
        """Runs once the entry is in place."""

    @abstractmethod
    def disarm_script(self) -> str: ...

    def undo_script(self) -> str:
        return self.disarm_script()

    def late_undo_script(self) -> str:
        return ""
