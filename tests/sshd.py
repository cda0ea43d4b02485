"""A real sshd on loopback, with keys of its own."""

import getpass
import os
import socket
import subprocess
from pathlib import Path

from tests.helpers import wait_for


def keygen(file, *options, passphrase=""):
    kind = [] if "-t" in options else ["-t", "ed25519"]
    subprocess.run(["ssh-keygen", "-q", *kind, *options, "-N", passphrase, "-f", file], check=True)
    return " ".join(Path(f"{file}.pub").read_text().split()[:2])


class Sshd:
    def __init__(self, folder, state_home):
        folder.mkdir()
        self.folder, self.state_home = folder, state_home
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

    def restart(self, *options):
        self.__exit__()
        self.start(*options)

    def start(self, *options):
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = [
            *options,
            f"ListenAddress 127.0.0.1:{self.port}",
            f"HostKey {self.folder / 'host'}",
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"SetEnv MITBENCH_STATE_HOME={self.state_home} HOME={self.folder}",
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
