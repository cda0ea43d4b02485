# Measures, every night, whether the newest kernel of two servers is slower than the one before,
# with and without mitigations.
targets:
  db1: &server {ssh: bench@db1.example, identity: keys/bench, known_hosts: keys/hosts}
  db2: {<<: *server, ssh: bench@db2.example}
factors:
  kernel:
    previous: {kernel: previous}
    newest: {kernel: newest}
  flags:
    off: mitigations=off
    auto: mitigations=auto
baseline: {kernel: previous}
workloads:
  syscalls: {kind: stress-ng, stressor: null, seconds: 10}
  reads: {kind: pgbench, mode: read-only, seconds: 30, threshold: 5}
