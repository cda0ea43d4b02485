"""Runs the workloads."""
