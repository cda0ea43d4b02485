"""Carries out a Plan, emits events and guarantees the restore."""
