"""What a run is about to do, in words."""

import textwrap
from dataclasses import replace

from mitbench.kernel.tunables import shown_name
from mitbench.matrix.configs import Config, Settings
from mitbench.matrix.plan import Plan
from mitbench.text import count, duration, listed

_LONG_SECONDS = 3600


def plan_text(plan: Plan, names: list[str]) -> str:
    matrix = plan.matrix
    turns = count(plan.trials, "boot" if matrix.needs_reboot else "turn")
    lines = [
        f"{matrix.name}: {count(len(matrix.configs), 'config')} × "
        f"{count(matrix.boots, 'round')} = {turns}"
        f"{'' if matrix.needs_reboot else ' (no reboots)'} and "
        f"{_samples(plan, names)}"
    ]
    width = max(map(len, matrix.configs))
    for name, config in matrix.configs.items():
        baseline = "  (baseline)" if matrix.baseline_of(name) == name else ""
        lines.append(f"  {name:<{width}}  {config_text(config)}{baseline}")
    lines.append(
        textwrap.fill(
            f"Workloads: {', '.join(matrix.workloads)}",
            100,
            break_on_hyphens=False,
            subsequent_indent="  ",
        )
    )
    lines += [f"Knobs: {', '.join(matrix.knobs)}"] if matrix.knobs else []
    return "\n".join([*lines, _duration(plan, names), *_further_rounds(plan, names)])


def _further_rounds(plan: Plan, names: list[str]) -> list[str]:
    if not (rule := plan.stopping) or rule.most_rounds <= plan.matrix.boots:
        return []
    what = (
        "whatever has no verdict yet" if rule.kind == "auto" else "the suspects, if there are any"
    )
    text = f"Then more rounds, up to {rule.most_rounds}, of {what}"
    if rule.kind == "auto" and not plan.of_unknown_length(names):
        whole = replace(plan, matrix=replace(plan.matrix, boots=rule.most_rounds))
        text += f"; at the most {duration(whole.seconds(names, at_most=True))} in all"
    return [text]


def forecast_text(plan: Plan, names: list[str]) -> str:
    """Once the targets have told of their Phoronix tests."""
    runs = max(sum(map(len, lengths.values())) for lengths in plan.lengths.values())
    lead = f"Phoronix has {count(runs, 'run')} to sample, which makes {_samples(plan, names)}"
    return f"{lead}\n{_duration(plan, names)}"


def _samples(plan: Plan, names: list[str]) -> str:
    least, most = max(map(plan.samples, names))
    return f"{'' if least == most else f'{least} to '}{count(most, 'sample')} per target"


def _duration(plan: Plan, names: list[str]) -> str:
    least, most = plan.seconds(names), plan.seconds(names, at_most=True)
    workloads, lead = plan.matrix.workloads, "Expected duration:"
    has_phoronix = any(one.kind == "phoronix" for one in workloads.values())
    if has_phoronix and not plan.lengths:
        return f"{lead} unknown until Phoronix has been asked on the target"
    if unknown := plan.of_unknown_length(names):
        text = (
            f"{lead} unknown, since nothing tells how long a sample of {listed(unknown, 4)} takes"
        )
        # A reader should not have to find that out by waiting.
        return text + f". The rest alone needs {duration(least)}" * (least >= _LONG_SECONDS)
    text = f"{lead} about {duration(least)}"
    text += f", or up to {duration(most)} if the samples stay noisy" * (most > least)
    reboots = sorted({plan.reboot_seconds(name) for name in names} - {0})
    text += f", guessing {' or '.join(f'{one:.0f}' for one in reboots)} s a reboot" * bool(reboots)
    return text + ". Phoronix's tests count with their mean on other machines" * has_phoronix


def config_text(config: Config) -> str:
    parts = [" ".join([_settings_text(config), *(f"${variable}" for variable in config.env)])]
    parts += [f"{name.upper()} for the workloads" for name in config.restraints]
    parts += [f"knobs: {', '.join(config.knobs)}"] if config.knobs else []
    if config.qemu:
        guest = config.qemu.model_dump(exclude_unset=True, mode="json")
        parts.append(f"guest: {', '.join(f'{key} {value}' for key, value in guest.items())}")
    if config.hypervisor:
        parts.append(f"hypervisor: {_settings_text(config.hypervisor)}")
    if config.targets is not None:
        parts.append(f"on {listed(config.targets) or 'no target'}")
    return "; ".join(parts)


def _settings_text(settings: Settings) -> str:
    flags = " ".join(filter(None, (settings.preset, settings.cmdline))) or "the kernel's defaults"
    parts = [flags if settings.sets_flags else "the host's own flags"]
    parts += [f"kernel {settings.kernel}"] if settings.kernel else []
    parts += [count(settings.cpus, "CPU")] if settings.cpus else []
    parts += [f"{shown_name(path)}={value}" for path, value in settings.files.items()]
    return ", ".join(parts + (["its own setup"] if settings.setup else []))
