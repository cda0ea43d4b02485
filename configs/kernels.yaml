# Measures UnixBench, with one copy and with one per CPU, on two kernels: before and after a patch.
# LINPACK and Himeno are controls: they hardly enter the kernel, so they should not move. After a
# Qiita article of January 2018, which found the index 25% lower with the Meltdown patch.
#
# Both kernels must be installed; `mitbench check` lists those that are.
name: kernels
targets:
  server: {ssh: admin@server.example}
factors:
  kernel:
    before: {kernel: "6.1"}
    after: {kernel: "6.12"}
  # Without this factor, the patch cannot be told from the kernels' other differences.
  pti: {off: nopti, on: pti=on}
baseline: {kernel: before}
workloads:
  unixbench: {kind: unixbench, path: /opt/byte-unixbench/UnixBench, group: system}
  linpack: {kind: linpack, size: 5000, group: control}
  himeno: {kind: himeno, size: M, path: /opt/himeno/himenobmtxpa, group: control}
boots: 5
samples: 1
warmup: 0
