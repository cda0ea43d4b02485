from functools import partial
from pathlib import Path
from typing import Any

import click

from mitbench.cli.formats import Outlet, outlet_options
from mitbench.cli.options import matrix_argument
from mitbench.cli.output import refuse_overwriting
from mitbench.cli.request import Request, request_options
from mitbench.errors import InputError


@click.command()
@matrix_argument
@request_options
@outlet_options()
def attribute(file: Path, outlet: Outlet, **options: Any) -> None:
    """Find out which mitigation costs what.

    Takes a matrix's targets and workloads, and chooses the configs itself. Given the folder of
    such a run in place of MATRIX, it only shows the result again.

    \b
    Examples:
      mitbench attribute matrix.yaml --out results/why
      mitbench attribute results/why -o why.html
    """
    from mitbench.cli.planning import Study
    from mitbench.cli.running import carry_out
    from mitbench.matrix.load import load_matrix
    from mitbench.studies.screening import choose_configs

    refuse_overwriting(outlet.file, [file])
    report = partial(_report, outlet)
    if file.is_dir():
        report(file)
        return
    matrix, study = load_matrix(file, mode="flags"), Study("attribute", choose_configs)
    click.get_current_context().exit(carry_out(matrix, Request(**options), report, study))


def _report(outlet: Outlet, folder: Path) -> None:
    from mitbench.report import attribution as report
    from mitbench.store.folder import read_info
    from mitbench.store.reader import read_run
    from mitbench.studies.attribute import attribute

    if "attribute" not in read_info(folder).study:
        raise InputError(f"{folder} is an ordinary run; name a matrix, or use `mitbench report`")
    result = attribute(read_run(folder))
    outlet.show(
        lambda: report.outline(result, page=outlet.is_page), json=lambda: report.render_json(result)
    )
