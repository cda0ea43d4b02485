# Measures what the default mitigations cost against none, in Bowen's (2019) 18 ways of running
# pgbench and his other Phoronix tests. releases.yaml has his releases and core counts.
#
# The on-disk presets need a disk of about nine times the RAM; `mitbench check` gives the figure.
name: bowen
targets:
  server: {ssh: admin@server.example}
configs:
  off: mitigations=off
  default: mitigations=auto
baseline: off
workloads:
  pgbench:
    kind: pgbench
    seconds: 60
    group: database
    vary:
      preset:
        - buffer-single-read-only
        - buffer-single-read-write
        - buffer-normal-read-only
        - buffer-normal-read-write
        - buffer-heavy-read-only
        - buffer-heavy-read-write
        - mostly-ram-single-read-only
        - mostly-ram-single-read-write
        - mostly-ram-normal-read-only
        - mostly-ram-normal-read-write
        - mostly-ram-heavy-read-only
        - mostly-ram-heavy-read-write
        - on-disk-single-read-only
        - on-disk-single-read-write
        - on-disk-normal-read-only
        - on-disk-normal-read-write
        - on-disk-heavy-read-only
        - on-disk-heavy-read-write
  sqlite: {kind: phoronix, test: pts/sqlite-2.0.1, group: database}

  dacapo:
    kind: phoronix
    test: pts/dacapobench-1.0.1
    group: java
    vary: {options.test: [Eclipse, H2, Jython, Tradebeans, Tradesoap]}
  java-scimark:
    kind: phoronix
    test: pts/java-scimark2-1.1.2
    group: java
    options: {compute-test: Composite}
  sunflow: {kind: phoronix, test: pts/sunflow-1.1.3, group: java}
  bork: {kind: phoronix, test: pts/bork-1.0.1, group: java}

  scimark:
    kind: phoronix
    test: pts/scimark2-1.3.2
    group: cpu
    options: {compute-test: Composite}
  lame: {kind: phoronix, test: pts/encode-mp3-1.7.4, group: cpu}
  x264: {kind: phoronix, test: pts/x264-2.5.0, group: cpu}
  c-ray: {kind: phoronix, test: pts/c-ray-1.2.0, group: cpu}
  7-zip: {kind: phoronix, test: pts/compress-7zip-1.7.1, group: cpu}
  gzip: {kind: phoronix, test: pts/compress-gzip-1.2.0, group: cpu}
  mafft: {kind: phoronix, test: pts/mafft-1.5.0, group: cpu}
  r: {kind: phoronix, test: pts/rbenchmark-1.0.3, group: cpu}

  # Needs an X session of its user after every boot. Remove it for a machine without a screen.
  sanctuary:
    kind: phoronix
    test: pts/unigine-sanctuary-1.6.4
    group: graphics
    options: {auto-resolution: 800 x 600, mode: Windowed}
    env: {DISPLAY: ":0"}
boots: 3
samples: {min: 3, max: 15, deviation: 3.5}
warmup: 0
