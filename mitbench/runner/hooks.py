"""The commands with which a target's owner drains it and brings it back."""

from collections.abc import Mapping

from mitbench.errors import TargetError
from mitbench.runner.context import Context
from mitbench.runner.job import Job, as_undo_step


def run_hook(context: Context, name: str, env: Mapping[str, str]) -> None:
    if job := _job(context, name, env):
        context.voice.doing(f"running `{name}`")
        context.fallback.keep_alive()
        # `after` must not overtake a `before` that still runs.
        if problem := context.run_command(job):
            raise TargetError(f"the `{name}` command failed: {problem}")


def record_after_hook(context: Context) -> None:
    """`after` is the last step of every restore, whoever carries that out."""
    if job := _job(context, "after", {}):
        step = f"({as_undo_step(job)})\nsync"
        context.record.change("the `before` command", late_undo=step, name="after")


def _job(context: Context, name: str, env: Mapping[str, str]) -> Job | None:
    target = context.found.target
    script: str | None = getattr(target, name)
    if script is None:
        return None
    # No tag: what the owner starts is theirs to stop.
    timeout, root = target.hook_timeout, context.record.root
    return Job(script, timeout, env=env, root=root, keep_children=True, what=f"run `{name}`")
