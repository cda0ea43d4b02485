"""A whole run: its targets side by side, each measured and restored."""

import hashlib
import json
import platform
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mitbench import __version__
from mitbench.matrix.plan import Plan
from mitbench.runner.checks import sharing
from mitbench.runner.events import Emit
from mitbench.runner.inspection import Rig
from mitbench.runner.pace import Pace
from mitbench.runner.rounds import Rounds
from mitbench.runner.target_run import Outcome, TargetRun
from mitbench.stop import Stop
from mitbench.store.folder import RunInfo, now
from mitbench.store.writer import CannotSave, RunWriter
from mitbench.workloads import Workload


def describe(plan: Plan, targets: list[str]) -> RunInfo:
    matrix = plan.matrix
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "paramiko")}
    return RunInfo(
        id=secrets.token_hex(6),
        name=matrix.name,
        started=now(),
        seed=plan.seed,
        targets=targets,
        configs=list(matrix.configs),
        baseline=matrix.baseline,
        workloads={name: _stored(workload) for name, workload in matrix.workloads.items()},
        rounds=matrix.boots,
        versions={"mitbench": __version__, "python": platform.python_version(), **libraries},
        levels=matrix.levels,
        baselines=matrix.baselines,
        varied=sorted({fact for config in matrix.configs.values() for fact in config.varies}),
        pools={name: pool for name in targets if (pool := matrix.targets[name].pool)},
    )


def _stored(workload: Workload) -> dict[str, Any]:
    # Defaults and file names are left out, so that a new option or checkout changes no digest.
    ignored = {
        "timeout",
        "retries",
        "samples",
        "warmup",
        "group",
        "threshold",
        "budget",
        "counters",
    }
    chosen = workload.model_dump(exclude=ignored, exclude_defaults=True)
    text = json.dumps(
        chosen, sort_keys=True, default=lambda value: getattr(value, "name", str(value))
    )
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    about = {"compute_only": workload.is_compute_only(), "parameters": f"sha-{digest}"}
    return workload.model_dump(mode="json") | about


def run_plan(
    plan: Plan,
    rigs: list[Rig],
    run: RunWriter,
    emit: Emit,
    stop: Stop,
    abandon: Stop,
    deadline: float,
) -> dict[str, Outcome]:
    series = {rig.name: rig.target.pool or rig.name for rig in rigs}
    hosts = Counter(series.values())
    rounds = {name: Rounds(name, number, plan, run) for name, number in hosts.items()}
    runs = {}
    for rig in rigs:
        pace = Pace(rig.name, rig.target, plan, emit, hosts[series[rig.name]])
        runs[rig.name] = TargetRun(plan, rig, run, pace, stop, abandon)
        runs[rig.name].pause()

    def run_lane(lane: list[Rig]) -> None:
        try:
            for waiting, rig in zip(range(len(lane), 0, -1), lane, strict=True):
                # Targets that take turns share the time that is left.
                share = (deadline - time.monotonic()) / waiting
                runs[rig.name].carry_out(rounds[series[rig.name]], time.monotonic() + share)
        except BaseException:
            stop.requested = True
            raise

    lanes = sharing.lanes(rigs)
    with ThreadPoolExecutor(len(lanes)) as pool:
        list((pool.map if len(lanes) > 1 else map)(run_lane, lanes))
    outcomes = {name: one.outcome for name, one in runs.items()}
    if len(rigs) == len(run.info.targets) and all(one.reached_end for one in outcomes.values()):
        run.info.finished = now()
    with suppress(CannotSave):
        run.save_info()
    return outcomes
