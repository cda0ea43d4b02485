"""Asks Phoronix, in a folder that is gone afterwards, what the workloads' tests need."""

from collections.abc import Callable, Iterator, Mapping
from shlex import quote

from mitbench.hosts.facts import Facts
from mitbench.local_files import list_entries
from mitbench.runner.folders import archive_of, seconds_to_copy
from mitbench.runner.job import Job, run_job
from mitbench.runner.machine import Machine
from mitbench.runner.sites import user_for
from mitbench.runner.workload_jobs import secrets_of
from mitbench.text import count, listed
from mitbench.workloads import SampleFailed
from mitbench.workloads.phoronix import scripts
from mitbench.workloads.phoronix.catalogue import Catalogue, read_catalogue
from mitbench.workloads.phoronix.choice import Choice, Run, choose
from mitbench.workloads.phoronix.dependencies import Need
from mitbench.workloads.phoronix.workload import Phoronix

_SECONDS = 900


def names_in(group: Mapping[str, Phoronix], pinned: Mapping[str, list[Run]]) -> list[str]:
    """What to ask Phoronix about."""
    names = ([run.test for run in pinned.get(n, [])] or [one.test] for n, one in group.items())
    return list(dict.fromkeys(name for own in names for name in own))


def survey(
    machine: Machine,
    facts: Facts,
    group: Mapping[str, Phoronix],
    obstacle: Callable[[Need], str | None],
) -> Iterator[tuple[str, Choice]]:
    """The workloads of a `group` share a folder, and so all but their tests and options."""
    names = names_in(group, machine.pinned)
    machine.reporter.say("asking", f"asking Phoronix about {listed(names, 4)}")
    try:
        catalogue = _ask(machine, facts, next(iter(group.values())), names)
    except SampleFailed as failure:
        yield next(iter(group)), Choice(problems=[str(failure)])
        return
    for name, workload in group.items():
        yield name, choose(workload, catalogue, machine.pinned.get(name), obstacle)


def _ask(machine: Machine, facts: Facts, workload: Phoronix, names: list[str]) -> Catalogue:
    entries = list_entries([*workload.suite_files, *workload.own_profiles])
    user, place = user_for(workload, facts.user), workload.directory or facts.scratch
    lines = [
        f"MITBENCH_COPY=$(mktemp -d {quote(place)}/mitbench-check-XXXXXX) || exit",
        "export MITBENCH_COPY; trap exit HUP INT TERM PIPE",
        """trap 'rm -rf "$MITBENCH_COPY"' EXIT""",
        'tar -xpof - -C "$MITBENCH_COPY" <&3 || exit; chmod -R u+w "$MITBENCH_COPY"'
        * bool(entries),
        f'chown -Rh {quote(f"{user}:")} "$MITBENCH_COPY"' * bool(user),
    ]
    script = scripts.set_up(workload, '"$MITBENCH_COPY"', names)
    seconds = _SECONDS + seconds_to_copy(entries)
    job = Job(
        script,
        seconds,
        None,
        workload.env | machine.env,
        bool(user),
        user,
        secrets=secrets_of(workload),
    )
    feed = archive_of(entries, machine.stop) if entries else None
    ending = run_job(machine.host, job, before="\n".join(lines), feed=feed)
    if ending.timed_out:
        raise SampleFailed(f"Phoronix gave no answer in {count(round(seconds / 60), 'minute')}")
    return read_catalogue(ending.output)
