"""One thin module per command. Heavy imports stay inside the command that needs them."""

import gc


def main() -> None:
    # Imports and analyses make millions of objects that live on, and need not be searched so often.
    gc.set_threshold(50_000)
    from mitbench.cli.group import mitbench

    mitbench(prog_name="mitbench")
