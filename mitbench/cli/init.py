from pathlib import Path

import click

from mitbench.cli.output import say
from mitbench.errors import InputError


@click.command()
@click.argument("file", default="matrix.yaml", type=click.Path(path_type=Path))
def init(file: Path) -> None:
    """Write a commented starter matrix.

    \b
    Example:
      mitbench init db1.yaml
    """
    from importlib.resources import files
    from shlex import quote

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x") as matrix:
            matrix.write((files("mitbench.matrix") / "starter.yaml").read_text())
    except FileExistsError:
        raise InputError(f"{file} exists and was left alone; name another file") from None
    say(f"Wrote {file}. Name your target in it, then: mitbench check {quote(str(file))}")
