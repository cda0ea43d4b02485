"""A Host runs a shell script with a deadline: over SSH or on this machine."""
