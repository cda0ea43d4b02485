"""A run on the machine that mitbench itself runs on, which takes a process in each boot."""
