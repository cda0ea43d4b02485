"""The probe's `getpid` beside a plain loop in C."""

import platform
import subprocess
from pathlib import Path

from mitbench import probes
from scripts.benchmarks.measuring import Row, cost_of, medians

_LOOP = r"""
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int main(void)
{
    struct timespec a, b;
    clock_gettime(CLOCK_MONOTONIC, &a);
    for (int i = 0; i < 1000000; i++)
        syscall(SYS_getpid);
    clock_gettime(CLOCK_MONOTONIC, &b);
    printf("%f", ((b.tv_sec - a.tv_sec) * 1e9 + b.tv_nsec - a.tv_nsec) / 1e6);
}
"""


def getpid(folder: Path) -> list[Row]:
    subprocess.run(
        ["cc", "-O2", "-xc", "-", "-o", folder / "loop"], input=_LOOP, text=True, check=True
    )
    probe = folder / "probe"
    probe.write_bytes(probes.build_here("syscalls", platform.machine()))
    probe.chmod(0o755)
    own, loop = medians(
        9,
        lambda: float(cost_of(probe, 1, 200_000, "getpid").stdout.split()[3]),
        lambda: float(cost_of(folder / "loop").stdout),
    )
    return [Row("`getpid`, as the probe reports it", own, "a plain C loop", loop, "ns", 1.25, 0.75)]
