from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli.measuring import at_the_terminal
from mitbench.cli.options import EXISTING_FILE, login_options
from mitbench.cli.output import deliver
from mitbench.errors import InputError

if TYPE_CHECKING:
    from mitbench.api.hosts import HostName


@click.command()
@click.argument("host", required=False)
@click.option(
    "--from", "dump", type=EXISTING_FILE, help="Read saved output of lscpu or grep instead."
)
@login_options
@click.option("--format", "format_", type=click.Choice(["text", "json"]), default="text")
def status(
    host: str | None,
    dump: Path | None,
    identity: Path | None,
    known_hosts: Path | None,
    targets: tuple[str, ...],
    format_: str,
) -> None:
    """Show a machine's mitigations in plain words.

    HOST is user@host, user@host:port, an alias from ~/.ssh/config, or a matrix; without it, this
    machine. Needs no root, and changes nothing.

    \b
    Examples:
      mitbench status admin@db1.example
      mitbench status matrix.yaml --target db1
    """
    from mitbench.api.hosts import HostName
    from mitbench.report import status as report

    name = HostName(host, identity, known_hosts, targets)
    if host and dump:
        raise InputError("give either HOST or --from")
    # No host name has a slash in it.
    dump = Path(host) if host and "/" in host and "://" not in host and not name.is_matrix else dump
    about, files = _saved(dump) if dump else _live(name)
    deliver((report.render_json if format_ == "json" else report.render_text)(about, files), None)


def _saved(dump: Path) -> tuple[dict[str, str], dict[str, str]]:
    from mitbench.files import read_text
    from mitbench.kernel.status import read_dump

    files = read_dump(read_text(dump, 1 << 20))
    if not files:
        raise InputError(
            f"{dump} holds no mitigation status. Save the output of `lscpu`, or of "
            "`grep . /sys/devices/system/cpu/vulnerabilities/*`"
        )
    return {}, files


def _live(name: "HostName") -> tuple[dict[str, str], dict[str, str]]:
    from mitbench.api.hosts import open_host
    from mitbench.hosts.facts import read_facts
    from mitbench.kernel.cmdline import parse

    with at_the_terminal() as (controls, _), open_host(name, controls) as host:
        facts = read_facts(host)
    flags = " ".join(map(str, parse(facts.cmdline).mitigation_flags))
    about = {"host": facts.hostname, "cpu": facts.cpu, "microcode": facts.microcode}
    about |= {"kernel": facts.kernel, "smt": facts.smt, "flags": flags or "none"}
    return about, facts.vulnerabilities
