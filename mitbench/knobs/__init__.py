"""Settings of a running kernel: read, set, put back."""
