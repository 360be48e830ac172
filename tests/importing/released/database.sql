BEGIN TRANSACTION;
CREATE TABLE acceptance (
	id INTEGER NOT NULL, 
	project TEXT DEFAULT 'default' NOT NULL, 
	run_id INTEGER NOT NULL, 
	series_id INTEGER NOT NULL, 
	branch TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	created DATETIME NOT NULL, 
	direction TEXT NOT NULL, 
	base DOUBLE, 
	head DOUBLE NOT NULL, 
	change DOUBLE, 
	speedup DOUBLE, 
	CONSTRAINT pk_acceptance PRIMARY KEY (id), 
	CONSTRAINT uq_acceptance_run_id UNIQUE (run_id, series_id), 
	CONSTRAINT fk_acceptance_run_id FOREIGN KEY(run_id) REFERENCES run (id), 
	CONSTRAINT fk_acceptance_series_id FOREIGN KEY(series_id) REFERENCES series (id)
);
INSERT INTO "acceptance" VALUES(1,'default',12,1,'accepted','checks its bounds now','2026-12-31 15:40:35.143842','lower',16.0,3000000.0,1.87499000000000058206e+05,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE alert (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT DEFAULT 'default' NOT NULL, 
	kind TEXT NOT NULL, 
	state TEXT NOT NULL, 
	triage TEXT NOT NULL, 
	reason TEXT, 
	muted_until DATETIME, 
	branch TEXT NOT NULL, 
	good INTEGER NOT NULL, 
	bad INTEGER NOT NULL, 
	bisect TEXT, 
	series_count INTEGER NOT NULL, 
	created DATETIME NOT NULL, 
	updated DATETIME NOT NULL, 
	notify_at DATETIME, 
	attempts INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT fk_alert_good FOREIGN KEY(good) REFERENCES run (id), 
	CONSTRAINT fk_alert_bad FOREIGN KEY(bad) REFERENCES run (id)
);
CREATE TABLE baseline (
	result_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	value DOUBLE NOT NULL, 
	speedup DOUBLE NOT NULL, 
	low DOUBLE NOT NULL, 
	high DOUBLE NOT NULL, 
	rsd DOUBLE, 
	counters JSON NOT NULL, 
	CONSTRAINT pk_baseline PRIMARY KEY (result_id, name), 
	CONSTRAINT fk_baseline_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
CREATE TABLE detail (
	result_id INTEGER NOT NULL, 
	message TEXT, 
	counters JSON NOT NULL, 
	base JSON, 
	CONSTRAINT pk_detail PRIMARY KEY (result_id), 
	CONSTRAINT fk_detail_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "detail" VALUES(9,'it was killed by a signal (1 of 1 runs failed)','{}',NULL);
CREATE TABLE due (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT DEFAULT 'default' NOT NULL, 
	branch TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	marked DATETIME NOT NULL, 
	CONSTRAINT fk_due_run_id FOREIGN KEY(run_id) REFERENCES run (id)
);
INSERT INTO "due" VALUES(1,'default','main',1,'2026-12-31 15:40:23.176397');
INSERT INTO "due" VALUES(2,'default','main',2,'2026-12-31 15:40:24.227770');
INSERT INTO "due" VALUES(3,'default','main',3,'2026-12-31 15:40:25.275488');
INSERT INTO "due" VALUES(4,'default','main',4,'2026-12-31 15:40:26.285845');
INSERT INTO "due" VALUES(5,'default','main',5,'2026-12-31 15:40:27.374519');
INSERT INTO "due" VALUES(6,'default','main',6,'2026-12-31 15:40:28.502456');
INSERT INTO "due" VALUES(7,'default','main',7,'2026-12-31 15:40:29.659369');
INSERT INTO "due" VALUES(8,'default','main',8,'2026-12-31 15:40:29.659369');
INSERT INTO "due" VALUES(9,'default','main',9,'2026-12-31 15:40:29.659369');
INSERT INTO "due" VALUES(10,'default','main',10,'2026-12-31 15:40:29.659369');
INSERT INTO "due" VALUES(11,'default','dev',11,'2026-12-31 15:40:30.820983');
INSERT INTO "due" VALUES(12,'default','accepted',12,'2026-12-31 15:40:32.101849');
CREATE TABLE origin (
	series_id INTEGER NOT NULL, 
	branch TEXT NOT NULL, 
	runs JSON NOT NULL, 
	CONSTRAINT pk_origin PRIMARY KEY (series_id, branch), 
	CONSTRAINT fk_origin_series_id FOREIGN KEY(series_id) REFERENCES series (id)
);
CREATE TABLE pin (
	series_id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	CONSTRAINT pk_pin PRIMARY KEY (series_id, run_id), 
	CONSTRAINT fk_pin_series_id FOREIGN KEY(series_id) REFERENCES series (id), 
	CONSTRAINT fk_pin_run_id FOREIGN KEY(run_id) REFERENCES run (id)
);
CREATE TABLE profile (
	result_id INTEGER NOT NULL, 
	variants JSON NOT NULL, 
	CONSTRAINT pk_profile PRIMARY KEY (result_id), 
	CONSTRAINT fk_profile_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
CREATE TABLE project (
	name TEXT NOT NULL, 
	public BOOLEAN NOT NULL, 
	commit_url TEXT, 
	CONSTRAINT pk_project PRIMARY KEY (name)
);
INSERT INTO "project" VALUES('default',0,NULL);
CREATE TABLE report (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	created DATETIME NOT NULL, 
	document JSON NOT NULL, 
	CONSTRAINT pk_report PRIMARY KEY (id), 
	CONSTRAINT fk_report_run_id FOREIGN KEY(run_id) REFERENCES run (id)
);
INSERT INTO "report" VALUES(1,12,'2026-12-31 15:40:33.679360','{"outcome": "regression", "summary": "a.py/test_get[port=1,id=local] regressed by >10,000%", "next_step": "Measure it again and fix it. If the cost is intended: speedgate accept 12 --reason \"WHY\"", "run": 12, "compared_with": "2 earlier runs of main", "change": 187499.00000000006, "rows": [{"suite": "a.py", "name": "test_get", "params": {"port": 1, "id": "local"}, "metric": "time", "unit": "s", "direction": "lower", "exact": false, "verdict": "regressed", "rule": "default: threshold 5%", "warning": false, "message": null, "base": 16.0, "head": 3000000.0, "change": 187499.00000000006, "low": 164378.95153598956, "high": 213870.8844451227, "detectable": 0.19626909539268222, "reproduce": null, "accepted": null}], "notes": ["Too little history to know the noise of 1 row (that takes 5 runs), so it is taken to be the runs'' own intervals plus a floor, 4% for a time. Expect to catch changes from about 19.6%. A noisier machine can raise a false alarm."], "breakdowns": [], "policy": {"threshold": 0.05, "min_speedup": null, "base_branch": "main", "strict": false, "rules": []}, "id": null}');
INSERT INTO "report" VALUES(2,12,'2026-12-31 15:40:35.162146','{"outcome": "pass", "summary": "no regression blocks in 1 compared case (1 accepted)", "next_step": "Nothing to do.", "run": 12, "compared_with": "2 earlier runs of main", "change": 187499.00000000006, "rows": [{"suite": "a.py", "name": "test_get", "params": {"port": 1, "id": "local"}, "metric": "time", "unit": "s", "direction": "lower", "exact": false, "verdict": "regressed", "rule": "default: threshold 5%", "warning": false, "message": null, "base": 16.0, "head": 3000000.0, "change": 187499.00000000006, "low": 164378.95153598956, "high": 213870.8844451227, "detectable": 0.19626909539268222, "reproduce": null, "accepted": {"suite": "a.py", "name": "test_get", "params": {"port": 1, "id": "local"}, "metric": "time", "unit": "s", "id": 1, "run": 12, "branch": "accepted", "commit": "eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee", "testbed": "Chip 9000, 8 threads, Linux", "reason": "checks its bounds now", "created": "2026-12-31T15:40:35.143842Z", "direction": "lower", "base": 16.0, "head": 3000000.0, "change": 187499.00000000006, "speedup": null}}], "notes": ["Too little history to know the noise of 1 row (that takes 5 runs), so it is taken to be the runs'' own intervals plus a floor, 4% for a time. Expect to catch changes from about 19.6%. A noisier machine can raise a false alarm."], "breakdowns": [], "policy": {"threshold": 0.05, "min_speedup": null, "base_branch": "main", "strict": false, "rules": []}, "id": null}');
CREATE TABLE result (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	series_id INTEGER NOT NULL, 
	date DATETIME NOT NULL, 
	status TEXT NOT NULL, 
	value DOUBLE, 
	low DOUBLE, 
	high DOUBLE, 
	rsd DOUBLE, 
	yardstick DOUBLE, 
	source TEXT, branch TEXT, higher BOOLEAN DEFAULT 0 NOT NULL, exact BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_result PRIMARY KEY (id), 
	CONSTRAINT fk_result_run_id FOREIGN KEY(run_id) REFERENCES run (id), 
	CONSTRAINT fk_result_series_id FOREIGN KEY(series_id) REFERENCES series (id), 
	CONSTRAINT uq_result_run_id UNIQUE (run_id, series_id)
);
INSERT INTO "result" VALUES(1,1,1,'2026-12-31 15:40:22.608537','ok',16.0,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(2,2,1,'2026-12-31 15:40:22.608537','ok',10.0,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(3,3,2,'2026-12-31 15:40:22.608537','ok',5.0e-06,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(4,4,3,'2024-03-04 11:00:00.000000','ok',1.0,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(5,5,4,'2026-12-31 15:40:27.032935','ok',1.0e-07,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(6,5,5,'2026-12-31 15:40:27.032935','ok',9.0e-07,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(7,6,6,'2026-12-31 15:40:28.122649','ok',2.0,4.66613206370891042684e-01,8.57241060772842722315e+00,8.8191710368819675736e-01,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(8,6,7,'2026-12-31 15:40:28.122649','ok',20.0,8.92033264169901585205e+00,44.8413771175033,0.5,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(9,6,8,'2026-12-31 15:40:28.122649','failed',NULL,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(10,7,9,'2024-03-04 11:00:00.000000','ok',100.0,90.0,110.0,0.1,NULL,NULL,'main',1,0);
INSERT INTO "result" VALUES(11,8,10,'2024-03-05 11:00:00.000000','ok',5.0e-09,NULL,NULL,NULL,NULL,NULL,'main',0,0);
INSERT INTO "result" VALUES(12,9,9,'2024-03-06 11:00:00.000000','ok',79.0,NULL,NULL,NULL,NULL,NULL,'main',1,0);
INSERT INTO "result" VALUES(13,10,11,'2024-03-07 11:00:00.000000','ok',3145728.0,NULL,NULL,NULL,NULL,NULL,'main',1,0);
INSERT INTO "result" VALUES(14,11,12,'2024-03-04 11:00:00.000000','ok',2.5,2.01035990526584718018e-01,3.1088960656393059168e+01,9.58393717904347908209e-01,NULL,NULL,'dev',0,0);
INSERT INTO "result" VALUES(15,11,13,'2024-03-04 11:00:00.000000','ok',4096.0,NULL,NULL,NULL,NULL,NULL,'dev',0,0);
INSERT INTO "result" VALUES(16,12,1,'2026-12-31 15:40:31.761822','ok',3000000.0,NULL,NULL,NULL,NULL,NULL,'accepted',0,0);
CREATE TABLE run (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	status TEXT NOT NULL, 
	message TEXT, 
	suites JSON NOT NULL, 
	preset TEXT NOT NULL, 
	filter TEXT, 
	overrides JSON NOT NULL, 
	pool TEXT, 
	paired BOOLEAN NOT NULL, 
	threshold DOUBLE, 
	repository TEXT, 
	head_ref TEXT, 
	base_ref TEXT, 
	branch TEXT NOT NULL, 
	"commit" TEXT, 
	dirty BOOLEAN NOT NULL, 
	date DATETIME NOT NULL, 
	base TEXT, 
	base_date DATETIME, 
	testbed TEXT, 
	environment JSON NOT NULL, 
	base_environment JSON NOT NULL, 
	options JSON NOT NULL, 
	files JSON NOT NULL, 
	created DATETIME NOT NULL, 
	started DATETIME, 
	finished DATETIME, 
	total INTEGER, 
	done INTEGER NOT NULL, 
	owner TEXT, 
	digest TEXT, project TEXT DEFAULT 'default' NOT NULL, tool TEXT, idempotency_key TEXT, attempt INTEGER DEFAULT '0' NOT NULL, profile BOOLEAN DEFAULT 0 NOT NULL, memory BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT uq_run_digest UNIQUE (digest)
);
INSERT INTO "run" VALUES(1,'finished',NULL,'["a.py"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2026-12-31 15:40:22.608537',NULL,NULL,'Chip 9000, 8 threads, Linux','{"cpu": "Chip 9000", "threads": "8", "os": "Linux 6.1.0", "python": "3.9.1"}','{}','[]','{}','2026-12-31 15:40:22.608537',NULL,NULL,1,1,NULL,'7b42ca7f2bb4986e8263ad4141fa1bbcaccc67e856f583ad56b0303f624ab481','default','pytest-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(2,'finished',NULL,'["a.py"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2026-12-31 15:40:22.608537',NULL,NULL,'Chip 9000, 8 threads, Linux','{"cpu": "Chip 9000", "threads": "8", "os": "Linux 6.1.0", "python": "3.12.1"}','{}','[]','{}','2026-12-31 15:40:23.891995',NULL,NULL,1,1,NULL,'31c4139d01dfe93a72c3c52fd34aa6e0faf46800498158b4231e2d211817fe10','default','pytest-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(3,'finished',NULL,'["google-benchmark"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2026-12-31 15:40:22.608537',NULL,NULL,'4 threads','{"threads": "4"}','{}','[]','{}','2026-12-31 15:40:24.940375',NULL,NULL,1,1,NULL,'b76c9047176e0e4dfdd6017682f0fc8056d3674634415b9f641d982221ec9df1','default','google-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(4,'finished',NULL,'["asv-py3.12-numpy2.0"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2024-03-04 11:00:00.000000',NULL,NULL,'Chip 9000, 8 threads, Linux','{"cpu": "Chip 9000", "num_cpu": "8", "os": "Linux 6.1.0", "python": "3.12", "numpy": "2.0"}','{}','[]','{}','2026-12-31 15:40:25.945487',NULL,'2024-03-04 11:00:00.000000',1,1,NULL,'e117c8fcc6908fbbd0808aff84d0052953c0cadb1fe095bb68695ee1d848e9ec','default','asv',NULL,0,0,0);
INSERT INTO "run" VALUES(5,'finished',NULL,'["shop"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main',NULL,0,'2026-12-31 15:40:27.032935',NULL,NULL,'Linux','{"goos": "linux"}','{}','[]','{}','2026-12-31 15:40:27.032935',NULL,NULL,2,2,NULL,'5dd190b29418d7f507e1ba42bf1005aaa9a5aa0b367e06a4e4cba0fe4f75f50c','default','go',NULL,0,0,0);
INSERT INTO "run" VALUES(6,'finished',NULL,'["hyperfine"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main',NULL,0,'2026-12-31 15:40:28.122649',NULL,NULL,'unknown','{}','{}','[]','{}','2026-12-31 15:40:28.122649',NULL,NULL,3,3,NULL,'f65190823f298bf07d598372deba87663db45ab14dc15f6f5be9e8741b826f30','default','hyperfine',NULL,0,0,0);
INSERT INTO "run" VALUES(7,'finished',NULL,'["python"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2024-03-04 11:00:00.000000',NULL,NULL,'unknown','{}','{}','[]','{}','2024-03-09 12:00:00.000000','2024-03-09 12:00:00.000000','2024-03-09 12:00:00.000000',1,1,NULL,'d32af1085153aa8c73b815be712931648837096401be739d1925a438c75bfc9f','default','github-action-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(8,'finished',NULL,'["go"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2024-03-05 11:00:00.000000',NULL,NULL,'unknown','{}','{}','[]','{}','2024-03-10 12:00:00.000000','2024-03-10 12:00:00.000000','2024-03-10 12:00:00.000000',1,1,NULL,'de73714ff9b5c753856a7894e18c09031e61b6b79ca9bdeeec7b3e9eb0122e0a','default','github-action-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(9,'finished',NULL,'["python"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','9f8e7d6c5b4a39281706f5e4d3c2b1a098765432',0,'2024-03-06 11:00:00.000000',NULL,NULL,'unknown','{}','{}','[]','{}','2024-03-11 12:00:00.000000','2024-03-11 12:00:00.000000','2024-03-11 12:00:00.000000',1,1,NULL,'855b13cfc999204024eed6fd25f419a56cdecb33867e434c1cc958cd1e5cb795','default','github-action-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(10,'finished',NULL,'["own"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'main','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2024-03-07 11:00:00.000000',NULL,NULL,'unknown','{}','{}','[]','{}','2024-03-12 12:00:00.000000','2024-03-12 12:00:00.000000','2024-03-12 12:00:00.000000',1,1,NULL,'6e0189b0f33f1ea7c6446036cd8b7c128fad95712f7cc980c0db538286183d29','default','github-action-benchmark',NULL,0,0,0);
INSERT INTO "run" VALUES(11,'finished',NULL,'["pyperf"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'dev','0a1b2c3d4e5f60718293a4b5c6d7e8f901234567',0,'2024-03-04 11:00:00.000000',NULL,NULL,'Chip 9000, 8 threads, Darwin','{"cpu": "Chip 9000", "threads": "8", "os": "macOS-14.1-arm64", "python": "3.12.1"}','{}','[]','{}','2026-12-31 15:40:30.407929',NULL,NULL,2,2,NULL,'9282a5ca54f8ddd6efc8067b2b10b7995bad70b13a136df752cbc12e32631995','default','pyperf',NULL,0,0,0);
INSERT INTO "run" VALUES(12,'finished',NULL,'["a.py"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'accepted','eeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeeee',0,'2026-12-31 15:40:31.761822',NULL,NULL,'Chip 9000, 8 threads, Linux','{"cpu": "Chip 9000", "threads": "8", "os": "Linux 6.1.0", "python": "3.12.1"}','{}','[]','{}','2026-12-31 15:40:31.761822',NULL,NULL,1,1,NULL,'81579bc679bfa01f647e3d4d95dbaa9cb3e444d2e075b21a61657d08a787b496','default','pytest-benchmark',NULL,0,0,0);
CREATE TABLE sample (
	result_id INTEGER NOT NULL, 
	variant TEXT NOT NULL, 
	packed BLOB NOT NULL, 
	CONSTRAINT pk_sample PRIMARY KEY (result_id, variant), 
	CONSTRAINT fk_sample_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "sample" VALUES(7,'candidate',X'01000000000000000000F03F010000000000000000000040010000000000000000001840');
INSERT INTO "sample" VALUES(8,'candidate',X'010000000000000000002440010000000000000000003440010000000000000000003E40');
INSERT INTO "sample" VALUES(14,'candidate',X'02000000000000000000F03F00000000000000400200000000000000000008400000000000002240');
CREATE TABLE series (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	testbed TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	name TEXT NOT NULL, 
	params JSON NOT NULL, 
	metric TEXT NOT NULL, 
	unit TEXT NOT NULL, project TEXT DEFAULT 'default' NOT NULL, words TEXT DEFAULT '' NOT NULL, 
	CONSTRAINT pk_series PRIMARY KEY (id), 
	CONSTRAINT uq_series_key UNIQUE ("key", testbed)
);
INSERT INTO "series" VALUES(1,'7836ae9d1cd1836ec912d880181af9b1','Chip 9000, 8 threads, Linux','a.py','test_get','{"port": 1, "id": "local"}','time','s','default','a.py/test_get[port=1,id=local]');
INSERT INTO "series" VALUES(2,'231d14c17a312a78723c07d6035109fd','4 threads','google-benchmark','BM_a','{}','time','s','default','google-benchmark/bm_a');
INSERT INTO "series" VALUES(3,'c846ad945e53d064e3c9fa6b096a490e','Chip 9000, 8 threads, Linux','asv-py3.12-numpy2.0','a.time_sum','{}','time','s','default','asv-py3.12-numpy2.0/a.time_sum');
INSERT INTO "series" VALUES(4,'10753793983ed31873d5bf59bccca461','Linux','shop','BenchmarkA/Put','{"procs": 16}','time','s','default','shop/benchmarka/put[procs=16]');
INSERT INTO "series" VALUES(5,'3b2187e0e7167cac2078109fa690f99d','Linux','shop','BenchmarkA/Put','{"procs": 256}','time','s','default','shop/benchmarka/put[procs=256]');
INSERT INTO "series" VALUES(6,'0dcd5eb0f32981740d7bdaeeae99034b','unknown','hyperfine','zip -1','{"level": 1}','time','s','default','hyperfine/zip -1[level=1]');
INSERT INTO "series" VALUES(7,'ba8c7d3f0f95f21c51b0ada36dabcf3e','unknown','hyperfine','zip -1','{"level": 1}','memory','bytes','default','hyperfine/zip -1[level=1] (memory)');
INSERT INTO "series" VALUES(8,'e383f88f30cb2549d0ef7984a6e52630','unknown','hyperfine','crash','{}','time','s','default','hyperfine/crash');
INSERT INTO "series" VALUES(9,'59a6408c9a240b48e910a68c24bd3771','unknown','python','fib','{}','throughput','ops/s','default','python/fib (throughput)');
INSERT INTO "series" VALUES(10,'e200ff21209f185c5a1c1315fbab4b71','unknown','go','BenchmarkA','{}','time','s','default','go/benchmarka');
INSERT INTO "series" VALUES(11,'fabd1c17dcc5cbc33f38bee73f3f7471','unknown','own','free','{}','memory','bytes','default','own/free (memory)');
INSERT INTO "series" VALUES(12,'eafad202f9f64981c9862b6d53cfe202','Chip 9000, 8 threads, Darwin','pyperf','outer','{}','time','s','default','pyperf/outer');
INSERT INTO "series" VALUES(13,'a1df21a1c75484d2b3feb0cf8c0b5057','Chip 9000, 8 threads, Darwin','pyperf','heap','{}','memory','bytes','default','pyperf/heap (memory)');
CREATE TABLE shift (
	alert_id INTEGER NOT NULL, 
	rank INTEGER NOT NULL, 
	series_id INTEGER NOT NULL, 
	direction TEXT NOT NULL, 
	source TEXT, 
	"before" DOUBLE NOT NULL, 
	"after" DOUBLE NOT NULL, 
	change DOUBLE, 
	good INTEGER NOT NULL, 
	bad INTEGER NOT NULL, 
	ended TEXT, 
	CONSTRAINT pk_shift PRIMARY KEY (alert_id, rank), 
	CONSTRAINT fk_shift_alert_id FOREIGN KEY(alert_id) REFERENCES alert (id), 
	CONSTRAINT fk_shift_series_id FOREIGN KEY(series_id) REFERENCES series (id), 
	CONSTRAINT fk_shift_good FOREIGN KEY(good) REFERENCES run (id), 
	CONSTRAINT fk_shift_bad FOREIGN KEY(bad) REFERENCES run (id)
);
CREATE TABLE summary (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	track TEXT, 
	date DATETIME NOT NULL, 
	tally JSON NOT NULL, 
	cases INTEGER NOT NULL, 
	incorrect INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	compared INTEGER NOT NULL, 
	speedup DOUBLE, 
	metric TEXT NOT NULL, 
	higher BOOLEAN NOT NULL, 
	packed BLOB NOT NULL, 
	CONSTRAINT pk_summary PRIMARY KEY (id), 
	CONSTRAINT fk_summary_run_id FOREIGN KEY(run_id) REFERENCES run (id), 
	CONSTRAINT fk_summary_track FOREIGN KEY(track) REFERENCES track ("key")
);
INSERT INTO "summary" VALUES(1,1,'29b3d7ee1cea8eb52ce7e2f36114a35e','2026-12-31 15:40:22.608537','{"ok": 1}',1,0,0,0,NULL,'time',0,X'0100000000000000187231400000C07F');
INSERT INTO "summary" VALUES(2,2,'29b3d7ee1cea8eb52ce7e2f36114a35e','2026-12-31 15:40:22.608537','{"ok": 1}',1,0,0,0,NULL,'time',0,X'01000000000000008E5D13400000C07F');
INSERT INTO "summary" VALUES(3,3,'e2382602472ca9b425e1c7f08d1af558','2026-12-31 15:40:22.608537','{"ok": 1}',1,0,0,0,NULL,'time',0,X'0200000000000000134C43C10000C07F');
INSERT INTO "summary" VALUES(4,4,'34ba3a02c27b54092928a6b27bd053db','2024-03-04 11:00:00.000000','{"ok": 1}',1,0,0,0,NULL,'time',0,X'0300000000000000000000000000C07F');
INSERT INTO "summary" VALUES(5,5,'8f322582dccf43067b1e0b2de821f849','2026-12-31 15:40:27.032935','{"ok": 2}',2,0,0,0,NULL,'time',0,X'0400000000000000DCF180C10000C07F0500000000000000E3BB5EC10000C07F');
INSERT INTO "summary" VALUES(6,6,'ea2b76c852727542cc7fd08e0998b262','2026-12-31 15:40:28.122649','{"ok": 2, "failed": 1}',2,0,1,0,NULL,'time',0,X'06000000000000001872313F0000C07F');
INSERT INTO "summary" VALUES(7,7,'c17c42d1183008cadb4353816960ee4b','2024-03-04 11:00:00.000000','{"ok": 1}',1,0,0,0,NULL,'throughput',1,X'09000000000000008E5D93400000C07F');
INSERT INTO "summary" VALUES(8,8,'2de5cc7410295ebd71fe65d57ef78fcb','2024-03-05 11:00:00.000000','{"ok": 1}',1,0,0,0,NULL,'time',0,X'0A000000000000001FE998C10000C07F');
INSERT INTO "summary" VALUES(9,9,'c17c42d1183008cadb4353816960ee4b','2024-03-06 11:00:00.000000','{"ok": 1}',1,0,0,0,NULL,'throughput',1,X'090000000000000084D28B400000C07F');
INSERT INTO "summary" VALUES(10,10,'e683e50fbbd2a3f7faebd5427db77105','2024-03-07 11:00:00.000000','{"ok": 1}',1,0,0,0,NULL,'memory',1,X'0B0000000000000088626F410000C07F');
INSERT INTO "summary" VALUES(11,11,'03fc90c86f8675bf4db3e61070d23a81','2024-03-04 11:00:00.000000','{"ok": 2}',2,0,0,0,NULL,'time',0,X'0C0000000000000008926A3F0000C07F');
INSERT INTO "summary" VALUES(12,12,'336d5e46ab8087203bb6c2c1676fd1d1','2026-12-31 15:40:31.761822','{"ok": 1}',1,0,0,0,NULL,'time',0,X'01000000000000003FA06E410000C07F');
CREATE TABLE token (
	id INTEGER NOT NULL, 
	project TEXT DEFAULT 'default' NOT NULL, 
	name TEXT NOT NULL, 
	scope TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created DATETIME NOT NULL, 
	revoked DATETIME, 
	CONSTRAINT pk_token PRIMARY KEY (id), 
	CONSTRAINT uq_token_digest UNIQUE (digest)
);
CREATE TABLE track (
	"key" TEXT NOT NULL, 
	project TEXT DEFAULT 'default' NOT NULL, 
	branch TEXT NOT NULL, 
	testbed TEXT NOT NULL, 
	suite TEXT NOT NULL, 
	dirty BOOLEAN NOT NULL, 
	CONSTRAINT pk_track PRIMARY KEY ("key")
);
INSERT INTO "track" VALUES('29b3d7ee1cea8eb52ce7e2f36114a35e','default','main','Chip 9000, 8 threads, Linux','a.py',0);
INSERT INTO "track" VALUES('e2382602472ca9b425e1c7f08d1af558','default','main','4 threads','google-benchmark',0);
INSERT INTO "track" VALUES('34ba3a02c27b54092928a6b27bd053db','default','main','Chip 9000, 8 threads, Linux','asv-py3.12-numpy2.0',0);
INSERT INTO "track" VALUES('8f322582dccf43067b1e0b2de821f849','default','main','Linux','shop',0);
INSERT INTO "track" VALUES('ea2b76c852727542cc7fd08e0998b262','default','main','unknown','hyperfine',0);
INSERT INTO "track" VALUES('2de5cc7410295ebd71fe65d57ef78fcb','default','main','unknown','go',0);
INSERT INTO "track" VALUES('c17c42d1183008cadb4353816960ee4b','default','main','unknown','python',0);
INSERT INTO "track" VALUES('e683e50fbbd2a3f7faebd5427db77105','default','main','unknown','own',0);
INSERT INTO "track" VALUES('03fc90c86f8675bf4db3e61070d23a81','default','dev','Chip 9000, 8 threads, Darwin','pyperf',0);
INSERT INTO "track" VALUES('336d5e46ab8087203bb6c2c1676fd1d1','default','accepted','Chip 9000, 8 threads, Linux','a.py',0);
CREATE TABLE worker (
	id TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	suites JSON NOT NULL, 
	repositories JSON NOT NULL, 
	seen DATETIME, 
	CONSTRAINT pk_worker PRIMARY KEY (id)
);
CREATE INDEX ix_run_commit ON run ("commit");
CREATE INDEX ix_run_created ON run (created);
CREATE INDEX ix_report_run ON report (run_id);
CREATE INDEX ix_run_project ON run (project, id);
CREATE INDEX ix_series_project ON series (project, id);
CREATE INDEX ix_run_history ON run (project, branch, testbed, date, id);
CREATE INDEX ix_result_history ON result (series_id, branch, date, run_id, value);
CREATE INDEX ix_run_branch ON run (project, branch, date, id);
CREATE INDEX ix_run_listed ON run (project, branch, id);
CREATE INDEX ix_run_status ON run (status, project, id);
CREATE UNIQUE INDEX ix_run_idempotency ON run (idempotency_key);
CREATE INDEX ix_acceptance_branch ON acceptance (project, branch, created);
CREATE INDEX ix_acceptance_project ON acceptance (project, id);
CREATE INDEX ix_acceptance_listed ON acceptance (project, branch, id);
CREATE INDEX ix_acceptance_series ON acceptance (series_id);
CREATE INDEX ix_alert_state ON alert (project, state, id);
CREATE INDEX ix_alert_muted ON alert (muted_until);
CREATE INDEX ix_alert_project ON alert (project, id);
CREATE INDEX ix_alert_notify ON alert (notify_at);
CREATE INDEX ix_shift_series ON shift (series_id, alert_id);
CREATE INDEX ix_due_branch ON due (branch, project, id);
CREATE INDEX ix_track_branch ON track (project, branch);
CREATE INDEX ix_summary_track ON summary (track, date, run_id);
CREATE INDEX ix_summary_run ON summary (run_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('due',12);
INSERT INTO "sqlite_sequence" VALUES('run',12);
COMMIT;
