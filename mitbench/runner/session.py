"""A whole run: every target checked first, then each measured and restored."""

import hashlib
import json
import platform
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

from mitbench import __version__
from mitbench.errors import TargetError
from mitbench.hosts.host import Prompts
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import Plan
from mitbench.runner.connect import WAIT_SECONDS, connect
from mitbench.runner.context import Context
from mitbench.runner.events import Emit, Notice
from mitbench.runner.pace import Pace
from mitbench.runner.packages import install
from mitbench.runner.preflight import Inspection, inspect
from mitbench.runner.restore import NotRestored, restore
from mitbench.runner.rounds import Rounds
from mitbench.runner.target_run import Outcome, run_target
from mitbench.stop import Interrupted, Stop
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
    )


def _stored(workload: Workload) -> dict[str, Any]:
    # Defaults and file names are left out, so that a new option or checkout changes no digest.
    ignored = {"timeout", "retries", "samples", "warmup", "group", "threshold", "budget"}
    chosen = workload.model_dump(exclude=ignored, exclude_defaults=True)
    text = json.dumps(
        chosen, sort_keys=True, default=lambda value: getattr(value, "name", str(value))
    )
    digest = hashlib.sha256(text.encode()).hexdigest()[:8]
    about = {"compute_only": workload.is_compute_only(), "parameters": f"sha-{digest}"}
    return workload.model_dump(mode="json") | about


@contextmanager
def inspect_targets(
    matrix: Matrix,
    names: list[str],
    prompts: Prompts,
    emit: Emit,
    resuming: str | None = None,
    may_install: bool = False,
) -> Iterator[dict[str, Inspection | TargetError]]:
    """Connect to each target and inspect it. The connections last as long as the context."""
    with ExitStack() as stack:
        results: dict[str, Inspection | TargetError] = {}
        for name in names:
            say = partial(_say, emit, name)
            try:
                wait = WAIT_SECONDS if resuming else 0
                host = stack.enter_context(
                    connect(matrix.targets[name], matrix, prompts, say, wait)
                )
                results[name] = inspect(name, host, matrix, resuming, may_install)
            except TargetError as error:
                results[name] = error
        yield results


def _say(emit: Emit, target: str, text: str) -> None:
    emit(Notice(target, text))


def run_plan(
    plan: Plan,
    targets: list[Inspection],
    run: RunWriter,
    emit: Emit,
    stop: Stop,
    abandon: Stop,
    deadline: float,
) -> dict[str, Outcome]:
    outcomes = {}
    for found in targets:
        pace = Pace(found.name, found.target, plan, emit)
        context = Context(plan, found, run, pace, stop, abandon)
        rounds = Rounds(found.name, plan, run, deadline)
        outcomes[found.name] = Outcome() if stop.requested else _run_one(context, rounds)
    if all(outcome.reached_end for outcome in outcomes.values()):
        run.info.finished = now()
    with suppress(CannotSave):
        run.save_info()
    return outcomes


def _run_one(context: Context, rounds: Rounds) -> Outcome:
    try:
        found = _make_ready(context)
    except Interrupted:
        return Outcome()
    except NotRestored as error:
        return Outcome(not_restored=error)
    except TargetError as error:
        return Outcome(error=error)
    return run_target(replace(context, found=found), rounds)


def _make_ready(context: Context) -> Inspection:
    """Clears what a dead run left and installs what was asked for, inspecting again after each."""
    found = context.found
    # The connection has been idle while other targets ran, or while the user was asked.
    context.link.recover()
    if found.leftover:
        context.pace.say(f"restoring what {found.leftover} left")
        restore(found.record, context.link)
        found = _inspect_again(context, found.may_install)
    if found.to_install and not found.problems:
        context.pace.doing(f"installing {' '.join(found.to_install)}")
        install(found.host, found.to_install, context.abandon)
        context.pace.say(
            f"installed {' '.join(found.to_install)}. That is the one change that stays; "
            "no new service runs"
        )
        found = _inspect_again(context, may_install=False)
    if found.problems:
        raise TargetError(found.problems[0])
    return found


def _inspect_again(context: Context, may_install: bool) -> Inspection:
    again = partial(inspect, context.found.name, context.host, context.matrix, None, may_install)
    return context.link.persist(again)
