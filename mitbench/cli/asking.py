"""Questions for the user, which are asked only where someone can answer."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from mitbench.errors import InputError
from mitbench.hosts.host import Prompts

if TYPE_CHECKING:
    from mitbench.matrix.machines import Target
    from mitbench.runner.inspection import Rig


class _Terminal(Prompts):
    def confirm(self, question: str) -> bool:
        return click.confirm(question, err=True)

    def secret(self, question: str) -> str | None:
        return str(click.prompt(question, "", hide_input=True, show_default=False, err=True))


def prompts() -> Prompts:
    return _Terminal() if _is_attended() else Prompts()


def _is_attended() -> bool:
    if os.environ.get("CI") or sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        # A job in the background would be stopped as it reads the terminal.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True


def consent(given: bool, title: str, target: Target, how: str) -> None:
    if given or target.allow_reboot or target.qemu or prompts().confirm(f"Reboot {title} {how}?"):
        return
    raise InputError(
        f"{title} may not be rebooted, so nothing was changed. To allow it, pass --yes, or set "
        "`allow_reboot: true` on it"
    )


def ask_consent(ready: list[Rig], how: str, given: bool) -> None:
    for found in (found for rig in ready for found in rig.everything):
        reasons = [how] if found.matrix.needs_reboot else []
        if found.leftover and found.leftover_reboots:
            reasons.insert(0, f"once to restore it after {found.leftover}")
        if reasons:
            why = f"({found.facts.hostname}) {', and '.join(reasons)}"
            consent(given, found.title, found.target, why)
