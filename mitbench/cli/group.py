"""The commands as one click group, which turns errors into messages and exit codes."""

import signal
import sys
from typing import Any

import click

from mitbench import __version__
from mitbench.cli import (
    OVERVIEW,
    attribute,
    check,
    export,
    gate,
    history,
    import_,
    init,
    lab,
    predict,
    report,
    restore,
    run,
    schema,
    status,
    tune,
    verbose,
)
from mitbench.cli.output import complain, drop_stdout, say
from mitbench.errors import Exit, MitbenchError
from mitbench.text import about


class _Mitbench(click.Group):
    def get_help(self, ctx: click.Context) -> str:
        return OVERVIEW

    def main(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().main(*arguments, **options)
        except OSError as error:
            complain(f"error: {about(str(error.filename or ''), str(error.strerror or error))}")
            drop_stdout()
            sys.exit(Exit.BAD_INPUT)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args == ["help"]:
            say(OVERVIEW)
            ctx.exit()
        return super().resolve_command(ctx, [*args[1:], "--help"] if args[0] == "help" else args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MitbenchError as error:
            complain(f"error: {error}")
            ctx.exit(Exit.BAD_INPUT)
        except (KeyboardInterrupt, click.Abort):
            complain("interrupted")
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_Mitbench, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="mitbench %(version)s")
def mitbench() -> None:
    pass


for command in (
    init.init,
    check.check,
    run.run,
    report.report,
    attribute.attribute,
    predict.predict,
    tune.tune,
    gate.gate,
    history.history,
    export.export,
    import_.import_,
    restore.restore,
    status.status,
    lab.lab,
    schema.schema,
):
    mitbench.add_command(command)
verbose.add_option(mitbench)
