"""Gives a slot its boot: arm, reboot, confirm, settle."""

import secrets
import time
from dataclasses import asdict

from mitbench.boot.method import AUDIT, BootMethod
from mitbench.boot.reboot import wait_for_services, wait_until_idle
from mitbench.hosts.facts import read_facts
from mitbench.kernel import cmdline
from mitbench.kernel.effect import Observed, contradictions
from mitbench.matrix.plan import Slot
from mitbench.runner.context import Context
from mitbench.runner.hooks import run_hook
from mitbench.store.writer import Boot
from mitbench.text import duration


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


def begin_slot(context: Context, slot: Slot) -> Boot:
    """Make the target ready for the slot's samples, with a reboot if the matrix needs one."""
    found, host, target = context.found, context.host, context.found.target
    seconds = problem = None
    if found.method:
        start = time.monotonic()
        problem = _boot(context, found.method, slot)
        seconds = time.monotonic() - start
    if found.method and not problem:
        context.pace.doing("settling")
        context.fallback.keep_alive(silent_for=target.idle_timeout)
        wait_for_services(host, target.idle_timeout, context.stop)
        problem = _contradiction(context, slot)
    idle = True
    if not problem:
        run_hook(context, "each_boot", context.environment(slot))
        context.fallback.keep_alive(silent_for=target.idle_timeout)
        if found.method and not (idle := wait_until_idle(host, target.idle_timeout, context.stop)):
            context.pace.warn(
                f"still busy after {duration(target.idle_timeout)}; measuring anyway. "
                "Stop its services in `each_boot`, or raise `idle_timeout`"
            )
    facts = read_facts(host)
    return Boot(
        found.name,
        slot.round,
        slot.config,
        asdict(facts),
        reboot_seconds=seconds,
        idle=idle,
        emulated=target.qemu is not None or facts.virtualization in ("qemu", "bochs"),
        problem=problem,
    )


def _boot(context: Context, method: BootMethod, slot: Slot) -> str | None:
    """Returns why the boot is not the config's, if it is not."""
    record, flags = (
        context.record,
        context.matrix.configs[slot.config].flags(context.found.facts.arch),
    )
    stock = cmdline.parse(context.found.facts.cmdline)
    line = cmdline.compose(stock, flags, secrets.token_hex(6), context.found.facts.dracut)
    context.pace.doing("rebooting")
    record.change("arm the next boot", method.arm_script(line))
    context.stop.check()
    context.link.reboot(record.noting_reboot(method.reboot_script))
    record.change("disarm the boot entry", method.disarm_script())
    context.fallback.after_boot()
    context.stop.check()
    return cmdline.delivery_problem(line, flags, cmdline.parse(read_facts(context.host).cmdline))


def _contradiction(context: Context, slot: Slot) -> str | None:
    flags = context.matrix.configs[slot.config].flags(context.found.facts.arch)
    if flags is None:
        return None
    facts = (read_facts(context.host), context.found.facts)
    seen, stock = (Observed(f.arch, f.vulnerabilities, f.cpu_flags, f.smt_active) for f in facts)
    return "; ".join(contradictions(flags, seen, stock)[:3]) or None
