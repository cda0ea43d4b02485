"""`-v`, which every command takes, before its name or after it."""

import logging

import click

from mitbench.cli.output import complain

_FLAG = "mitbench.verbose"


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Events reach stderr as progress already.
        if not record.name.endswith(".events"):
            complain(self.format(record))


def is_verbose() -> bool:
    return _FLAG in click.get_current_context().meta


def add_option(command: click.Command) -> None:
    command.params.append(
        click.Option(
            ["-v", "--verbose"],
            is_flag=True,
            expose_value=False,
            callback=_turn_on,
            help="Log each connection and script to stderr.",
        )
    )
    for part in command.commands.values() if isinstance(command, click.Group) else ():
        add_option(part)


def _turn_on(ctx: click.Context, _: click.Parameter, wanted: bool) -> None:
    if not wanted or _FLAG in ctx.meta:
        return
    from mitbench.log import FORMAT

    logger = logging.getLogger("mitbench")
    ctx.meta[_FLAG], handler, level = True, _ToStderr(), logger.level
    handler.setFormatter(FORMAT)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    ctx.find_root().call_on_close(lambda: logger.removeHandler(handler))
    ctx.find_root().call_on_close(lambda: logger.setLevel(level))
