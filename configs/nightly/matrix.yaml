# Measures, every night, whether two servers have become slower, with and without mitigations.
targets:
  db1: &server {ssh: bench@db1.example, identity: keys/bench, known_hosts: keys/hosts}
  db2: {<<: *server, ssh: bench@db2.example}
configs:
  off: mitigations=off
  auto: mitigations=auto
workloads:
  syscalls: {kind: stress-ng, stressor: null, seconds: 10}
  reads: {kind: pgbench, mode: read-only, seconds: 30, threshold: 5, budget: 25}
boots: 5
