"""The Phoronix Test Suite: running it, and reading its result files and its console text."""
