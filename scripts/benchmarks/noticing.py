"""How soon a host that comes back is noticed, for each way in which it can be away."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from mitbench.hosts.host import Prompts
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.ssh_config import resolve
from mitbench.hosts.waiting import reconnect
from mitbench.stop import Stop
from scripts.benchmarks.measuring import Row
from tests.sshd import AWAY, Sshd

# Spread over more than the longest pause between two tries.
SECONDS_AWAY = [60 + 0.83 * step for step in range(8)]


def _come_back(folder: Path, way: str, seconds: float) -> tuple[float, int]:
    """The seconds until it was noticed, and the connections that ended without a login."""
    with Sshd(folder, state_home=folder) as sshd:
        target = sshd.target
        host = SshHost(resolve(target["ssh"], sshd.identity, sshd.known_hosts), Prompts())
        with closing(host), ThreadPoolExecutor(1) as pool:
            host.open()
            with sshd.away(way):
                waiting = pool.submit(reconnect, host, 600, Stop())
                time.sleep(seconds)
            answering = time.monotonic()
            waiting.result()
            return time.monotonic() - answering, sshd.failed_logins


def noticing(folder: Path) -> list[Row]:
    cases = [(way, seconds) for way in AWAY for seconds in SECONDS_AWAY]
    with ThreadPoolExecutor(len(cases)) as pool:
        found = [pool.submit(_come_back, folder / str(n), *case) for n, case in enumerate(cases)]
    delays, failures = zip(*(one.result() for one in found), strict=True)
    what = f"From sshd answering to mitbench noticing, the worst of {len(cases)}"
    return [
        Row(what, max(delays), "the limit", 1, goal=1),
        Row("The same: failed logins", max(failures), "the limit", 3, "", goal=1),
    ]
