"""A real sshd on loopback, with keys of its own."""

import getpass
import os
import re
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from mitbench.hosts.host import Prompts
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.ssh_config import resolve
from tests.helpers import wait_for

AWAY = ("refusing", "dropping", "silent")


def keygen(file, *options, passphrase=""):
    kind = [] if "-t" in options else ["-t", "ed25519"]
    subprocess.run(["ssh-keygen", "-q", *kind, *options, "-N", passphrase, "-f", file], check=True)
    return " ".join(Path(f"{file}.pub").read_text().split()[:2])


class Sshd:
    def __init__(self, folder, state_home):
        folder.mkdir()
        self.folder, self.state_home = folder, state_home
        self.home = folder
        self.silent = []
        self.user = getpass.getuser()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.name = f"[127.0.0.1]:{self.port}"
        self.host_key = keygen(folder / "host")
        self.identity, self.known_hosts = folder / "client", folder / "known_hosts"
        self.authorized_keys = folder / "authorized_keys"
        self.authorized_keys.write_text(keygen(self.identity) + "\n")
        self.known_hosts.write_text(f"{self.name} {self.host_key}\n")

    @property
    def target(self):
        return {
            "ssh": f"{self.user}@127.0.0.1:{self.port}",
            "identity": str(self.identity),
            "known_hosts": str(self.known_hosts),
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        while self.silent:
            self.silent.pop().close()

    def restart(self, *options):
        self.__exit__()
        self.start(*options)

    @contextmanager
    def away(self, way):
        """As during a reboot. sshd answers again when this ends."""
        self.__exit__()
        with ExitStack() as stack:
            if way != "refusing":
                address, backlog = ("127.0.0.1", self.port), 0 if way == "dropping" else 1000
                listener = stack.enter_context(socket.create_server(address, backlog=backlog))
                if way == "dropping":
                    # With its queue full, the kernel ignores what else arrives.
                    stack.enter_context(socket.create_connection(address))
                else:
                    stack.callback(self._hold_silent, listener)
            yield
        self.start()

    def _hold_silent(self, listener):
        """A port forwarder leaves the connections that it took meanwhile open."""
        listener.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                self.silent.append(listener.accept()[0])

    @property
    def failed_logins(self):
        """Since it last started, as fail2ban would count them at its strictest."""
        log = (self.folder / "log").read_text()
        return len(re.findall(r"^Connection (closed|reset) by (authenticating|127)", log, re.M))

    def start(self, *options):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = [
            *options,
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder / 'host'}",
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"SetEnv MITBENCH_STATE_HOME={self.state_home} HOME={self.home} "
            f"MITBENCH_SCRATCH={os.environ.get('MITBENCH_SCRATCH', '/var/tmp')}",
            "PermitOpen 127.0.0.1:*",
            "PidFile none",
            "StrictModes no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
        ]
        (self.folder / "config").write_text("\n".join(settings) + "\n")
        log = self.folder / "log"
        log.write_text("")
        self.process = subprocess.Popen(
            ["/usr/sbin/sshd", "-D", "-f", self.folder / "config", "-E", log]
        )
        wait_for(lambda: "Server listening" in log.read_text())


class Answers(Prompts):
    def __init__(self, secret=None):
        self.answer, self.asked = secret, []

    def confirm(self, question):
        self.asked.append(question)
        return True

    def secret(self, question):
        self.asked.append(question)
        return self.answer


def host_for(sshd, prompts=None):
    address = resolve(sshd.target["ssh"], sshd.identity, sshd.known_hosts)
    return closing(SshHost(address, prompts or Prompts()))


def encrypt(sshd):
    change = ["ssh-keygen", "-q", "-p", "-P", "", "-N", "sesame", "-f", sshd.identity]
    subprocess.run(change, check=True, capture_output=True)
