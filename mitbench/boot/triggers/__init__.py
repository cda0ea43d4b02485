"""The ways to make GRUB take mitbench's entry, and to be sure that it stops doing so."""
