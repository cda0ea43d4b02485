# Measures the noise of a CPU-bound stand-in, for `mitbench tune`. A tuning does not carry over
# to other workloads, so use your own where you can.
name: tune-cpu
targets:
  server: {ssh: admin@server.example}
configs:
  stock: {}
workloads:
  cpu: {kind: stress-ng, stressor: cpu, seconds: 5, options: {cpu-method: matrixprod}}
