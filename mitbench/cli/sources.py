"""What the commands that read samples share: naming sources, and filtering them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.options import together
from mitbench.cli.output import complain, refuse_overwriting

if TYPE_CHECKING:
    from mitbench.samples import Samples
    from mitbench.stats.nights import Night


_NAMES = ("target", "workload", "metric", "config")
night_options = together(
    *(
        click.option(
            f"--{name}", metavar="NAME", multiple=True, help=f"Only this {name}, or a pattern."
        )
        for name in _NAMES
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark of CSV files that leave it in doubt.",
    ),
)
source_options = together(
    click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=click.Path(path_type=Path)),
    night_options,
    click.option(
        "--where",
        metavar="FACT=VALUE",
        multiple=True,
        help="Only samples with this fact, such as microcode=0xf4. Also FACT!=VALUE.",
    ),
    click.option("--since", metavar="DATE", help="Only samples from this day or time on (UTC)."),
    click.option("--until", metavar="DATE", help="Only samples up to this day or time."),
)
_DECIMALS = {"point": ".", "comma": ","}

better_option = click.option(
    "--better", type=click.Choice(["higher", "lower"]), help="For series whose `better` is missing."
)


def load_night(
    source: str, chosen: dict[str, Any], is_judged: bool = False, baseline: str | None = None
) -> Night:
    """`chosen` has the values of night_options. Only a night that is judged must match them."""
    from mitbench.stats.nights import condense
    from mitbench.store.filters import Filters, select, select_names
    from mitbench.store.sources import read_source

    samples = read_source(Path(source), _DECIMALS.get(chosen["decimal"]), with_gaps=is_judged)
    names = {name: chosen[name] for name in _NAMES}
    samples = select(samples, Filters(names)) if is_judged else select_names(samples, names)
    return condense(source, samples, baseline)


def load_samples(chosen: dict[str, Any], output: Path | None) -> Samples:
    """`chosen` has the values of source_options."""
    from mitbench.store.filters import Filters, select
    from mitbench.store.folder import newest_run
    from mitbench.store.sources import read_sources

    paths = list(chosen["sources"])
    if not paths:
        paths = [newest_run()]
        complain(f"Reading {paths[0]}")
    refuse_overwriting(output, paths)
    samples = read_sources(paths, _DECIMALS.get(chosen["decimal"]))
    names = {name: chosen[name] for name in _NAMES}
    return select(samples, Filters(names, chosen["where"], chosen["since"], chosen["until"]))
