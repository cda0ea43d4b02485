"""How a machine comes back as it was, whatever becomes of the run."""
