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
INSERT INTO "boots" VALUES(1,'t',1,'nice+ionice','1','2026-12-29T22:09:37.740Z',NULL,1,0,NULL,'{"boot_id": "1fa31fd0-848c-42fc-a9c9-de65aafbe6ec", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu", "pti"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Mitigation: PTI"}, "knobs": ["nice", "ionice"]}');
INSERT INTO "boots" VALUES(2,'t',2,'nice+ionice+aslr-off+drop-caches','2','2026-12-29T22:09:38.232Z',NULL,1,0,NULL,'{"boot_id": "1fa31fd0-848c-42fc-a9c9-de65aafbe6ec", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu", "pti"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Mitigation: PTI"}, "knobs": ["nice", "ionice", "aslr-off", "drop-caches"]}');
INSERT INTO "boots" VALUES(3,'t',3,'nice+ionice+aslr-off+drop-caches','3','2026-12-29T22:09:39.051Z',NULL,1,0,NULL,'{"boot_id": "1fa31fd0-848c-42fc-a9c9-de65aafbe6ec", "hostname": "", "user": "nobody", "path": "/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin", "distribution": "debian", "virtualization": "none", "arch": "x86_64", "dracut": false, "kernel": "6.1.0", "cmdline": "BOOT_IMAGE=/boot/vmlinuz root=/dev/sda1 ro quiet", "cpu": "", "vendor": "intel", "microcode": "", "cpu_flags": ["fpu", "pti"], "cpus": 2, "online": "0-1", "memory_mb": 24102, "smt": "", "smt_active": true, "process_speculation": {"Speculation_Store_Bypass": "thread vulnerable", "SpeculationIndirectBranch": "conditional enabled"}, "vulnerabilities": {"meltdown": "Mitigation: PTI"}, "knobs": ["nice", "ionice", "aslr-off", "drop-caches"]}');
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
INSERT INTO "measurements" VALUES(1,'rate',10357.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(2,'rate',10306.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(3,'rate',10408.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(4,'rate',10102.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(5,'rate',10510.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(6,'rate',10510.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(7,'rate',10102.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(8,'rate',10408.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(9,'rate',10306.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(10,'rate',10357.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(11,'rate',10000.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(12,'rate',10357.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(13,'rate',10006.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(14,'rate',10008.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(15,'rate',10002.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(16,'rate',10010.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(17,'rate',10010.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(18,'rate',10002.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(19,'rate',10008.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(20,'rate',10006.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(21,'rate',10007.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(22,'rate',10000.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(23,'rate',10007.0,'ops/s','higher',0);
INSERT INTO "measurements" VALUES(24,'rate',10006.0,'ops/s','higher',0);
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
INSERT INTO "samples" VALUES(1,1,'w',1,0,0,0,'2026-12-29T22:09:37.768Z',0.00275,0,'',NULL,'raw/0001/000001-w');
INSERT INTO "samples" VALUES(2,1,'w',2,0,0,0,'2026-12-29T22:09:37.795Z',0.002499,0,'',NULL,'raw/0001/000002-w');
INSERT INTO "samples" VALUES(3,1,'w',3,0,0,0,'2026-12-29T22:09:37.825Z',0.00241,0,'',NULL,'raw/0001/000003-w');
INSERT INTO "samples" VALUES(4,1,'w',4,0,0,0,'2026-12-29T22:09:37.850Z',0.002473,0,'',NULL,'raw/0001/000004-w');
INSERT INTO "samples" VALUES(5,1,'w',5,0,0,0,'2026-12-29T22:09:37.877Z',0.002609,0,'',NULL,'raw/0001/000005-w');
INSERT INTO "samples" VALUES(6,1,'w',6,0,0,0,'2026-12-29T22:09:37.904Z',0.002407,0,'',NULL,'raw/0001/000006-w');
INSERT INTO "samples" VALUES(7,1,'w',7,0,0,0,'2026-12-29T22:09:37.932Z',0.002668,0,'',NULL,'raw/0001/000007-w');
INSERT INTO "samples" VALUES(8,1,'w',8,0,0,0,'2026-12-29T22:09:37.959Z',0.002502,0,'',NULL,'raw/0001/000008-w');
INSERT INTO "samples" VALUES(9,1,'w',9,0,0,0,'2026-12-29T22:09:37.990Z',0.002575,0,'',NULL,'raw/0001/000009-w');
INSERT INTO "samples" VALUES(10,1,'w',10,0,0,0,'2026-12-29T22:09:38.020Z',0.002432,0,'',NULL,'raw/0001/000010-w');
INSERT INTO "samples" VALUES(11,1,'w',11,0,0,0,'2026-12-29T22:09:38.049Z',0.002441,0,'',NULL,'raw/0001/000011-w');
INSERT INTO "samples" VALUES(12,1,'w',12,0,0,0,'2026-12-29T22:09:38.078Z',0.002526,0,'',NULL,'raw/0001/000012-w');
INSERT INTO "samples" VALUES(13,2,'w',1,0,0,0,'2026-12-29T22:09:38.278Z',0.002482,0,'',NULL,'raw/0002/000013-w');
INSERT INTO "samples" VALUES(14,2,'w',2,0,0,0,'2026-12-29T22:09:38.324Z',0.002675,0,'',NULL,'raw/0002/000014-w');
INSERT INTO "samples" VALUES(15,2,'w',3,0,0,0,'2026-12-29T22:09:38.375Z',0.00254,0,'',NULL,'raw/0002/000015-w');
INSERT INTO "samples" VALUES(16,2,'w',4,0,0,0,'2026-12-29T22:09:38.439Z',0.003817,0,'',NULL,'raw/0002/000016-w');
INSERT INTO "samples" VALUES(17,2,'w',5,0,0,0,'2026-12-29T22:09:38.496Z',0.002446,0,'',NULL,'raw/0002/000017-w');
INSERT INTO "samples" VALUES(18,2,'w',6,0,0,0,'2026-12-29T22:09:38.544Z',0.002536,0,'',NULL,'raw/0002/000018-w');
INSERT INTO "samples" VALUES(19,2,'w',7,0,0,0,'2026-12-29T22:09:38.624Z',0.002736,0,'',NULL,'raw/0002/000019-w');
INSERT INTO "samples" VALUES(20,2,'w',8,0,0,0,'2026-12-29T22:09:38.695Z',0.003131,0,'',NULL,'raw/0002/000020-w');
INSERT INTO "samples" VALUES(21,2,'w',9,0,0,0,'2026-12-29T22:09:38.749Z',0.003333,0,'',NULL,'raw/0002/000021-w');
INSERT INTO "samples" VALUES(22,2,'w',10,0,0,0,'2026-12-29T22:09:38.799Z',0.002766,0,'',NULL,'raw/0002/000022-w');
INSERT INTO "samples" VALUES(23,2,'w',11,0,0,0,'2026-12-29T22:09:38.854Z',0.002526,0,'',NULL,'raw/0002/000023-w');
INSERT INTO "samples" VALUES(24,2,'w',12,0,0,0,'2026-12-29T22:09:38.929Z',0.003069,0,'',NULL,'raw/0002/000024-w');
CREATE INDEX boots_by_turn ON boots (target, round, config);
CREATE INDEX samples_by_boot ON samples (boot);
CREATE INDEX measurements_by_sample ON measurements (sample);
COMMIT;
