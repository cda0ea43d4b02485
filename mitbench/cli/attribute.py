from functools import partial
from pathlib import Path
from typing import Any

import click

from mitbench.cli import targets
from mitbench.cli.formats import chosen_format, format_option, show
from mitbench.cli.output import deliver, output_option, refuse_overwriting
from mitbench.cli.running import Request, Study, carry_out, request_options
from mitbench.errors import InputError


@click.command()
@targets.matrix_argument
@request_options
@format_option("html")
@output_option
def attribute(file: Path, format_: str | None, output: Path | None, **options: Any) -> None:
    """Find out which mitigation costs what.

    Takes a matrix's targets and workloads, and chooses the configs itself. Given the folder of
    such a run in place of MATRIX, it only shows the result again.

    \b
    Examples:
      mitbench attribute matrix.yaml --out results/why
      mitbench attribute results/why -o why.html
    """
    from mitbench.matrix.load import load_matrix
    from mitbench.studies.screening import choose_configs

    refuse_overwriting(output, [file])
    report = partial(_report, chosen_format(format_, output), output)
    if file.is_dir():
        report(file)
        return
    matrix, study = load_matrix(file, mode="flags"), Study("attribute", choose_configs)
    click.get_current_context().exit(carry_out(matrix, Request(**options), report, study))


def _report(format_: str, output: Path | None, folder: Path) -> None:
    from mitbench.report import attribution as report
    from mitbench.store.folder import read_info
    from mitbench.store.reader import read_run
    from mitbench.studies.attribute import attribute

    if "attribute" not in read_info(folder).study:
        raise InputError(f"{folder} is an ordinary run; name a matrix, or use `mitbench report`")
    result = attribute(read_run(folder))
    if format_ == "json":
        deliver(report.render_json(result), output)
    else:
        show(report.outline(result, page=format_ == "html"), format_, output)
