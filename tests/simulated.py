"""A simulated target: mitbench's real scripts in a real shell, on a folder that plays a machine.

Its state is all on disk, so it outlives a controller that is killed. It cannot touch this machine:
system paths are rewritten into the folder, `systemctl` and `reboot` are stand-ins, and under root
the shell runs as nobody.
"""

import getpass
import itertools
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from mitbench.errors import Unreachable
from mitbench.hosts.host import Host
from mitbench.runner import connect, link

STOCK = "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet"
_NOBODY = 65534
# With its own `user=`, subprocess would copy the whole test process for each script.
_AS_NOBODY = ["/usr/bin/setpriv", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
_AS_NOBODY *= os.geteuid() == 0
_SYSTEM_PATH = re.compile(
    r"(?<![\w/.*}])(?=/(?:boot|efi|etc|run|sys|var/(?:lib|tmp))\b"
    r"|/usr/sbin/policy-rc|/proc/(?:cmdline|cpuinfo|irq|swaps|sys)\b)"
)
_FILES = {
    "boot/vmlinuz": "",
    "boot/vmlinuz-5.10.0-1": "",
    "boot/initrd.img-5.10.0-1": "",
    "boot/grub/grub.cfg": """# next_entry
linux /boot/vmlinuz root=/dev/sda1
linux /boot/vmlinuz-5.10.0-1 root=/dev/sda1
initrd /boot/initrd.img-5.10.0-1
# custom.cfg
""",
    "boot/grub/custom.cfg": "# the owner's",
    "etc/os-release": "ID=debian\n",
    "bin/reboot": "touch $ROOT/rebooting",
    "bin/systemctl": '[ "$1" != reboot ] || touch $ROOT/rebooting; echo running',
    "bin/grub-probe": "case $1 in *=fs) echo ext2 ;; *) cat $ROOT/abstraction || true ;; esac",
    "bin/uname": '[ "$1" = -r ] && echo 6.1.0 || echo x86_64',
    # As the real one: it reads the defaults, and then overwrites its output in place.
    "bin/grub-mkconfig": """. $ROOT/etc/default/grub
echo "linux /boot/vmlinuz $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" >"$2.new"
echo '# next_entry custom.cfg' >>"$2.new"
cat "$2.new" >"$2" && rm "$2.new"
""",
    "etc/default/grub": "GRUB_CMDLINE_LINUX_DEFAULT=quiet",
    "bin/kexec": "exit 1",
    "bin/busctl": "cat $ROOT/inhibitors",
    "bin/lsblk": "cat $ROOT/block-devices",
    "bin/sync": "",
    "bin/nice": '[ $# = 0 ] && echo -20 || { shift 2; exec "$@"; }',
    "bin/ionice": '[ $# = 0 ] && echo realtime || { shift 4; exec "$@"; }',
    "bin/setpriv": 'shift 5; exec "$@"',
    "bin/swapoff": "exit 1",
    "bin/systemd-detect-virt": "echo none",
}
_FOLDERS = ("run/systemd/system", "etc/systemd/system", "var/lib", "var/tmp")


class SimulatedHost(Host):
    has_root = True

    def __init__(self, root):
        self.root = Path(root)
        self.connected = False
        self.env = {"MITBENCH_STATE_HOME": "/var/lib"}
        # Gives more files for a boot's command line.
        self.kernel = lambda line: {}
        # Called with "before" and "after" around each script.
        self.watch = lambda moment, script: None

    def create(self):
        for name, text in _FILES.items():
            self.write(name, f"#!/bin/sh\n{text}\n" if name.startswith("bin/") else text)
        for name in _FOLDERS:
            (self.root / name).mkdir(parents=True)
        subprocess.run(["grub-editenv", self.root / "boot/grub/grubenv", "create"], check=True)
        self.boot()
        for file in (self.root / "bin").iterdir():
            file.chmod(0o755)
        self.hand_over()
        return self

    def moved_in(self, script):
        return _SYSTEM_PATH.sub(str(self.root), script)

    def stand_in(self, program, script):
        self.write(f"bin/{program}", f"#!/bin/sh\n{script}\n")
        (self.root / "bin" / program).chmod(0o755)

    def hand_over(self):
        """Lets its shell write the files that a test has made."""
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{_NOBODY}:{_NOBODY}", self.root], check=True)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def read(self, name):
        file = self.root / name
        return file.read_text(errors="replace") if file.exists() else ""

    def fingerprint(self):
        files = [file for name in ("boot", "etc", "var") for file in (self.root / name).rglob("*")]
        contents = {file: file.read_bytes() if file.is_file() else None for file in files}
        return self.read("proc/cmdline"), contents

    def boot(self):
        """What GRUB and the kernel would do. `root=bad` panics, and `hang` hangs."""
        line = self._one_shot() or self._edited_default() or STOCK
        words = line.split()
        self.write("hung", "yes" if "hang" in words else "")
        line = STOCK if "root=bad" in words else line
        wants_off = {"nopti", "mitigations=off"} & set(line.split())
        pti = not self.read("immune") and (not wants_off or self.read("pti-is-built-in"))
        smt = "nosmt" not in line.split()
        meltdown = "Mitigation: PTI" if pti else "Vulnerable"
        for name, text in {
            "proc/cmdline": line,
            "proc/sys/kernel/osrelease": line.split()[0].partition("-")[2] or "6.1.0",
            "proc/sys/vm/swappiness": 60,
            "proc/sys/vm/drop_caches": 0,
            "proc/cpuinfo": f"vendor_id: GenuineIntel\nflags: fpu {'pti' if pti else ''}",
            "proc/sys/kernel/random/boot_id": uuid.uuid4(),
            "sys/devices/system/cpu/online": "0-1" if smt else "0",
            "sys/devices/system/cpu/smt/active": int(smt),
            "sys/devices/system/cpu/vulnerabilities/meltdown": self.read("immune") or meltdown,
            **self.kernel(line),
        }.items():
            self.write(name, f"{text}\n")
        self.connected = False

    def _is_armed(self):
        """As each of GRUB's triggers has it. A bad boot takes so long that any window ends."""
        for name, mark in (("grub/grubenv", "=mitbench-once"), ("efi/mitbench.env", "=yes")):
            if mark in (block := self.read(f"boot/{name}")):
                self.write(f"boot/{name}", block.replace(mark, "=").ljust(1024, "#"))
                return True
        return "datehook" in self.read("boot/grub/mitbench.cfg")

    def _one_shot(self):
        if not self._is_armed():
            return None
        found = re.search(r"if ! linux (.*); then reboot", self.read("boot/grub/mitbench.cfg"))
        if found and "mitbench.cfg" in self.read("boot/grub/custom.cfg"):
            return "BOOT_IMAGE=" + " ".join(shlex.split(found[1])).removeprefix(str(self.root))
        return None

    def _edited_default(self):
        if found := re.search(
            r"^linux (.*mitbench\.boot=.*)", self.read("boot/grub/grub.cfg"), re.M
        ):
            return "BOOT_IMAGE=" + " ".join(shlex.split(found[1]))
        return None

    def open(self, stop=None):
        if (self.root / "power-cycled").exists():
            (self.root / "power-cycled").unlink()
            self.boot()
        if self.read("hung"):
            raise Unreachable("timed out")
        self.connected = True

    def close(self):
        self.connected = False

    def _start(self, script, root, feed):
        if not self.connected or self.read("hung") or (self.root / "power-cycled").exists():
            raise Unreachable("the connection was lost")
        text = self.moved_in(script.decode())
        self.watch("before", text)
        fed = []
        if feed:
            feed(fed.append)
        done = subprocess.run(
            [*_AS_NOBODY, "/bin/sh", *(["-c", f"exec 3<&0\n{text}"] if feed else [])],
            input=b"".join(fed) if feed else text.encode(),
            capture_output=True,
            cwd=self.root,
            env=self.env
            | {
                "PATH": f"{self.root}/bin:/usr/bin:/bin",
                "ROOT": self.root,
                "HOME": self.root,
                "SUDO_USER": "nobody" if _AS_NOBODY else getpass.getuser(),
            },
            start_new_session=True,
        )
        if (self.root / "rebooting").exists():
            (self.root / "rebooting").unlink()
            self.boot()
        self.watch("after", text)
        # Paths that went in rewritten come out as the machine's own.
        yield tuple(out.replace(bytes(self.root), b"") for out in (done.stdout, done.stderr))
        return done.returncode

    def remove(self):
        shutil.rmtree(self.root)


@contextmanager
def simulated(monkeypatch):
    """Yields a function that makes the host that `ssh: NAME` then reaches."""
    hosts = {}

    def make(name):
        hosts[name] = SimulatedHost(tempfile.mkdtemp()).create()
        return hosts[name]

    monkeypatch.setattr(connect, "_remote", lambda target, _: hosts[target.ssh])
    monkeypatch.setattr(link, "_LAST_CALL_SECONDS", 0)
    yield make
    for host in hosts.values():
        host.remove()


def at_step(step, moment, act):
    """A watcher that calls `act` before or after the script with that number."""
    steps = itertools.count()

    def watch(now, script):
        if now == moment and next(steps) == step:
            act()

    return watch


def at_script(text, moment, act, nth=1):
    """A watcher that calls `act` before or after the `nth` script that holds `text`.

    Its `fired` tells whether there was one.
    """

    def watch(now, script):
        if now == moment and text in script and next(seen) == nth:
            watch.fired = True
            act()

    seen, watch.fired = itertools.count(1), False
    return watch


def kill_9():
    os.kill(os.getpid(), signal.SIGKILL)


def killed(cli, hosts, watch, *arguments):
    """Runs mitbench in a child, which `watch` must kill."""
    pid = os.fork()
    if pid == 0:
        try:
            for host in hosts:
                host.watch = watch
            cli(*arguments)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
