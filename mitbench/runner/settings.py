"""What a config sets in a running system: files, the CPUs online, and its own `setup`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from shlex import quote

from mitbench.hosts.facts import BOOT_ID, CPU, cpu_list, read_boot_id
from mitbench.kernel.tunables import is_one_way
from mitbench.knobs.files import read_files, save_files, undo_script, write_files
from mitbench.matrix.configs import Config
from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.job import Job, as_undo_step
from mitbench.runner.tags import Kind, sweep_script

_SETTING, _TEARDOWN = "setting", "teardown"


def record_stock_values(context: Context, more: Sequence[str]) -> None:
    """The reboots would lose a value that the owner has set by hand."""
    paths = [path for config in context.matrix.configs.values() for path in config.files]
    facts = context.found.facts
    present = read_files(context.host, [f"{CPU}/present"]).get(f"{CPU}/present", facts.online)
    offline = sorted(set(cpu_list(present)) - set(cpu_list(facts.online)))
    # SMT that was turned off by hand is a mitigation too.
    cpus = [f"{CPU}/cpu{cpu}/online" for cpu in offline] + [f"{CPU}/smt/control"] * (
        facts.smt == "off"
    )
    if saved := save_files(context.host, [*paths, *more, *cpus]):
        context.record.change("lose run-time settings", name="stock", late_undo=undo_script(saved))


def apply_settings(context: Context, slot: Slot) -> str | None:
    """Returns what the machine refused, if anything."""
    config = context.matrix.configs[slot.config]
    refused = set_files(context, config.files)
    return next(iter(refused.values()), None) or _set_cpus(context, config.cpus)


def run_setup(context: Context, slot: Slot) -> str | None:
    config = context.matrix.configs[slot.config]
    if config.setup or config.teardown:
        teardown = _job(context, slot, config.teardown or ":")
        undo = f"({as_undo_step(teardown)}) || true\n{sweep_script(_tag(context))}\nsync"
        context.record.change("the config's `setup`", name=_TEARDOWN, undo=undo)
    return _run(context, slot, "setup", config.setup)


def take_back_config(context: Context, slot: Slot) -> None:
    """Does nothing where there is nothing to take back."""
    config, record = context.matrix.configs[slot.config], context.record
    if (config.setup or config.teardown) and record.holds(_TEARDOWN):
        if problem := _run(context, slot, "teardown", config.teardown):
            context.voice.warn(problem)
        context.host.run(sweep_script(_tag(context)), what="end processes", root=record.root)
        record.forget(_TEARDOWN)
    if config.changes_settings or context.found.knobs:
        record.take_back(_SETTING)


def set_files(
    context: Context, values: Mapping[str, str], disturbed: Sequence[str] = ()
) -> dict[str, str]:
    """Returns what is wrong with each that did not hold."""
    if not values:
        return {}
    undoable = [path for path, value in values.items() if not is_one_way(path, value)]
    keep_files(context, [*disturbed, *undoable])
    return write_files(context.host, values)


def keep_files(context: Context, paths: Sequence[str]) -> None:
    """Whatever happens to them from here on is taken back."""
    change_for_this_boot(
        context, "change settings", "", undo_script(save_files(context.host, paths))
    )


def change_for_this_boot(context: Context, what: str, script: str, undo: str) -> None:
    """A reboot takes it back by itself."""
    if undo:
        undo = f'[ "$(cat {BOOT_ID})" = {quote(read_boot_id(context.host))} ] || exit 0\n{undo}'
    context.record.change(what, script, name=_SETTING, undo=undo)


def _set_cpus(context: Context, wanted: int | None) -> str | None:
    """Keeps the lowest numbers online, as maxcpus= would."""
    if wanted is None:
        return None
    online = cpu_list(read_files(context.host, [f"{CPU}/online"])[f"{CPU}/online"])
    if len(online) < wanted:
        return f"`cpus` is {wanted}, but this boot has only {len(online)} online"
    refused = set_files(context, {f"{CPU}/cpu{cpu}/online": "0" for cpu in online[wanted:]})
    return next(iter(refused.values()), None)


def _tag(context: Context) -> str:
    return context.tag + Kind.SETUP


def _job(context: Context, slot: Slot, script: str) -> Job:
    config: Config = context.matrix.configs[slot.config]
    env, timeout = context.environment(slot) | config.env, context.found.target.hook_timeout
    return Job(script, timeout, _tag(context), env, root=context.record.root, keep_children=True)


def _run(context: Context, slot: Slot, name: str, script: str | None) -> str | None:
    if script is None:
        return None
    context.voice.doing(f"running the config's `{name}`")
    context.fallback.keep_alive()
    problem = context.run_command(replace(_job(context, slot, script), what=f"run `{name}`"))
    return problem and f"the config's `{name}` failed: {problem}"
