targets:
  t:
    ssh: t
    idle_timeout: 0
configs:
  a: {}
workloads:
  w:
    kind: command
    run: echo >>count; n=$(wc -l <count); echo $((10000 + n * n * 7 % 11 * (1 + 50
      * $(cat /proc/sys/kernel/randomize_va_space))))
    metrics:
      rate:
        pattern: (.+)
        unit: ops/s
boots: 1
samples: 1
warmup: 0
seed: 1
