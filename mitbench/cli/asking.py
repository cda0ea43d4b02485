"""Questions for the user, which are asked only where someone can answer."""

import os
import sys

import click

from mitbench.hosts.host import Prompts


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
