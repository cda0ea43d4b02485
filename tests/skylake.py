"""A made-up CPU with seven mitigations that depend on each other as in Linux, and planted costs."""

import numpy as np
import pandas as pd

from mitbench.hosts.facts import parse_facts
from mitbench.samples import Samples, tidy
from mitbench.studies.screening import ALL_OFF, choose_configs

# In time, where the work itself takes 100. `mitigations=off` alone removes what is hidden.
COSTS = {"pti": 30, "spectre_v1": 0, "spectre_v2": 8, "spectre_v2_user": 1}
COSTS |= {"retbleed": 15, "verw": 6, "gds": 0}
HIDDEN = 3


def state(cmdline):
    words = set(cmdline.split())
    flags = ["nopti", "nospectre_v1", "nospectre_v2", "spectre_v2_user=off", "retbleed=off"]
    flags += ["mds=off", "gather_data_sampling=off"]
    on = {name for name, flag in zip(COSTS, flags, strict=True) if flag not in words}
    on -= set() if "spectre_v2" in on else {"spectre_v2_user", "retbleed"}
    return set() if "mitigations=off" in words else on


def status(cmdline):
    on = state(cmdline)
    ibpb = "conditional" if "spectre_v2_user" in on else "disabled"
    texts = {
        "meltdown": ("pti", "PTI"),
        "spectre_v1": ("spectre_v1", "usercopy/swapgs barriers and __user pointer sanitization"),
        "spectre_v2": ("spectre_v2", "IBRS" if "retbleed" in on else "Retpolines"),
        "retbleed": ("retbleed", "IBRS"),
        "mds": ("verw", "Clear CPU buffers"),
        "gather_data_sampling": ("gds", "Microcode"),
    }
    files = {
        file: f"Mitigation: {text}" if name in on else "Vulnerable"
        for file, (name, text) in texts.items()
    }
    return files | {"spectre_v2": f"{files['spectre_v2']}; IBPB: {ibpb}"}


def time_of(cmdline, together=0):
    """`together` is what PTI and VERW cost beyond the sum of each."""
    on = state(cmdline)
    extra = HIDDEN * ("mitigations=off" not in cmdline) + together * ({"pti", "verw"} <= on)
    return 100 + extra + sum(COSTS[name] for name in on)


def configs():
    lines = ["/proc/sys/kernel/random/boot_id:" + "-".join("0" * n for n in (8, 4, 4, 4, 12))]
    lines += [f"/sys/devices/system/cpu/vulnerabilities/{n}:{t}" for n, t in status("").items()]
    return choose_configs({"t": parse_facts("\n".join([*lines, "arch:x86_64"]))})


def samples(seed, workloads=1, rounds=2, noise=0.01, together=0):
    """What a run of `attribute` would store."""
    random = np.random.default_rng(seed)
    rows = [
        {"workload": workload, "config": config, "boot": boot, "unit": "tps"}
        | {"value": 1e5 / time_of(flags, together) * random.normal(1, noise)}
        | {f"vuln.{name}": text for name, text in status(flags).items()}
        for config, flags in configs().items()
        for workload in range(workloads)
        for boot in range(rounds)
    ]
    return Samples(tidy(pd.DataFrame(rows)), "simulation", ALL_OFF)


def coverage(attribution):
    """The share of all intervals that hold the planted value."""
    whole = time_of("") / 100
    held = []
    for one in attribution.workloads:
        truths = [(cost, COSTS[cost.mitigation]) for cost in one.costs]
        truths += [(one.unexplained, HIDDEN), (one.total, time_of("") - 100)]
        held += [found.low_pct <= truth / whole <= found.high_pct for found, truth in truths]
    return float(np.mean(held))
