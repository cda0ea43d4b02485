"""Whether a system call empties the TLB, after Heidler (2021)."""
