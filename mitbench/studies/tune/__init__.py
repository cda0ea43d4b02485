"""Finds the knobs that quieten a workload. Pure: the trials are carried out elsewhere."""
