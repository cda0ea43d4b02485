"""Booting a host once with a given command line, and waiting for it."""
