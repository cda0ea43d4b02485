"""One thin module per command. Heavy imports stay inside the command that needs them."""

import gc
import sys

OVERVIEW = """\
Usage: mitbench COMMAND [ARGS]...

  Measure what Linux's CPU-vulnerability mitigations cost on your own machines.

Start with:
  mitbench init               write matrix.yaml, then edit it
  mitbench check matrix.yaml  see the plan, and what the targets lack
  mitbench run matrix.yaml    reboot, measure, restore, report

Measure:
  init       Write a commented starter matrix.
  check      Validate a matrix, show its plan, and inspect the targets.
  run        Run a matrix, restore the targets, and print the report.
  restore    Undo whatever any run left on the targets.

Read results:
  report     Say what each config costs.
  export     Write the samples of run folders or CSV files as one CSV.
  import     Turn other tools' result files into a CSV to report on.

Go deeper:
  status     Show a machine's mitigations in plain words.
  attribute  Find out which mitigation costs what.
  predict    Forecast what a program would lose, with no reboot.
  tune       Find the settings that quieten a workload.

Every night:
  gate       Pass or fail a nightly job.
  history    Find the nights at which a series changed level.

Tools:
  lab        Build and use the bundled QEMU guest.
  schema     Write a JSON Schema of the matrix, for editors.

Options:
  -v, --verbose  Log each connection and script to stderr.
  --version      Show the version.
  -h, --help     Show this. After a command, its options and an example."""


def main() -> None:
    # Importing click takes three times as long as starting Python.
    if sys.argv[1:] in (["--help"], ["-h"]) and _wrote(OVERVIEW):
        return
    # Imports and analyses make millions of objects that live on, and need not be searched so often.
    gc.set_threshold(50_000)
    from mitbench.cli.group import mitbench

    mitbench(prog_name="mitbench")


def _wrote(text: str) -> bool:
    """If not, click meets the same error, and ends quietly."""
    try:
        print(text, flush=True)
    except OSError:
        return False
    return True
