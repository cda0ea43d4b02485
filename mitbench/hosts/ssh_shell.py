"""One `sh` on an SSH host, which runs script after script.

A channel for each script would start the login shell and sudo each time. That takes longer than
most scripts, and sudo logs each call.
"""

import re
import secrets
import select
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress

import paramiko

from mitbench.errors import Unreachable
from mitbench.hosts.host import Feed, Running, start_feeding
from mitbench.hosts.ssh_login import LINK_ERRORS, LOGIN_SECONDS, TIMEOUT
from mitbench.stop import POLL_SECONDS
from mitbench.text import duration

_READY = "mitbench-ready"
# All that the login shell gets to read, in words that fish and tcsh take too. It runs the first
# line of its input that is not empty. bash takes options from two variables, and cannot unset them.
_LOGIN = (
    "exec /usr/bin/env -u SHELLOPTS -u BASHOPTS sh -c "
    f"""'echo {_READY}; while read -r line && [ -z "$line" ]; do :; done; eval "$line"'"""
)
# An exported function would stand in for the program of its name, wherever `sh` is bash.
_NO_FUNCTIONS = r"env $(env | sed -n 's/^\(BASH_FUNC_[^= ]*\)=.*/-u \1/p')"
_ENTER_SECONDS = 0.5


class Shell:
    """Its methods raise one of LINK_ERRORS when the link is lost."""

    def __init__(self, transport: paramiko.Transport, command: str, preamble: bytes = b"") -> None:
        """`command` starts the `sh`, and `preamble` is the first that it reads."""
        self.transport, self.has_begun, self.has_served = transport, False, False
        self.opening = f"cd; exec {_NO_FUNCTIONS} {command}\n".encode() + preamble
        with self._watchdog():
            self.channel = transport.open_session(timeout=TIMEOUT)
            self.channel.exec_command(_LOGIN)

    @property
    def has_ended(self) -> bool:
        return bool(self.channel.closed or self.channel.eof_received)

    def close(self) -> None:
        with suppress(*LINK_ERRORS):
            self.channel.close()

    def begin(self) -> Generator[None, None, bytes]:
        """Waits until the start-up files are done. If they end the login, returns their words."""
        began = entered = time.monotonic()
        stdout = stderr = b""
        for out, err in self._output():
            stdout, stderr = stdout[-4000:] + out, stderr[-4000:] + err
            # Only now, since a start-up file may read its input.
            if f"{_READY}\n".encode() in stdout:
                self._send(self.opening)
                self.has_begun = True
                return b""
            if time.monotonic() - began > LOGIN_SECONDS:
                raise Unreachable(
                    f"the login shell did not start within {duration(LOGIN_SECONDS)}. Make its "
                    "start-up files return early when the shell is not interactive"
                )
            if time.monotonic() - entered > _ENTER_SECONDS:
                # For one that waits for the Enter key.
                self._send(b"\n")
                entered = time.monotonic()
            yield None
        return stdout + stderr

    def run(self, script: bytes, feed: Feed | None = None) -> Running:
        """With `feed`, it is this shell's last."""
        if not self.has_begun and (refusal := (yield from self.begin())):
            yield b"", refusal
        mark = secrets.token_hex(8).encode()
        end = re.compile(mark + rb" (\d+)\n")
        # Through eval, not even a syntax error reaches past the script.
        quoted, last = script.replace(b"'", rb"'\''"), b"echo %s $status" % mark
        line = b"(umask 022; eval '%s') </dev/null; status=$?; %s; %s >&2" % (quoted, last, last)
        # Input that the script leaves unread must never be taken for commands.
        self._send(b"exec 3<&0; %s; exit\n" % line if feed else line + b"\n")
        held = [b"", b""]
        for chunks in self._output():
            held = [old + new for old, new in zip(held, chunks, strict=True)]
            # Once the script has printed, the shell has read its line, and reads no more.
            if feed and held[0]:
                start_feeding(feed, self.channel.sendall, self.channel.shutdown_write)
                feed = None
            out, err = map(end.search, held)
            if out and err:
                yield held[0][: out.start()], held[1][: err.start()]
                self.has_served = True
                return int(out[1])
            # The end of a stream waits, since it may be half of the mark.
            cuts = [
                found.start() if found else max(0, len(text) - 2 * len(mark))
                for found, text in zip((out, err), held, strict=True)
            ]
            yield held[0][: cuts[0]], held[1][: cuts[1]]
            held = [text[cut:] for text, cut in zip(held, cuts, strict=True)]
        # One that never began, as when sudo refuses, has said why. Any other was killed.
        if self.has_served or (status := self.channel.recv_exit_status()) < 0:
            raise EOFError
        yield held[0], held[1]
        return status

    @contextmanager
    def _watchdog(self) -> Iterator[None]:
        # paramiko waits without limit for an answer, and for room to send.
        timer = threading.Timer(TIMEOUT, self.transport.close)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _send(self, data: bytes) -> None:
        with self._watchdog():
            try:
                self.channel.sendall(data)
            except OSError:
                if not self.has_ended:
                    raise

    def _output(self) -> Iterator[tuple[bytes, bytes]]:
        """Both streams as they come: they share one window, and a full one blocks the other."""
        channel, poller = self.channel, select.poll()
        # select() takes no descriptor above 1023, which a few hundred targets reach.
        poller.register(channel, select.POLLIN)
        # Every script begins by printing. A login may take its time, a waiting shell may not.
        silent_since = time.monotonic() if self.has_served else None
        while True:
            ended = channel.closed or (channel.eof_received and channel.exit_status_ready())
            stdout = channel.recv(1 << 20) if channel.recv_ready() else b""
            stderr = channel.recv_stderr(1 << 20) if channel.recv_stderr_ready() else b""
            if stdout or stderr:
                silent_since = None
            elif ended:
                return
            elif silent_since and time.monotonic() - silent_since > TIMEOUT:
                raise TimeoutError
            elif channel.eof_received:
                channel.status_event.wait(POLL_SECONDS)
            else:
                poller.poll(POLL_SECONDS * 1000)
            yield stdout, stderr
