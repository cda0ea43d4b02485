# Measures, on the bundled guest, what the default mitigations and `nosmt` cost a loop of system
# calls and a small database. The flags really act, but the figures are the emulator's.
name: demo
targets:
  vm: {qemu: {cpus: 2}}
configs:
  off: mitigations=off
  auto: mitigations=auto
  nosmt: mitigations=auto nosmt
baseline: off
workloads:
  syscalls: {kind: stress-ng, stressor: null, seconds: 2}
  reads: {kind: pgbench, mode: read-only, scale: 1, clients: 2, seconds: 3}
boots: 3
samples: 2
warmup: 1
