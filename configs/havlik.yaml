# Measures what the Spectre and the Meltdown mitigations cost, apart and together, in the 13
# Phoronix tests of T. Havlík's thesis (ČZU Prague, 2020), on a physical machine.
#
# The profiles are pinned to versions whose menus have his options. Their sources are old, so a
# current compiler may refuse some. Without its version, a name means the newest profile, and
# `mitbench check` then lists that one's options. See docs/phoronix.md.
name: havlik
targets:
  server: {ssh: admin@server.example}
configs:
  off: mitigations=off
  spectre: {preset: spectre-only}
  meltdown: {preset: meltdown-only}
  auto: mitigations=auto
baseline: off
workloads:
  compilebench:
    kind: phoronix
    test: pts/compilebench-1.0.3
    group: io
    vary: {options.run-test: [Initial Create, Compile, Read Compiled Tree]}
  fio:
    kind: phoronix
    test: pts/fio-1.13.2
    group: io
    options:
      engine: Linux AIO
      buffered: "Yes"
      direct: "No"
      size: 4KB
      auto-disk-mount-points: Default Test Directory
    vary: {options.type: [Random Read, Random Write, Sequential Read, Sequential Write]}
  postmark: {kind: phoronix, test: pts/postmark-1.1.2, group: io}

  build-linux-kernel: {kind: phoronix, test: pts/build-linux-kernel-1.9.1, group: cpu}
  glibc-bench:
    kind: phoronix
    test: pts/glibc-bench-1.6.0
    group: cpu
    vary: {options.benchmark: [ffs, ffsll, sqrt, pthread_once]}
  hackbench:
    kind: phoronix
    test: pts/hackbench-1.0.0
    group: cpu
    vary: {options.count: [4, 8, 16], options.type: [Thread, Process]}
  openssl: {kind: phoronix, test: pts/openssl-1.11.0, group: cpu}
  ttsiod-renderer: {kind: phoronix, test: pts/ttsiod-renderer-1.7.0, group: cpu}

  apache: {kind: phoronix, test: pts/apache-1.7.2, group: system}
  nginx: {kind: phoronix, test: pts/nginx-1.2.2, group: system}
  pgbench:
    kind: phoronix
    test: pts/pgbench-1.9.1
    group: system
    options: {scaling-factor: Buffer Test}
    vary:
      options.run-test: [Single Thread, Normal Load, Heavy Contention]
      options.run-mode: [Read Only, Read Write]
  redis:
    kind: phoronix
    test: pts/redis-1.2.0
    group: system
    vary: {options.test: [LPOP, SADD, GET]}
  stress-ng:
    kind: phoronix
    test: pts/stress-ng-1.3.1
    group: system
    vary: {options.test: [Crypto, CPU Stress, Socket Activity, Context Switching]}
boots: 3
samples: {min: 3, max: 15, deviation: 3.5}
warmup: 0
