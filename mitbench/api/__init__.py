"""What the commands and the Python interface do. Nothing here prints, exits or handles signals."""
