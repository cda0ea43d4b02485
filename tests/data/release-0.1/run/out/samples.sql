BEGIN TRANSACTION;
CREATE TABLE boots (
    id INTEGER PRIMARY KEY,
    target TEXT NOT NULL,
    round INTEGER NOT NULL,
    config TEXT NOT NULL,
    label TEXT NOT NULL,
    started TEXT NOT NULL,
    reboot_seconds REAL,
    idle INTEGER NOT NULL,
    emulated INTEGER NOT NULL,
    problem TEXT,
    facts TEXT NOT NULL
);
INSERT INTO "boots" VALUES(1,'t',1,'off','1','2026-12-29T22:09:36.724Z',1.4318503699996654177e-01,1,0,NULL,'{"boot_id": "c8ea2345-f7b1-441b-9c8b-7b39b39db570", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet panic=10 mitigations=off mitbench.boot=1506a205c6b7", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Vulnerable"}, "knobs": []}');
INSERT INTO "boots" VALUES(2,'t',1,'auto','1','2026-12-29T22:09:36.978Z',1.07352444000298419268e-01,1,0,NULL,'{"boot_id": "6c28f902-4bb5-46d1-ad7a-7c996b6a5b64", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet panic=10 mitigations=auto mitbench.boot=cf4b0bf8a4b2", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu", "pti"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Mitigation: PTI"}, "knobs": []}');
INSERT INTO "boots" VALUES(3,'t',2,'off','2','2026-12-29T22:09:37.308Z',1.72154366000086156418e-01,1,0,NULL,'{"boot_id": "7a6e2066-668c-42fc-b4d3-a1430b69f5b7", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet panic=10 mitigations=off mitbench.boot=1c93e877212d", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Vulnerable"}, "knobs": []}');
CREATE TABLE histograms (
    sample INTEGER NOT NULL REFERENCES samples,
    name TEXT NOT NULL,
    counts TEXT NOT NULL  -- JSON: how often each value was seen
);
CREATE TABLE measurements (
    sample INTEGER NOT NULL REFERENCES samples,
    metric TEXT NOT NULL,
    value REAL NOT NULL,
    unit TEXT NOT NULL,
    better TEXT,
    aside INTEGER NOT NULL
);
INSERT INTO "measurements" VALUES(1,'n',1.0,'','higher',0);
INSERT INTO "measurements" VALUES(2,'n',2.0,'','higher',0);
INSERT INTO "measurements" VALUES(3,'n',3.0,'','higher',0);
INSERT INTO "measurements" VALUES(4,'n',4.0,'','higher',0);
INSERT INTO "measurements" VALUES(5,'n',5.0,'','higher',0);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    boot INTEGER NOT NULL REFERENCES boots,
    workload TEXT NOT NULL,
    number INTEGER NOT NULL,
    warmup INTEGER NOT NULL,
    retried INTEGER NOT NULL,
    counting INTEGER NOT NULL,  -- the pass for `counters`, which is not timed
    finished TEXT NOT NULL,
    seconds REAL NOT NULL,
    status INTEGER,
    tool_version TEXT NOT NULL,
    error TEXT,
    raw TEXT NOT NULL
);
INSERT INTO "samples" VALUES(1,1,'w',1,0,0,0,'2026-12-29T22:09:36.761Z',0.00183,0,'',NULL,'raw/0001/000001-w');
INSERT INTO "samples" VALUES(2,1,'w',2,0,0,0,'2026-12-29T22:09:36.806Z',0.003149,0,'',NULL,'raw/0001/000002-w');
INSERT INTO "samples" VALUES(3,2,'w',1,0,0,0,'2026-12-29T22:09:37.023Z',0.003608,0,'',NULL,'raw/0002/000003-w');
INSERT INTO "samples" VALUES(4,2,'w',2,0,0,0,'2026-12-29T22:09:37.050Z',0.001706,0,'',NULL,'raw/0002/000004-w');
INSERT INTO "samples" VALUES(5,3,'w',1,0,0,0,'2026-12-29T22:09:37.350Z',0.006652,0,'',NULL,'raw/0003/000005-w');
CREATE INDEX boots_by_turn ON boots (target, round, config);
CREATE INDEX samples_by_boot ON samples (boot);
CREATE INDEX measurements_by_sample ON measurements (sample);
COMMIT;
