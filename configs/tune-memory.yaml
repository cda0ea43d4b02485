# Measures the noise of a memory-bound stand-in, for `mitbench tune`. A tuning does not carry over
# to other workloads, so use your own where you can.
name: tune-memory
targets:
  server: {ssh: admin@server.example}
configs:
  stock: {}
workloads:
  memory: {kind: stress-ng, stressor: stream, seconds: 5}
