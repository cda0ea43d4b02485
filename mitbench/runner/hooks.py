"""The commands with which a target's owner drains it and brings it back."""

from collections.abc import Mapping

from mitbench.errors import TargetError
from mitbench.runner.context import Context
from mitbench.runner.job import Job, as_undo_step, run_job


def run_hook(context: Context, name: str, env: Mapping[str, str]) -> None:
    if job := _job(context, name, env):
        context.voice.doing(f"running `{name}`")
        context.fallback.keep_alive()
        # Not cut short by Ctrl-C: `after` must not overtake a `before` that still runs.
        if problem := run_job(context.host, job, context.abandon).problem:
            raise TargetError(f"the `{name}` command failed: {problem}")


def record_after_hook(context: Context) -> None:
    """`after` is the last step of every restore, whoever carries that out."""
    if job := _job(context, "after", {}):
        context.record.change("the `before` command", late_undo=as_undo_step(job), name="after")


def _job(context: Context, name: str, env: Mapping[str, str]) -> Job | None:
    target = context.found.target
    script: str | None = getattr(target, name)
    if script is None:
        return None
    # No tag: what the owner starts is theirs to stop.
    return Job(script, target.hook_timeout, env=env, root=context.record.root, keep_children=True)
