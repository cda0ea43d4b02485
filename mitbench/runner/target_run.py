"""Runs the plan on one target. However that ends, the target is restored."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from mitbench.errors import MitbenchError, TargetError, Unreachable
from mitbench.hosts.facts import is_this_machine
from mitbench.kernel.effect import alike
from mitbench.kernel.status import has_pti
from mitbench.matrix.plan import Slot
from mitbench.runner.bench import Bench
from mitbench.runner.booting import record_boot_undo
from mitbench.runner.context import Context
from mitbench.runner.hooks import record_after_hook, run_hook
from mitbench.runner.job import sweep_script
from mitbench.runner.record import UNKNOWN_OWNER, Owner
from mitbench.runner.restore import NotRestored, differences, restore
from mitbench.runner.rounds import Rounds
from mitbench.runner.sites import assign_sites
from mitbench.runner.turn import Turn
from mitbench.stop import Interrupted
from mitbench.store.writer import Boot
from mitbench.workloads import Site


@dataclass
class Outcome:
    complete: bool = False
    """Every planned sample was taken, and none failed."""
    reached_end: bool = False
    error: MitbenchError | None = None
    not_restored: NotRestored | None = None


def run_target(context: Context, rounds: Rounds) -> Outcome:
    outcome = Outcome()
    found, run = context.found, context.run
    run.info.stock.setdefault(found.name, asdict(found.facts))
    stock = run.info.stock[found.name]
    sites = assign_sites(context.matrix, Site(stock["cpus"], stock["memory_mb"]), context.tag)
    benches = [Bench(context, name, site) for name, site in sites.items()]
    owner = Owner.here(run.info.id, run.path)

    def is_done(number: int) -> bool:
        return not any(_lacks_samples(benches, slot) for slot in context.plan.round(number))

    try:
        run.save_info()
        numbers = rounds.unfinished(context.pace, is_done)
        if first := next(numbers, None):
            try:
                _set_up_through_faults(context, benches, owner)
                _walk(context, benches, chain([first], numbers))
            finally:
                _restore(context, owner, outcome)
        outcome.reached_end = True
    except MitbenchError as error:
        outcome.error = error
    except Interrupted:
        pass
    outcome.complete = outcome.reached_end and not any(
        None in bench.taken(slot) or bench.lacks_samples(slot)
        for number in range(1, rounds.handed_out + 1)
        for slot in context.plan.round(number)
        for bench in benches
    )
    return outcome


def _lacks_samples(benches: list[Bench], slot: Slot) -> bool:
    return any(bench.lacks_samples(slot) for bench in benches)


def _set_up_through_faults(context: Context, benches: list[Bench], owner: Owner) -> None:
    """Half a set-up cannot be trusted, so after a lost link it is undone and begun again."""
    for tries_left in (2, 1, 0):
        try:
            context.record.claim(owner)
            _set_up(context, benches)
            return
        except Unreachable as error:
            if not tries_left:
                raise
            context.pace.warn(f"{error}; starting over")
            context.link.recover()
            if context.record.owner() == owner:
                restore(context.record, context.link)


def _set_up(context: Context, benches: list[Bench]) -> None:
    found = context.found
    drains = found.target.after and found.host.has_root and not is_this_machine(found.facts.boot_id)
    if found.method or drains:
        context.fallback.install()
    record_after_hook(context)
    run_hook(context, "before", {})
    # The first of the workloads that share a folder sets it up for all of them.
    firsts: dict[str, Bench] = {}
    for bench in benches:
        if firsts.setdefault(bench.site.folder, bench) is bench:
            bench.make_folders()
    # Recorded after the folders, so undone before them.
    context.record.change("start processes", name="kill", undo=sweep_script(f"{context.tag}."))
    for bench in firsts.values():
        bench.prepare()
    for bench in benches:
        bench.unprepared = firsts[bench.site.folder].unprepared
    if all(bench.unprepared for bench in benches):
        raise TargetError("no workload could be prepared, so there is nothing to measure")
    if context.found.method:
        record_boot_undo(context, context.found.method)


def _walk(context: Context, benches: list[Bench], numbers: Iterable[int]) -> None:
    good: dict[str, Boot] = {}
    failed = set()
    for position, number in enumerate(numbers):
        for slot in context.plan.round(number):
            # A config that has never booted well would only cost more reboots.
            if slot.config in failed or not _lacks_samples(benches, slot):
                continue
            context.stop.check()
            context.pace.begin(slot)
            boot = Turn(context, benches, slot).take()
            if not boot.problem:
                good[slot.config] = boot
            elif slot.config in good:
                context.pace.warn(f"nothing measured in this boot: {boot.problem}")
            else:
                failed.add(slot.config)
                context.pace.warn(f"the config has failed, and is left out: {boot.problem}")
            context.pace.end()
        if position == 0:
            for text in alike({name: _state(boot.facts) for name, boot in good.items()}):
                context.pace.warn(text)


def _state(facts: dict[str, Any]) -> tuple[str, object]:
    return facts["cmdline"], (facts["vulnerabilities"], facts["cpus"], has_pti(facts["cpu_flags"]))


def _restore(context: Context, owner: Owner, outcome: Outcome) -> None:
    found, pace = context.found, context.pace
    if found.target.qemu:
        return  # The guest and its disk are thrown away.
    # Another run may have claimed the target since the checks. Its record is not ours to replay.
    with suppress(TargetError):
        if context.record.owner() not in (None, owner, UNKNOWN_OWNER):
            return
    pace.end()
    pace.doing("restoring")
    try:
        after = restore(context.record, context.link)
    except NotRestored as error:
        outcome.not_restored = error
        return
    for difference in (changes := differences(found.facts, after)):
        pace.warn(difference)
    if found.method and not changes:
        pace.say("restored: it runs its stock command line, and its boot files are as they were")
