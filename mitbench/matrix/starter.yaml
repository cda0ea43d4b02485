# What do the CPU-vulnerability mitigations cost?
#   mitbench check FILE    shows the plan and what the targets lack; changes nothing
#   mitbench run FILE      reboots, measures, restores, reports

targets:
  # The bundled QEMU guest: safe to try, but its figures are the emulator's.
  vm: {qemu: {cpus: 2}}

  # Your own machine, in place of the line above. It needs root or sudo.
  # server:
  #   ssh: admin@server.example:22      # or an alias from ~/.ssh/config
  #   identity: keys/bench              # optional; paths are relative to this file
  #   allow_reboot: true                # without it, mitbench asks first
  #   before: ./drain                   # once, before anything else; as root
  #   each_boot: systemctl stop myapp   # after every boot
  #   after: ./undrain                  # once it is back on its stock boot

# A config's flags replace the host's own mitigation flags. Its other flags stay.
configs:
  off: mitigations=off
  auto: mitigations=auto
  nosmt: mitigations=auto nosmt
  # stock: {}                           # the host's own flags, untouched
baseline: off

# `cpus` keeps every CPU busy. Without that, turning SMT off would seem to cost nothing.
workloads:
  syscalls: {kind: stress-ng, stressor: null, workers: cpus, seconds: 5}
  reads: {kind: pgbench, mode: read-only, scale: 10, clients: cpus, seconds: 10}
  # build: {kind: command, run: make -C /srv/app -B}     # its wall time
  # mine:
  #   kind: command
  #   run: ./bench
  #   metrics:
  #     rate: {after: 'ops/s:', unit: ops/s, better: higher}    # the number after that text
  # gobench: {kind: command, run: cd /srv/app && go test -bench ., format: auto}

boots: auto   # until each verdict is known, 3 to 12 per config; or give a number
samples: 2    # per workload and boot. More boots narrow the intervals; more samples hardly do.
warmup: 1     # runs that are not counted, before each boot's samples
