"""Questions that take more than one analysis. Each reads results; none talks to a host."""
