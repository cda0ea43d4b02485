"""Whether a matrix's parts fit each other, as far as that shows without asking a machine."""

from collections.abc import Iterator
from functools import lru_cache

from mitbench.kernel.cmdline import MAX_BYTES
from mitbench.kernel.fit import lint_for_target
from mitbench.kernel.lint import Finding, lint
from mitbench.kernel.state import Observed
from mitbench.knobs.catalogue import KNOBS, in_order
from mitbench.matrix.configs import Config, Settings
from mitbench.matrix.factors import Design
from mitbench.matrix.machines import Client, Target
from mitbench.matrix.messages import nearest_name
from mitbench.matrix.tuning import lacking_base
from mitbench.matrix.yaml_tree import KeyPath, Tree
from mitbench.workloads import Workload
from mitbench.workloads.pgbench.options import Options as PgbenchOptions
from mitbench.workloads.served import client_of

_TAKE_CPUS = ("nosmt", "maxcpus", "nr_cpus", "smt/control", "/online")


def lint_flags(tree: Tree, targets: dict[str, Target], design: Design) -> list[str]:
    """Complains of errors, and returns the warnings."""
    guests = [target.qemu for target in targets.values() if target.qemu]
    arch = "x86_64" if guests and len(guests) == len(targets) else None
    warnings, said = [], set()
    cpus = {(guest.cpu_model, guest.accel): guest for guest in guests}.values()
    for name, config in design.configs.items():
        shapes = (guest.changed_by(config.qemu) for guest in cpus)
        usual_cpu = all(not shape.cpu_model and shape.accel == "tcg" for shape in shapes)
        vendor = "intel" if arch and usual_cpu else ""
        parts: list[tuple[KeyPath, Settings | None]] = [((), config)]
        for inner, settings in (*parts, (("hypervisor",), config.hypervisor)):
            text = settings.flag_text("x86_64") if settings and settings.cmdline else ""
            for finding in _findings(text, arch, vendor):
                # A level's mistake is in many configs.
                if design.levels and finding in said:
                    continue
                said.add(finding)
                if not finding.error:
                    warnings.append(f"{name}: {finding.message}")
                    continue
                path, message = ("configs", name, *inner, "cmdline"), finding.message
                if design.levels:
                    path, message = ("factors",), f"{name}: {message}"
                if finding.ignored:
                    tree.mistakes.append(tree.problem(path, message))
                else:
                    tree.complain(path, message)
    return warnings


@lru_cache(maxsize=100)
def _findings(text: str, arch: str | None, vendor: str) -> list[Finding]:
    machine = Observed(arch or "", {}, vendor=vendor)
    on_it = lint_for_target(text, machine) if len(text) <= MAX_BYTES else []
    return [*dict.fromkeys(lint(text) + on_it)]


def check_targets_of(
    tree: Tree, targets: dict[str, Target], design: Design, baselines: dict[str, str]
) -> None:
    """Of the configs that name their targets."""
    written, configs = tree.data.get("targets"), design.configs
    known = [*(written if isinstance(written, dict) else ()), *(t.pool for t in targets.values())]
    for name, config in configs.items():
        path, lead = (("factors",), f"{name}: ") if design.levels else (("configs", name), "")
        for wanted in config.targets or ():
            if wanted not in known:
                advice = nearest_name(wanted, list(filter(None, known)))
                tree.complain(path, f"{lead}there is no target {wanted!r}. {advice}")
            elif wanted in targets and (pool := targets[wanted].pool):
                tree.complain(path, f"{lead}a pool's hosts share their configs; name {pool}")
        base = configs.get(baselines[name], config)
        for target, one in targets.items() if base.targets is not None else ():
            if config.applies_to(target, one.pool) and not base.applies_to(target, one.pool):
                why = f"its baseline {baselines[name]} does not apply to {target}"
                tree.complain(path, f"{lead}{why}; give both the same `targets`")
    for target, one in targets.items() if configs and not tree.problems else ():
        if not any(config.applies_to(target, one.pool) for config in configs.values()):
            tree.complain(("targets", target), "no config applies to it; add it to their `targets`")


def check_configs(tree: Tree, targets: dict[str, Target], configs: dict[str, Config]) -> None:
    for name, target in targets.items():
        if target.pool in targets:
            tree.complain(("targets", name, "pool"), "a target has this name; choose another")
        for config_name, config in configs.items():
            if config.applies_to(name, target.pool) and (
                misfit := _misfit(target, config_name, config)
            ):
                tree.complain(("targets", name, misfit[0]), misfit[1])
                break
        shapes = (target.qemu.changed_by(one.qemu) for one in configs.values() if target.qemu)
        if target.qemu and configs and target.identity and not any(one.image for one in shapes):
            tree.complain(("targets", name, "identity"), "the bundled guest has its own; remove it")


def _misfit(target: Target, name: str, config: Config) -> tuple[str, str] | None:
    if config.qemu and not target.qemu:
        return "qemu", f"the config '{name}' changes a `qemu` guest, and this target is none"
    if config.hypervisor and not target.hypervisor:
        return "hypervisor", f"the config '{name}' sets the hypervisor's flags; name it here"
    if target.local and config.needs_boot:
        return "local", (
            f"a local target is never rebooted, but the config '{name}' needs a boot. Use `sudo "
            "mitbench here MATRIX`, reach this machine from another with `ssh:`, or try `qemu: {}`"
        )
    if target.qemu:
        guest = target.qemu.changed_by(config.qemu)
        if guest.problem:
            return "qemu", f"{f'with {name}: ' * bool(config.qemu)}{guest.problem}"
        if (config.cpus or 0) > guest.cpus:
            return "qemu", f"the config '{name}' wants {config.cpus} CPUs online; raise `cpus` here"
    return None


def check_clients(
    tree: Tree,
    targets: dict[str, Target],
    clients: dict[str, Client],
    workloads: dict[str, Workload],
) -> None:
    written = tree.data.get("clients")
    names = list(written) if isinstance(written, dict) else []
    used = {client: name for name, one in workloads.items() if (client := client_of(one))}
    for client, workload in used.items():
        if client not in names:
            advice = nearest_name(client, names) if names else "Name it under `clients`."
            path = ("workloads", workload, "client")
            tree.complain(path, f"there is no client {client!r}. {advice}")
    remote = [name for name in used if name in clients and not clients[name].local]
    for name, target in targets.items():
        if used and not (target.address or target.qemu):
            why = "a workload has a client, so give the IP address on which servers may listen"
            tree.complain(("targets", name, "address"), why)
        if remote and target.qemu:
            why = f"only this machine reaches a `qemu` guest; make {remote[0]} `local: true`"
            tree.complain(("targets", name, "qemu"), why)


def check_databases(tree: Tree, workloads: dict[str, Workload]) -> None:
    """A database has one set of pgbench's tables, which are made before the first sample."""
    first: dict[str | None, tuple[str, object]] = {}
    for name, one in workloads.items():
        if isinstance(one, PgbenchOptions) and one.initialize:
            other, size = first.setdefault(one.connection, (name, one.size))
            if size != one.size:
                why = f"{other} and {name} give one database two sizes; use a database for each"
                tree.complain(("workloads",), why)


def check_knobs(
    tree: Tree,
    knobs: tuple[str, ...],
    targets: dict[str, Target],
    design: Design,
    workloads: dict[str, Workload],
) -> None:
    pinned = next((name for name, workload in workloads.items() if workload.pin), None)
    uses: list[tuple[KeyPath, tuple[str, ...], dict[str, Config]]] = [
        (("factors",) if design.levels else ("configs", name, "knobs"), one.knobs, {name: one})
        for name, one in design.configs.items()
        if one.knobs
    ]
    for path, own, configs in [(("knobs",), knobs, design.configs), *uses]:
        if problem := lacking_base((*knobs, *own)):
            tree.complain(path, problem)
        for name in own:
            if what := erased_factor(name, configs):
                tree.complain(path, f"{name} would erase {what}; list the knobs without it")
            elif pinned and name in ("isolation", "cores-offline"):
                tree.complain(path, f"{name} chooses the CPUs itself; remove `pin` of {pinned}")
    for name in in_order((*knobs, *(name for _, own, _ in uses for name in own))):
        for target_name, target in targets.items():
            if KNOBS[name].group == "dangerous" and not (target.allow_dangerous or target.qemu):
                why = (
                    f"the knob {name} can overheat or hang a machine; to allow it, set this to true"
                )
                tree.complain(("targets", target_name, "allow_dangerous"), why)


def erased_factor(name: str, configs: dict[str, Config]) -> str | None:
    """What a config sets that this knob would override, or make meaningless."""
    knob = KNOBS[name]
    marks = knob.touches + (_TAKE_CPUS if knob.takes_cpus else ())
    for config_name, config in configs.items():
        for word in _settings(config):
            if any(mark in word for mark in marks) or (knob.takes_cpus and word == "cpus"):
                return f"`{word}` of the config {config_name}"
    return None


def _settings(config: Config) -> Iterator[str]:
    yield from config.flag_text("x86_64").split()
    yield from config.files
    if config.cpus or (config.qemu and {"cpus", "threads"} & config.qemu.model_fields_set):
        yield "cpus"
