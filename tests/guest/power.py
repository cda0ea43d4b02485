"""Cuts a guest's power just before a chosen command of mitbench's scripts.

Each program that changes or flushes a file gets a stand-in, which asks over a second serial port
whether it may go on. At each boot, the guest tells over that port what the owner's files hold.
"""

import base64
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass

from mitbench.lab.guest import free_port
from tests.guest.machines import server

OWNERS_MENU = b"# the owner's\nmenuentry 'Halt' { halt }"
_STAND_IN = r"""#!/bin/sh
case "$*" in */dev/shm/* | *" list" | "-c "*) ;; *)
    exec 7<>/dev/ttyS1
    echo "point ${state:+undo}:${0##*/} $*" >&7
    # A journal commit makes names and sizes last, but not what a file holds: the worst case.
    while read -r reply <&7 && [ "$reply" = commit ]; do
        : >/var/cut; /usr/bin/sync /var/cut; echo committed >&7
    done
    exec 7>&-
esac
exec "/usr/bin/${0##*/}" "$@"
"""
_REPORT = """stty -F /dev/ttyS1 -echo
cd /boot/grub
echo "files $(base64 -w 0 custom.cfg). $(/usr/bin/grub-editenv grubenv list 2>&1 | base64 -w 0)."
"""
_SET_UP = f"""
printf %s "{OWNERS_MENU.decode()}" >/boot/grub/custom.cfg
grub-editenv - set owner=mine
cat >/usr/local/bin/report-files <<'END'
{_REPORT}
END
cat >/etc/systemd/system/report-files.service <<'END'
[Unit]
Before=ssh.service
[Service]
Type=oneshot
ExecStart=sh -c 'sh /usr/local/bin/report-files >/dev/ttyS1'
END
ln -s ../report-files.service /etc/systemd/system/multi-user.target.wants/
systemctl start report-files
cat >/usr/local/bin/stand-in <<'END'
{_STAND_IN}
END
chmod +x /usr/local/bin/stand-in
cd /usr/local/bin
for name in sync mv cp dd rm touch grub-editenv; do ln -s stand-in $name; done
/usr/bin/sync
"""


@dataclass(frozen=True)
class Point:
    is_undo: bool
    command: str
    after: str
    """The command before it, where it has no arguments to tell it from others."""

    def __str__(self):
        after = f" (after {self.after})" if self.after else ""
        return f"{'restoring' if self.is_undo else 'arming'}: {self.command}{after}"


class PowerSupply:
    def __init__(self, guest, port):
        self.guest, self.line = guest, socket.create_connection(("127.0.0.1", port))
        # Given a Point, says "cut", "commit" (the journal, then cut) or "go".
        self.decide = lambda point: "go"
        self.boots, self.damage = 0, []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        previous = ""
        for line in self.line.makefile(encoding="latin-1"):
            # A cut may leave half a line before this one.
            if found := re.search(r"files (\S*)\. (\S*)\.$", line):
                self._check(*map(base64.b64decode, found.groups()))
            elif line.startswith("committed"):
                self.guest.reset()
            elif found := re.search(r"point (\w*):(.*)", line):
                command = _without_chance(found[2])
                point = Point(bool(found[1]), command, "" if " " in command else previous)
                previous = command if " " in command else previous
                if (reply := self.decide(point)) == "cut":
                    self.guest.reset()
                else:
                    self.line.sendall(f"{reply}\n".encode())

    def _check(self, menu, environment):
        self.boots += 1
        with_our_line = re.escape(OWNERS_MENU) + rb"(\nif [^\n\0]*mitbench.cfg\"; fi\n)?"
        if not re.fullmatch(with_our_line, menu) or b"owner=mine" not in environment:
            self.damage.append((menu, environment))


def _without_chance(command):
    command = re.sub(r"(?<=\.draft\.)\w+|(?<=\.run\.)\S+|(?<=-claim\.)\S+|\d{2,}", "*", command)
    # A program and its first file tell the steps apart well enough.
    words = [word for word in command.replace("/var/lib/", "").split() if word[0] != "-"]
    return " ".join(words[:2] + words[2:][-1:] * (words[0] == "mv"))


@contextmanager
def server_with_power_supply():
    port = free_port()
    with server(arguments=("-serial", f"tcp:127.0.0.1:{port},server=on,wait=off")) as host:
        power = PowerSupply(host.guest, port)
        host.sh(_SET_UP)
        yield host, power
