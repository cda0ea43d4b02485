"""Reaches the machines and finds what stands in the way of a run."""
