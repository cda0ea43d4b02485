"""Gives a slot its boot: arm, reboot, confirm, settle."""

import secrets
import time
from dataclasses import asdict

from mitbench.boot.method import AUDIT, BootMethod
from mitbench.boot.reboot import wait_for_services, wait_until_idle
from mitbench.hosts.facts import Facts, read_boot_id, read_facts
from mitbench.kernel import cmdline
from mitbench.kernel.cmdline import Cmdline
from mitbench.kernel.effect import Observed, contradictions
from mitbench.kernel.speculation import refusal
from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.hooks import run_hook
from mitbench.runner.knobs import apply_knobs, boot_flags
from mitbench.runner.settings import apply_settings, run_setup
from mitbench.store.writer import Boot
from mitbench.text import duration

_EMULATORS = ("qemu", "bochs")


def record_boot_undo(context: Context, method: BootMethod) -> None:
    context.record.change("copies of a config's flags", name="audit", undo=AUDIT)
    context.record.change(
        "set up one-shot boots",
        # From here on, any boot may be a config's, whoever causes it.
        ': >"$state/rebooted"; sync',
        name="boot",
        backup=method.backup_script(),
        undo=method.undo_script(),
        late_undo=method.late_undo_script(),
    )


def boot_files(context: Context) -> dict[str, str]:
    """A checksum of each thing of the owner's that the boot method touches."""
    method = context.found.method
    if not (script := method.fingerprint_script() if method else ""):
        return {}
    lines = context.host.run(script, what="check the boot files", root=True).stdout.splitlines()
    return {name: checksum for checksum, _, name in (line.partition("  ") for line in lines)}


def begin_slot(context: Context, slot: Slot) -> Boot:
    """Make the machine ready for the slot's samples, with a reboot if the matrix needs one."""
    found, host, target = context.found, context.host, context.found.target
    seconds = problem = None
    if found.method and not (slot.may_reuse_boot and _has_its_flags(context, slot)):
        config = context.matrix.configs[slot.config]
        flags = config.flags(found.facts.arch)
        kernel, method = found.kernels.get(config.kernel or "", (None, found.method))
        cycles = context.link.power_cycles
        line, seconds, now = _boot_and_settle(context, method, flags)
        # A reset early in a good boot looks like a panic. A hang is too dear to repeat, except in
        # a guest of ours, which may only have been slow.
        hung = context.link.power_cycles > cycles and not host.guest
        if cmdline.fell_back(line, cmdline.parse(now.cmdline)) and not hung:
            context.voice.warn("it came back on another boot entry; trying the config once more")
            line, seconds, now = _boot_and_settle(context, method, flags)
        problem = _boot_problem(line, flags, kernel, now, found.facts)
        found.booted = (now.boot_id, _flags_of(context, slot)) if not problem else None
    if not problem:
        run_hook(context, "each_boot", context.environment(slot))
        problem = apply_settings(context, slot) or apply_knobs(context) or run_setup(context, slot)
    idle = bool(problem) or seconds is None or _wait_until_idle(context)
    facts = read_facts(host)
    for which in context.matrix.configs[slot.config].restraints:
        problem = problem or refusal(which, facts.process_speculation, facts.vulnerabilities)
    recorded = asdict(facts) | {"knobs": [knob.name for knob in found.knobs_now]}
    emulated = target.qemu.accel == "tcg" if target.qemu else facts.virtualization in _EMULATORS
    return Boot(found.name, slot.round, slot.config, recorded, seconds, idle, emulated, problem)


def _flags_of(context: Context, slot: Slot) -> str:
    config = context.matrix.configs[slot.config]
    own = config.model_dump_json(include={"cmdline", "preset", "kernel"}) * config.needs_boot
    return own + boot_flags(context.found)


def _has_its_flags(context: Context, slot: Slot) -> bool:
    booted = context.found.booted or (context.found.facts.boot_id, "")
    return booted == (read_boot_id(context.host), _flags_of(context, slot))


def _boot_and_settle(
    context: Context, method: BootMethod, flags: Cmdline | None
) -> tuple[Cmdline, float, Facts]:
    """Returns the line asked for, the seconds that the reboot took, and what has come up."""
    start, patience = time.monotonic(), context.found.target.idle_timeout
    line = _boot(context, method, flags)
    seconds = time.monotonic() - start
    context.voice.doing("settling")
    context.fallback.keep_alive(silent_for=patience)
    wait_for_services(context.host, patience, context.stop)
    return line, seconds, read_facts(context.host)


def _boot(context: Context, method: BootMethod, flags: Cmdline | None) -> Cmdline:
    """Returns the command line that was asked for."""
    record, stock = context.record, cmdline.parse(context.found.facts.cmdline)
    line = cmdline.compose(
        stock, flags, secrets.token_hex(6), context.found.facts.dracut, boot_flags(context.found)
    )
    context.voice.doing("rebooting")
    record.change("arm the next boot", method.arm_script(line))
    context.stop.check()
    context.link.reboot(record.rebooting(method.reboot_script))
    record.change("disarm the boot entry", method.disarm_script())
    context.fallback.after_boot()
    context.stop.check()
    return line


def _boot_problem(
    sent: Cmdline, flags: Cmdline | None, kernel: str | None, now: Facts, stock: Facts
) -> str | None:
    if problem := cmdline.delivery_problem(sent, flags, cmdline.parse(now.cmdline)):
        return problem
    if kernel and now.kernel != kernel:
        return f"it runs the kernel {now.kernel}, not {kernel}"
    if flags is None:
        return None
    seen, usual = (
        Observed(one.arch, one.vulnerabilities, one.cpu_flags, one.smt_active)
        for one in (now, stock)
    )
    return "; ".join(contradictions(flags, seen, usual)[:3]) or None


def _wait_until_idle(context: Context) -> bool:
    seconds = context.found.target.idle_timeout
    context.fallback.keep_alive(silent_for=seconds)
    if not (idle := wait_until_idle(context.host, seconds, context.stop)):
        context.voice.warn(
            f"still busy after {duration(seconds)}; measuring anyway. "
            "Stop its services in `each_boot`, or raise `idle_timeout`"
        )
    return idle
