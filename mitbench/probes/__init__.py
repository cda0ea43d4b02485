"""Small C programs that run on a target, and how they get there."""

import base64
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from shlex import quote

from mitbench.errors import TargetError
from mitbench.hosts.host import Host
from mitbench.text import last_line

_CROSS_PACKAGES = {
    "x86_64": "gcc-x86-64-linux-gnu libc6-dev-amd64-cross",
    "aarch64": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
}
_HAS_COMPILER = (
    "printf '#include <stdio.h>\\n#include <linux/perf_event.h>\\n' | cc -E - >/dev/null"
)


def _source(name: str) -> str:
    header, own = ((files(__package__) / file).read_text() for file in ("probe.h", f"{name}.c"))
    return own.replace('#include "probe.h"', header)


def _own_compiler(arch: str) -> str | None:
    native = platform.system() == "Linux" and platform.machine() == arch
    return shutil.which(f"{arch}-linux-gnu-gcc") or (shutil.which("cc") if native else None)


def obstacle(host: Host, arch: str) -> str | None:
    """Why the probes cannot be built for this host, if so. Changes nothing."""
    if arch not in _CROSS_PACKAGES:
        return f"the probes are for x86-64 and arm64, and this is {arch}"
    if _own_compiler(arch) or host.run(_HAS_COMPILER).status == 0:
        return None
    packages = "gcc libc6-dev" if platform.machine() == arch else _CROSS_PACKAGES[arch]
    return f"the probes need a C compiler. Install gcc there, or on this machine: {packages}"


@cache
def build_here(name: str, arch: str) -> bytes:
    """Static, so that it runs on any Linux of that architecture."""
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(folder, name))
        command = [
            _own_compiler(arch) or "cc",
            "-O2",
            "-static",
            "-s",
            "-x",
            "c",
            "-",
            "-o",
            program,
        ]
        done = subprocess.run(command, input=_source(name), capture_output=True, text=True)
        if done.returncode:
            raise TargetError(
                f"cannot build the probe {name} on this machine: {last_line(done.stderr)}. Install "
                "the static C library here, or gcc on the target"
            )
        return Path(program).read_bytes()


def install(host: Host, arch: str, names: Iterable[str], folder: str, root: bool) -> None:
    """Into a folder that exists. Any user who is told their path can run them."""
    has_compiler = host.run(_HAS_COMPILER).status == 0
    for name in names:
        if has_compiler:
            # Static where it can be, like one built here: that changes what a fork costs.
            build = f"cc -O2 -s -o {name} {name}.c"
            script = f"printf %s {quote(_source(name))} >{name}.c\n{build} -static || {build}"
        else:
            encoded = base64.encodebytes(build_here(name, arch)).decode()
            script = f"base64 -d >{name} <<'END.'\n{encoded}END."
        script = f"cd {quote(folder)}\n{script}\nchmod 755 {name}\n"
        script += f'[ -x {name} ] || {{ echo "$PWD is mounted noexec" >&2; exit 1; }}'
        host.check(f"build the probe {name}", script, root=root, timeout=600)
