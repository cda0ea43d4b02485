"""Results go to stdout or a file; everything else goes to stderr."""

from contextlib import suppress
from pathlib import Path

import click

from mitbench.errors import InputError
from mitbench.text import printable

output_option = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file instead of stdout.",
)


def complain(text: str) -> None:
    # A terminal that has gone away must not keep a target from being restored.
    with suppress(OSError, ValueError):
        click.echo("\n".join(map(printable, text.split("\n"))), err=True)


def warn(text: str) -> None:
    complain(f"warning: {text}")


def refuse_overwriting(file: Path | None, inputs: list[Path]) -> None:
    for source in inputs if file and file.exists() else []:
        kept = [source / "run.json", source / "samples.db", source / "matrix.yaml", source]
        if file and any(path.exists() and file.samefile(path) for path in kept):
            raise InputError(f"{file} is one of the inputs; name another file with -o")


def deliver(text: str, file: Path | None, append: bool = False) -> None:
    if file is None or str(file) == "-":
        click.echo(text.encode(errors="replace"), nl=False)
        return
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab" if append else "wb") as stream:
            stream.write(text.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}; name another file") from None
