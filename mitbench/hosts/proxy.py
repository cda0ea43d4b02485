"""Runs a ProxyCommand as ssh does: through the user's shell."""

import os
import socket
import subprocess
import tempfile
from contextlib import suppress

from mitbench.text import last_line

# Ctrl-C reaches the whole process group, and the restore that follows needs the connection. A
# session of its own would keep the command from asking in the terminal.
_IGNORING_CTRL_C = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh"]
_EXIT_SECONDS = 2


class Proxy:
    def __init__(self, command: str) -> None:
        self.command = command
        self.stderr = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self.link, theirs = socket.socketpair()
        shell = os.environ.get("SHELL") or "/bin/sh"
        with theirs:
            self.process = subprocess.Popen(
                [*_IGNORING_CTRL_C, shell, "-c", f"exec {command}"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self.stderr,
            )

    @property
    def complaint(self) -> str:
        self.stderr.seek(0)
        # A shell quotes a line that it cannot parse, and this one may hold a token.
        return last_line(self.stderr.read().replace(self.command, "..."))

    def close(self) -> None:
        self.link.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_EXIT_SECONDS)
        self.process.kill()
        self.process.wait()
        self.stderr.close()
