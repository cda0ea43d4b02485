"""What the harness adds to a sample: time between samples, time in them, and CPU use."""

import json
import os
import pty
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import yaml

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of, medians
from scripts.benchmarks.peers import from_debian, from_pypi
from tests.helpers import Cli, command, stored, wait_for
from tests.sshd import Sshd

FEW, MANY, REPEATS = 20, 520, 5
WATCHED_SECONDS = 20
_LOCAL = {"local": True}


def _matrix(folder: Path, target: dict[str, object], run: str, samples: int) -> Path:
    keys = {"targets": {"t": target}, "configs": {"a": {}}, "workloads": {"w": command(run)}}
    return Cli(folder).matrix(**keys, samples=samples)


def _run(folder: Path, target: dict[str, object], run: str, samples: int) -> tuple[float, Path]:
    out = Path(tempfile.mkdtemp(dir=folder))
    cost = cost_of(MITBENCH, "run", _matrix(folder, target, run, samples), "--out", out)
    assert len(stored(out, "measurements")) == samples
    return cost.seconds, out


def _rebench(folder: Path, invocations: int) -> float:
    suite = {"gauge_adapter": "Time", "command": "%(benchmark)s", "benchmarks": ["nothing"]}
    config = {
        "runs": {"invocations": invocations, "min_iteration_time": 0},
        "benchmark_suites": {"s": suite},
        "executors": {"e": {"path": "/bin", "executable": "true"}},
        "experiments": {"all": {"suites": ["s"], "executions": ["e"]}},
    }
    own = Path(tempfile.mkdtemp(dir=folder))
    (own / "r.conf").write_text(yaml.safe_dump(config))
    # Without --no-denoise it would change this machine's settings.
    cost = cost_of(from_pypi("rebench"), "--no-denoise", "r.conf", cwd=own)
    assert (own / "rebench.data").read_text().count("\ttotal\t") == invocations
    return cost.seconds


def _slope(seconds_for: Callable[[int], float]) -> float:
    """In milliseconds a sample."""
    return 1000 * (seconds_for(MANY) - seconds_for(FEW)) / (MANY - FEW)


@contextmanager
def _control_master(sshd: Sshd) -> Iterator[list[object]]:
    socket = sshd.folder / "master"
    ssh: list[object] = ["ssh", "-F", "none", "-S", socket, "-i", sshd.identity, "-p", sshd.port]
    ssh += ["-o", f"UserKnownHostsFile={sshd.known_hosts}", f"{sshd.user}@127.0.0.1"]
    with subprocess.Popen([*map(str, ssh), "-MN"], stdin=subprocess.DEVNULL) as master:
        try:
            wait_for(socket.exists)
            yield ssh
        finally:
            master.kill()


def per_sample(folder: Path) -> list[Row]:
    with Sshd(folder / "sshd", state_home=folder) as sshd, _control_master(sshd) as ssh:
        local, rebench, remote, call = medians(
            REPEATS,
            lambda: _slope(lambda samples: _run(folder, _LOCAL, "true", samples)[0]),
            lambda: _slope(partial(_rebench, folder)),
            lambda: _slope(lambda samples: _run(folder, sshd.target, "true", samples)[0]),
            lambda: 1000 * statistics.fmean(cost_of(*ssh, "true").seconds for _ in range(100)),
        )
    return [
        Row("Cost per sample of `true`, local", local, "ReBench", rebench, "ms"),
        Row("The same over SSH", remote, "one `ssh` call through a ControlMaster", call, "ms", 1),
    ]


def wall_time(folder: Path) -> list[Row]:
    def own(target: dict[str, object]) -> float:
        rows = stored(_run(folder, target, "sleep 0.1", 20)[1], "measurements")
        return 1000 * statistics.fmean(row["value"] for row in rows)

    def peer() -> float:
        hyperfine, file = from_debian("hyperfine", "hyperfine"), folder / "hyperfine.json"
        cost_of(hyperfine, "-N", "-r", 20, "--export-json", file, "sleep 0.1")
        return 1000 * float(json.loads(file.read_text())["results"][0]["mean"])

    with Sshd(folder / "sshd", state_home=folder) as sshd:
        local, remote, other = medians(3, partial(own, _LOCAL), partial(own, sshd.target), peer)
    return [
        Row("Wall time reported for `sleep 0.1`, local", local, "hyperfine", other, "ms", within=2),
        Row("The same over SSH", remote, "hyperfine", other, "ms", within=2),
    ]


def _cpu_ns(pid: int) -> int:
    """Of a process and all below it."""
    return sum(
        int((task / "schedstat").read_text().split()[0])
        + sum(_cpu_ns(int(child)) for child in (task / "children").read_text().split())
        for task in Path(f"/proc/{pid}/task").iterdir()
    )


def _discard(terminal: int) -> None:
    with suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass


def _use_during_a_sample(folder: Path, target: dict[str, object], server: int | None) -> float:
    """In percent of one CPU. mitbench shows its progress on a terminal, which costs the most."""
    own = Path(tempfile.mkdtemp(dir=folder))
    matrix = _matrix(own, target, f": >{own}/began; sleep {WATCHED_SECONDS + 2}", 1)
    screen, terminal = pty.openpty()
    threading.Thread(target=_discard, args=(screen,), daemon=True).start()
    words, env = [MITBENCH, "run", matrix, "--out", own / "out"], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, stdout=terminal, stderr=terminal, env=env) as mitbench:
        os.close(terminal)
        wait_for((own / "began").exists)
        time.sleep(1)
        before = _cpu_ns(server or mitbench.pid)
        time.sleep(WATCHED_SECONDS)
        used = _cpu_ns(server or mitbench.pid) - before
    assert mitbench.returncode == 0
    return 100 * used / 1e9 / WATCHED_SECONDS


def cpu_use(folder: Path) -> list[Row]:
    with Sshd(folder / "sshd", state_home=folder) as sshd:
        remote = _use_during_a_sample(folder, sshd.target, sshd.process.pid)
    local = _use_during_a_sample(folder, _LOCAL, None)
    return [
        Row(
            "CPU use on an SSH target during a sample, with sshd's",
            remote,
            "the limit",
            0.1,
            "%",
            1,
        ),
        Row("The same on a local target, with mitbench's own", local, "the limit", 0.1, "%", 1),
    ]
