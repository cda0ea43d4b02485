"""Chooses the configs that show which of a machine's mitigations costs what."""

from collections.abc import Sequence

from mitbench.errors import InputError
from mitbench.hosts.facts import Facts
from mitbench.kernel import cmdline
from mitbench.kernel.mitigations import MITIGATIONS, flags_without, running
from mitbench.kernel.status import has_pti
from mitbench.stats.screening import folded

ALL_ON, ALL_OFF = "all-on", "all-off"


def choose_configs(machines: dict[str, Facts]) -> dict[str, str]:
    """Each config's flags. A mitigation that runs on any of the machines is switched on all."""
    for name, facts in machines.items():
        if cmdline.parse(facts.cmdline).value(cmdline.MARKER):
            raise InputError(
                f"{name} runs with the flags of an earlier run; use `mitbench restore`"
            )
    kinds = {_kind(facts) for facts in machines.values()}
    if len(kinds) > 1:
        raise InputError("the targets differ in architecture, flags or SMT; choose with --target")
    arch, stock, smt_off = kinds.pop()
    active = {
        n for f in machines.values() for n in running(f.vulnerabilities, has_pti(f.cpu_flags))
    }
    names = [name for name, one in MITIGATIONS.items() if name in active and arch in one.off]
    if not names:
        raise InputError(
            "no mitigation that can be switched runs there, so there is no cost to split; see "
            "`mitbench status`"
        )
    configs = {ALL_OFF: "mitigations=off" + " nosmt" * smt_off}
    for row in folded(len(names)):
        off = _with_dependants(
            [name for name, is_off in zip(names, row, strict=True) if is_off], names
        )
        configs[_name(off, names)] = flags_without(off, stock, arch, smt_off)
    return configs


def _kind(facts: Facts) -> tuple[str, cmdline.Cmdline, bool]:
    flags = cmdline.Cmdline(cmdline.parse(facts.cmdline).mitigation_flags)
    return facts.arch, flags, facts.smt in ("off", "forceoff")


def _with_dependants(off: list[str], names: Sequence[str]) -> list[str]:
    return [name for name in names if name in off or MITIGATIONS[name].needs in off]


def _name(off: list[str], names: Sequence[str]) -> str:
    on = [name for name in names if name not in off]
    if not off or not on:
        return "each-off" if off else ALL_ON
    return f"only-{'+'.join(on)}" if len(on) < len(off) else f"no-{'+'.join(off)}"
