"""What a run is about to do, in words."""

import textwrap

from mitbench.kernel.tunables import shown_name
from mitbench.matrix.configs import Config, Settings
from mitbench.matrix.plan import Plan
from mitbench.text import count, duration


def plan_text(plan: Plan, names: list[str]) -> str:
    matrix = plan.matrix
    least, most = plan.samples
    turns = count(plan.trials, "boot" if matrix.needs_reboot else "turn")
    lines = [
        f"{matrix.name}: {count(len(matrix.configs), 'config')} × "
        f"{count(matrix.boots, 'round')} = {turns}"
        f"{'' if matrix.needs_reboot else ' (no reboots)'} and "
        f"{'' if least == most else f'{least} to '}{count(most, 'sample')} per target"
    ]
    width = max(map(len, matrix.configs))
    for name, config in matrix.configs.items():
        baseline = "  (baseline)" if matrix.baselines.get(name, matrix.baseline) == name else ""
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
    total = plan.seconds(names)
    guesses = ", ".join(plan.guesses(names))
    lines.append(
        f"Expected duration: about {duration(total)}" + (f", guessing {guesses}" if guesses else "")
    )
    return "\n".join(lines)


def config_text(config: Config) -> str:
    parts = [" ".join([_settings_text(config), *(f"${variable}" for variable in config.env)])]
    parts += [f"{name.upper()} for the workloads" for name in config.restraints]
    if config.qemu:
        guest = config.qemu.model_dump(exclude_unset=True, mode="json")
        parts.append(f"guest: {', '.join(f'{key} {value}' for key, value in guest.items())}")
    if config.hypervisor:
        parts.append(f"hypervisor: {_settings_text(config.hypervisor)}")
    return "; ".join(parts)


def _settings_text(settings: Settings) -> str:
    flags = " ".join(filter(None, (settings.preset, settings.cmdline))) or "the kernel's defaults"
    parts = [flags if settings.sets_flags else "the host's own flags"]
    parts += [f"kernel {settings.kernel}"] if settings.kernel else []
    parts += [count(settings.cpus, "CPU")] if settings.cpus else []
    parts += [f"{shown_name(path)}={value}" for path, value in settings.files.items()]
    return ", ".join(parts + (["its own setup"] if settings.setup else []))
