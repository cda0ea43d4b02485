"""Samples in, frozen results out. Pure: caveats are values on a result."""
