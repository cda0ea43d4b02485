# Measures what page-table isolation adds to each system call and how much of the TLB it empties,
# with and without PCID, after Heidler (2021). She found 128 to 525 ns a call, and 19% more TLB
# misses with PCID against 67% without. A run of this is a calibration for `mitbench predict`.
name: kpti
targets:
  server: {ssh: admin@server.example}
factors:
  pti: {off: nopti, on: pti=on}
  pcid: {pcid: "", nopcid: nopcid}
baseline: {pti: off}
workloads:
  calls: {kind: syscalls, seconds: 15}
  tlb: {kind: tlb}
boots: 5
