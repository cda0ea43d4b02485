"""Whether a boot's flags had their effect. Being in /proc/cmdline proves only that they arrived.

A contradiction costs the boot's samples, so each rule claims only what holds on every kernel.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mitbench.kernel.catalogue import FLAGS, is_mitigation
from mitbench.kernel.cmdline import MARKER, Cmdline, parse
from mitbench.kernel.lint import flag_of, settings
from mitbench.kernel.status import State, has_pti, read_status

# What stays on whatever the flags say.
_NEVER_OFF = re.compile(
    r"TSX disabled|\(locked\)|^Mitigation: SMT disabled$|PTE Inversion|^KVM: |CSV2"
    r"|^Mitigation: __user pointer sanitization$"
)
# For a flag's value: the file that shows it, and what that must not say unless the CPU is immune.
_RULED_OUT = {
    "spectre_v2=retpoline": ("spectre_v2", r"^(?![^;,]*(etpoline|LFENCE))"),
    "spectre_v2=eibrs": ("spectre_v2", r"^(?![^;,]*(Enhanced|eIBRS))"),
    "spectre_v2=ibrs": ("spectre_v2", r"^(?!Mitigation: IBRS)"),
    "spectre_v2_user=off": ("spectre_v2", r"IBPB: (conditional|always-on)"),
    "spectre_bhi=off": ("spectre_v2", r"BHI: (BHI_DIS_S|SW loop)"),
    "spec_store_bypass_disable=on": ("spec_store_bypass", r"via prctl"),
    "retbleed=stuff": ("retbleed", r"^(?!.*Stuffing)"),
    "retbleed=ibpb": ("retbleed", r"^(?!.*IBPB)"),
    "retbleed=unret": ("retbleed", r"^(?!.*untrained)"),
}
ALIKE = (
    "gave the same mitigation status and the same CPUs, so their flags seem to change nothing on "
    "this machine."
)
_FEWER_CPUS = ("maxcpus", "nr_cpus", "possible_cpus", "nosmp")
_OFF = ("off", "0", "n", "force-off")


@dataclass(frozen=True)
class Observed:
    arch: str
    status: Mapping[str, str]
    cpu_flags: list[str]
    smt_active: bool

    @property
    def pti(self) -> bool:
        return has_pti(self.cpu_flags)


def contradictions(flags: Cmdline, seen: Observed, stock: Observed) -> list[str]:
    acting = [one for one in settings(flags.kernel) if seen.arch in flag_of(one[2]).arch]
    values = {name: value for name, value, _ in acting}
    found = list(_smt(flags, values, seen, stock))
    for name, value, token in acting:
        found += [f"{token} did not act: {why}" for why in _unmet(name, value, values, seen)]
    return found


def _smt(flags: Cmdline, values: dict[str, str], seen: Observed, stock: Observed) -> Iterator[str]:
    # These turn SMT off only where a bug of the CPU needs that.
    if_needed = [name for name, value in values.items() if "nosmt" in value or name == "l1tf"]
    mds_needs_it = "nosmt" in values.get("mds", values.get("mitigations", ""))
    fewer = any(token.name in _FEWER_CPUS for token in flags.kernel)
    if "nosmt" in values:
        if seen.smt_active:
            yield "nosmt did not act: SMT is still on"
    elif stock.smt_active and not (seen.smt_active or if_needed or fewer):
        yield "SMT is off, although the config leaves it on"
    elif mds_needs_it and "SMT vulnerable" in seen.status.get("mds", ""):
        yield f"nosmt did not act: mds reads '{seen.status['mds']}'"


def _unmet(name: str, value: str, values: dict[str, str], seen: Observed) -> Iterator[str]:
    file, wrong = _RULED_OUT.get(f"{name}={value.partition(',')[0]}", ("", ""))
    text = seen.status.get(file, "Not affected")
    if text != "Not affected" and re.search(wrong, text):
        yield f"{file} reads '{text}'"
    elif name == "mitigations" and value == "off":
        files = {flag.file for flag in FLAGS.values() if flag.file}
        if seen.arch != "x86_64":
            # KASLR keeps KPTI on there, and the flags for one mitigation win.
            files = set() if len(values) > 1 else {"spec_store_bypass"}
        yield from (why for file in sorted(files) for why in _still_on(file, seen))
    elif name == "mitigations" and value in ("auto", "auto,nosmt"):
        if seen.status.get("meltdown") == "Vulnerable" and not {"pti", "kpti"} & set(values):
            yield "meltdown reads 'Vulnerable'"
        elif seen.arch == "x86_64" and "spectre_v2" not in values:
            yield from _not_on("spectre_v2", "auto", seen)
    elif name == "nopcid" and "pcid" in seen.cpu_flags:
        yield "the CPU still shows pcid"
    elif file := FLAGS[name].file:
        yield from _still_on(file, seen) if value in _OFF else _not_on(file, value, seen)


def _still_on(file: str, seen: Observed) -> Iterator[str]:
    text = seen.status.get(file, "")
    is_on = read_status(text).state in (State.MITIGATED, State.PARTIAL) or "attempted" in text
    # On Intel, retbleed's line only repeats the mode of spectre_v2.
    if is_on and not _NEVER_OFF.search(text) and not (file == "retbleed" and "IBRS" in text):
        yield f"{file} reads '{text}'"
    elif file == "meltdown" and seen.pti:
        yield "the CPU still shows the pti flag"


def _not_on(file: str, value: str, seen: Observed) -> Iterator[str]:
    text = seen.status.get(file, "Not affected")
    if re.split("[;,] ", text)[0] == "Vulnerable":
        yield f"{file} reads '{text}'"
    elif file == "meltdown" and value == "on" and seen.arch == "x86_64" and not seen.pti:
        yield "the CPU does not show the pti flag"


def alike(boots: Mapping[str, tuple[str, object]]) -> Iterator[str]:
    """Calls out configs whose mitigation flags differ but led to the same state.

    `boots` has, for each config, a boot's command line and anything that describes its state.
    """
    groups: dict[str, dict[str, object]] = defaultdict(dict)
    for config, (text, state) in boots.items():
        line = parse(text)
        # On arm64, KPTI can be on with no status file showing it.
        others = [
            token
            for token in line.kernel
            if token.name == "kpti" or not (is_mitigation(token.name) or token.name == MARKER)
        ]
        groups[repr((state, others))][config] = line.mitigation_flags
    for configs in groups.values():
        if len(set(configs.values())) > 1:
            yield f"{' and '.join(configs)} {ALIKE}"
