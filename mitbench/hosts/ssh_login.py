"""Opens an SSH transport: the route, the host's key, then ours."""

import logging
import time
from contextlib import suppress
from typing import Any

import paramiko
from paramiko.ssh_exception import IncompatiblePeer

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts import ssh_algorithms, tcp
from mitbench.hosts.host import Prompts
from mitbench.hosts.host_keys import HostKeys
from mitbench.hosts.jumps import Tunnel, shared_jump
from mitbench.hosts.pacing import pacing_for
from mitbench.hosts.proxy import Proxy
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.ssh_keys import Keys
from mitbench.log import Log
from mitbench.stop import Stop

log = Log(__name__)

LINK_ERRORS = (OSError, EOFError, paramiko.SSHException)
TIMEOUT = 30
# As long as sshd itself waits for a login, by default.
LOGIN_SECONDS = 120
# Only by sending something does a client learn that its peer has rebooted.
_KEEPALIVE_SECONDS = 15
_ROUTING = ("BindInterface", "ControlPath", "ProxyUseFdpass")

# Without a handler, each refused connection to a booting host prints a traceback.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class _TryAgain(Exception):
    """The attempt failed for a reason that is gone, and that is no fault of the host."""


class Login:
    """Keeps what it has learnt, so that a login after a reboot never has to ask again."""

    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.address = address
        self.prompts = prompts
        self.transport: paramiko.Transport | None = None
        self.trust_first_key = False
        self.dialer = tcp.Dialer(address.host, address.port, address.bind_address, address.family)
        self.proxy: Proxy | None = None
        self.tunnel: Tunnel | None = None
        if address.jump:
            jump = shared_jump(Login(address.jump, prompts))
            self.tunnel = Tunnel(jump, address.host, address.port)
        self.pacing = pacing_for(address.host, address.port)
        self.advice = "Check the address, and that sshd runs"
        self.host_keys = HostKeys(address, prompts)
        self.keys = Keys(address, prompts)

    @property
    def is_open(self) -> bool:
        transport = self.transport
        return transport is not None and transport.is_active()

    def seconds_to_wait(self) -> float:
        seconds = self.pacing.seconds_to_wait(time.monotonic())
        if self.tunnel and not self.tunnel.jump.is_open:
            return max(seconds, self.tunnel.jump.login.seconds_to_wait())
        return seconds

    def open(self, stop: Stop) -> paramiko.Transport:
        while True:
            self.close()
            is_jump_old = self.tunnel is not None and self.tunnel.jump.is_open
            # Outside the attempt, so that neither host's failure counts against the other.
            jump = self.tunnel.jump.open(stop) if self.tunnel else None
            with suppress(_TryAgain), self.pacing.attempt(stop):
                return self._attempt(jump, is_jump_old, stop)

    def close(self) -> None:
        """A jump host stays connected."""
        if self.transport:
            with suppress(*LINK_ERRORS):
                self.transport.close()
                self.transport.sock.close()
            self.transport = None
        if self.proxy:
            self.proxy.close()
            self.proxy = None

    def _attempt(
        self, jump: paramiko.Transport | None, is_jump_old: bool, stop: Stop
    ) -> paramiko.Transport:
        began, outcome, answers = time.monotonic(), "abandoned", self._answers()
        try:
            transport = self._log_in(jump, stop)
            outcome = f"logged in to {transport.remote_version}"
            return transport
        except TargetError as error:
            outcome = str(error)
            # sshd hangs up at its LoginGraceTime, even while the user is being asked.
            was_too_slow = self._answers() > answers and not self.is_open
            was_jump_dead = jump is not None and is_jump_old and not jump.is_active()
            explained = type(error)(f"{error}{self._notes()}")
            self.close()
            if isinstance(error, Unreachable) and (was_too_slow or was_jump_dead):
                raise _TryAgain from None
            raise explained from None
        except BaseException:
            self.close()
            raise
        finally:
            seconds = time.monotonic() - began
            log.info("%s: connect: %s, after %.2f s", self.address, outcome, seconds)

    def _answers(self) -> int:
        return len(self.host_keys.accepted) + len(self.keys.unlocked)

    def _notes(self) -> str:
        """What else may explain a failure."""
        notes = ""
        if self.proxy and (complaint := self.proxy.complaint):
            notes += f"\nProxyCommand says: {complaint}"
        # Most explain nothing while the host is down, and none does once it has let us in.
        ignored = [name for name in self.address.ignored if self.transport or name in _ROUTING]
        if ignored and not self.keys.last_good:
            notes += f"\nmitbench ignores {', '.join(ignored)} in ssh_config"
        return notes

    def _log_in(self, jump: paramiko.Transport | None, stop: Stop) -> paramiko.Transport:
        if keyword := self.address.keys_forbidden_by:
            raise TargetError(
                f"{keyword} in ssh_config forbids keys for {self.address}, and mitbench logs in "
                "with a key alone. Allow them there"
            )
        expected = self.host_keys.expected()
        try:
            transport = self.transport = paramiko.Transport(self._route(jump, stop))
            ssh_algorithms.restrict(transport, self.address, expected)
            transport.banner_timeout = tcp.GREETING_SECONDS
            transport.handshake_timeout = transport.auth_timeout = LOGIN_SECONDS
            transport.start_client(timeout=LOGIN_SECONDS)
            ssh_algorithms.check_host_key(transport, self.address)
            self.host_keys.verify(transport.get_remote_server_key(), self.trust_first_key)
            self.keys.authenticate(transport)
        except IncompatiblePeer as error:
            raise TargetError(
                f"cannot agree with {self.address}: {error}. Compare KexAlgorithms, "
                "HostKeyAlgorithms, Ciphers and MACs in ssh_config with the host's"
            ) from None
        except LINK_ERRORS as error:
            reason = getattr(error, "strerror", None) or str(error) or "the connection closed"
            advice = self.advice and f". {self.advice}"
            raise Unreachable(f"cannot reach {self.address}: {reason}{advice}") from None
        transport.set_keepalive(_KEEPALIVE_SECONDS)
        return transport

    def _route(self, jump: paramiko.Transport | None, stop: Stop) -> Any:
        if self.tunnel and jump:
            return self.tunnel.connect(jump, stop)
        if self.address.proxy_command:
            self.proxy = Proxy(self.address.proxy_command)
            tcp.await_greeting(self.proxy.link, stop)
            return self.proxy.link
        return self.dialer.connect(stop)
