targets:
  t:
    ssh: t
    idle_timeout: 0
    before: touch /var/lib/drained
    after: rm /var/lib/drained
    allow_reboot: true
configs:
  'off':
    cmdline: mitigations=off
    sysctl:
      vm.swappiness: 1
  auto: mitigations=auto
workloads:
  w:
    kind: command
    run: echo >>count; wc -l <count
    metrics:
      n:
        pattern: (\d+)
        better: higher
boots: 3
samples: 2
warmup: 0
seed: 5
