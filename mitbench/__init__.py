"""Measure what Linux's CPU-vulnerability mitigations cost on your own machines."""

__version__ = "0.1.0"
