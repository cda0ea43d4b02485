# Measures UnixBench, with one copy and with one per CPU, without and with the Meltdown patch
# (page-table isolation). LINPACK and Himeno are controls: they hardly enter the kernel, so they
# should not move. After a Qiita article of January 2018, which found the index 25% lower.
name: unixbench
targets:
  server: {ssh: admin@server.example}
configs:
  nopti: nopti
  pti: pti=on
workloads:
  unixbench: {kind: unixbench, path: /opt/byte-unixbench/UnixBench, group: system}
  linpack: {kind: linpack, size: 5000, group: control}
  himeno: {kind: himeno, size: M, path: /opt/himeno/himenobmtxpa, group: control}
boots: 5
samples: 1
warmup: 0
