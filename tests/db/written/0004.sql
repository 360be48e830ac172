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
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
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
CREATE TABLE ancestry (
	run_id INTEGER NOT NULL, 
	commits JSON NOT NULL, 
	since DATETIME, 
	CONSTRAINT pk_ancestry PRIMARY KEY (run_id), 
	CONSTRAINT fk_ancestry_run_id FOREIGN KEY(run_id) REFERENCES run (id)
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
INSERT INTO "baseline" VALUES(1,'stock',3.0,3.0,2.98507462686567182075e+00,3.01499999999999968025e+00,NULL,'{}');
INSERT INTO "baseline" VALUES(4,'stock',3.0,1.5,1.49253731343283591037e+00,1.50749999999999984012e+00,NULL,'{}');
CREATE TABLE detail (
	result_id INTEGER NOT NULL, 
	message TEXT, 
	counters JSON NOT NULL, 
	base JSON, waiting DOUBLE, 
	CONSTRAINT pk_detail PRIMARY KEY (result_id), 
	CONSTRAINT fk_detail_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "detail" VALUES(1,NULL,'{"nodes": 7.0}',NULL,NULL);
INSERT INTO "detail" VALUES(3,'because','{}',NULL,NULL);
INSERT INTO "detail" VALUES(5,'because','{}',NULL,NULL);
INSERT INTO "detail" VALUES(6,NULL,'{}','{"status": "ok", "message": null, "log_ratios": [0.2, 0.21, 0.19, 0.2], "output_differs": false}',NULL);
CREATE TABLE due (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT DEFAULT 'default' NOT NULL, 
	branch TEXT NOT NULL, 
	run_id INTEGER NOT NULL, 
	marked DATETIME NOT NULL, 
	CONSTRAINT fk_due_run_id FOREIGN KEY(run_id) REFERENCES run (id)
);
INSERT INTO "due" VALUES(1,'default','main',1,'2030-01-01 00:00:00.000000');
INSERT INTO "due" VALUES(2,'default','feature',2,'2030-01-01 00:00:00.000000');
INSERT INTO "due" VALUES(3,'default','topic',5,'2026-12-29 04:56:28.873654');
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
INSERT INTO "report" VALUES(1,2,'2026-12-25 19:36:55.172975','{"outcome": "broken", "summary": "1 case gave a wrong result or did not run", "next_step": "Fix suite/bare first: a case that is not right has no speed to judge.", "run": 2, "compared_with": "1 earlier run of main", "change": 1.0, "rows": [{"suite": "suite", "name": "bare", "params": {}, "metric": "time", "unit": "s", "verdict": "incorrect", "rule": "must run and be right", "warning": false, "message": "because", "base": null, "head": null, "change": null, "low": null, "high": null, "detectable": null, "reproduce": "speedgate compare aaaaaaaaaaaa bbbbbbbbbbbb --suite bench/suite.py -k suite/bare"}, {"suite": "suite", "name": "work", "params": {"n": 10, "kind": "na\u00efve"}, "metric": "time", "unit": "s", "verdict": "regressed", "rule": "*: threshold 10%", "warning": false, "message": null, "base": 1.0, "head": 2.0, "change": 1.0, "low": 0.7529197671211623, "high": 1.2819070644455337, "detectable": 0.1537479482726931, "reproduce": "speedgate compare aaaaaaaaaaaa bbbbbbbbbbbb --suite bench/suite.py -k ''suite/work[n=10,kind=na\u00efve]''"}], "notes": ["With under 5 earlier runs, the noise from run to run is taken to be the runs'' own intervals plus 4%."], "policy": {"threshold": 0.05, "min_speedup": null, "base_branch": "main", "strict": false, "rules": [{"match": "*", "threshold": 0.1, "min_speedup": null, "warn_only": false, "ignore": false}]}, "id": null}');
INSERT INTO "report" VALUES(2,3,'2026-12-25 19:36:55.179167','{"outcome": "regression", "summary": "suite/bare regressed by 22.1%", "next_step": "Reproduce it with the command below and fix it. If the cost is intended, give the case a rule in the policy.", "run": 3, "compared_with": "commit aaaaaaaaaa, measured interleaved", "change": 0.22140275816016985, "rows": [{"suite": "suite", "name": "bare", "params": {}, "metric": "time", "unit": "s", "verdict": "regressed", "rule": "*: threshold 10%", "warning": false, "message": null, "base": 4.093653765389909, "head": 5.0, "change": 0.22140275816016985, "low": 0.1847975956267156, "high": 0.2591388631677196, "detectable": 0.10440284407480549, "reproduce": "speedgate compare aaaaaaaaaaaa --suite suite -k suite/bare"}], "notes": [], "policy": {"threshold": 0.05, "min_speedup": null, "base_branch": "main", "strict": false, "rules": [{"match": "*", "threshold": 0.1, "min_speedup": null, "warn_only": false, "ignore": false}]}, "id": null}');
INSERT INTO "report" VALUES(3,5,'2026-12-29 04:56:28.921080','{"outcome": "inconclusive", "summary": "there is nothing to compare with", "next_step": "Run the same suites on the branch main on this testbed, then gate again. If your base branch has another name, set --base-branch.", "run": 5, "compared_with": "0 earlier runs of main", "change": null, "rows": [{"suite": "memory", "name": "held", "params": {}, "metric": "time", "unit": "s", "direction": "lower", "exact": false, "verdict": "new", "rule": "default: threshold 5%", "warning": false, "message": null, "base": null, "head": 1.0, "change": null, "low": null, "high": null, "detectable": null, "reproduce": "speedgate run memory -k memory/held", "accepted": null}, {"suite": "memory", "name": "held", "params": {}, "metric": "peak_memory", "unit": "bytes", "direction": "lower", "exact": false, "verdict": "new", "rule": "default: threshold 5%", "warning": false, "message": null, "base": null, "head": 16777216.0, "change": null, "low": null, "high": null, "detectable": null, "reproduce": "speedgate run memory -k memory/held --memory", "accepted": null}], "notes": [], "breakdowns": [], "policy": {"threshold": 0.05, "min_speedup": null, "base_branch": "main", "strict": false, "rules": []}, "id": null}');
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
	source TEXT, branch TEXT, higher BOOLEAN DEFAULT 0 NOT NULL, exact BOOLEAN DEFAULT 0 NOT NULL, checked BOOLEAN, 
	CONSTRAINT pk_result PRIMARY KEY (id), 
	CONSTRAINT fk_result_run_id FOREIGN KEY(run_id) REFERENCES run (id), 
	CONSTRAINT fk_result_series_id FOREIGN KEY(series_id) REFERENCES series (id), 
	CONSTRAINT uq_result_run_id UNIQUE (run_id, series_id)
);
INSERT INTO "result" VALUES(1,1,1,'2030-01-01 00:00:00.000000','ok',1.0,9.95024875621890680932e-01,1.005,0.01,NULL,'abc','main',0,0,NULL);
INSERT INTO "result" VALUES(2,1,2,'2030-01-01 00:00:00.000000','ok',2.0,1.99004975124378136186e+00,2.01,NULL,0.5,NULL,'main',0,0,NULL);
INSERT INTO "result" VALUES(3,1,3,'2030-01-01 00:00:00.000000','failed',NULL,NULL,NULL,NULL,NULL,NULL,'main',0,0,NULL);
INSERT INTO "result" VALUES(4,2,1,'2030-01-01 00:01:00.000000','ok',2.0,1.99004975124378136186e+00,2.01,NULL,NULL,'abc','feature',0,0,NULL);
INSERT INTO "result" VALUES(5,2,2,'2030-01-01 00:01:00.000000','incorrect',NULL,NULL,NULL,NULL,NULL,NULL,'feature',0,0,NULL);
INSERT INTO "result" VALUES(6,3,2,'2030-01-01 00:02:00.000000','ok',5.0,4.97512437810945318261e+00,5.02499999999999946709e+00,NULL,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "result" VALUES(7,5,4,'2030-01-01 00:00:00.000000','ok',1.0,9.95024875621890680932e-01,1.005,NULL,NULL,NULL,'topic',0,0,NULL);
INSERT INTO "result" VALUES(8,5,5,'2030-01-01 00:00:00.000000','ok',16777216.0,1.66937472636815942826e+07,16861102.08,NULL,NULL,NULL,'topic',0,0,NULL);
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
	digest TEXT, project TEXT DEFAULT 'default' NOT NULL, tool TEXT, idempotency_key TEXT, attempt INTEGER DEFAULT '0' NOT NULL, profile BOOLEAN DEFAULT 0 NOT NULL, metrics JSON DEFAULT '[]' NOT NULL, cases JSON DEFAULT '[]' NOT NULL, rerun_of DATETIME, threads JSON DEFAULT '[]' NOT NULL, budget DOUBLE, python TEXT, base_python TEXT, load DOUBLE, progress DOUBLE, old_digest TEXT, old_names BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT uq_run_digest UNIQUE (digest)
);
INSERT INTO "run" VALUES(1,'finished',NULL,'["suite"]','quick',NULL,'{"n": ["10"]}',NULL,0,NULL,NULL,NULL,NULL,'main','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',0,'2030-01-01 00:00:00.000000',NULL,NULL,'box','{"torch": "2.13.0"}','{}','[]','{}','2030-01-01 00:00:00.000000',NULL,NULL,NULL,3,NULL,'e24cd7a3acc895851f1bb39380f57d5b96688f729d9bd4718a83d2793e363b54','default',NULL,NULL,0,0,'[]','[]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "run" VALUES(2,'finished',NULL,'["suite"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'feature','bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',0,'2030-01-01 00:01:00.000000','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',NULL,'box','{}','{}','[]','{"suite": "bench/suite.py"}','2030-01-01 00:00:00.000000',NULL,NULL,NULL,2,NULL,'c33ed50b24a5d50a3396d6953ee400f0fa0f07eb5b14196a699179272d1a04d0','default',NULL,NULL,0,0,'[]','[]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "run" VALUES(3,'finished',NULL,'["suite"]','quick',NULL,'{}',NULL,1,0.05,NULL,NULL,NULL,'main','cccccccccccccccccccccccccccccccccccccccc',0,'2030-01-01 00:02:00.000000','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',NULL,'box','{}','{"python": "3.11"}','[]','{}','2030-01-01 00:00:00.000000',NULL,NULL,NULL,1,NULL,'b33c6da28ac74f8bba6287b32e01f77325988924412782d171e5a32ad1ee4231','default',NULL,NULL,0,0,'[]','[]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "run" VALUES(4,'cancelled',NULL,'["symbolic"]','quick',NULL,'{}','big',0,NULL,NULL,NULL,NULL,'main',NULL,0,'2030-01-01 00:00:00.000000',NULL,NULL,NULL,'{}','{}','[]','{}','2030-01-01 00:00:00.000000',NULL,NULL,NULL,0,NULL,NULL,'default',NULL,NULL,0,0,'[]','[]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "run" VALUES(5,'finished',NULL,'["memory"]','quick',NULL,'{}',NULL,0,NULL,NULL,NULL,NULL,'topic',NULL,0,'2030-01-01 00:00:00.000000',NULL,NULL,'box','{}','{}','[]','{}','2026-12-29 04:56:28.846352',NULL,NULL,NULL,1,NULL,'9560715445f5124dc786bba155682740f5573c5d1cd5d852ba3f2f01aaeaa2fc','default',NULL,NULL,0,0,'["peak_memory"]','[]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE TABLE sample (
	result_id INTEGER NOT NULL, 
	variant TEXT NOT NULL, 
	packed BLOB NOT NULL, 
	CONSTRAINT pk_sample PRIMARY KEY (result_id, variant), 
	CONSTRAINT fk_sample_result_id FOREIGN KEY(result_id) REFERENCES result (id)
);
INSERT INTO "sample" VALUES(1,'candidate',X'02000000000000000000F03F295C8FC2F528F03F02000000AE47E17A14AEEF3F000000000000F03F');
INSERT INTO "sample" VALUES(1,'stock',X'020000000000000000000840CDCCCCCCCCCC08400200000033333333333307400000000000000840');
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
INSERT INTO "series" VALUES(1,'267a8cb12078c3b1a64f26f16f803b23','box','suite','work','{"n": 10, "kind": "na\u00efve"}','time','s','default','suite/work[n=10,kind=naïve]');
INSERT INTO "series" VALUES(2,'a5896ec1b51c0cdc3b75ae9415e88ed4','box','suite','bare','{}','time','s','default','suite/bare');
INSERT INTO "series" VALUES(3,'134406c608ae979c26d21441da8d4fd3','box','suite','broken','{}','time','s','default','suite/broken');
INSERT INTO "series" VALUES(4,'983fa28e59bbc4119e71cb441b833502','box','memory','held','{}','time','s','default','memory/held');
INSERT INTO "series" VALUES(5,'418ecd2e8412c1146bba3a1a2e077e49','box','memory','held','{}','peak_memory','bytes','default','memory/held (peak_memory)');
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
	packed BLOB NOT NULL, checked INTEGER DEFAULT '0' NOT NULL, unchecked_speedups INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_summary PRIMARY KEY (id), 
	CONSTRAINT fk_summary_run_id FOREIGN KEY(run_id) REFERENCES run (id), 
	CONSTRAINT fk_summary_track FOREIGN KEY(track) REFERENCES track ("key")
);
INSERT INTO "summary" VALUES(1,1,NULL,'2030-01-01 00:00:00.000000','{"ok": 2, "failed": 1}',3,0,1,1,3.00000000000000044408e+00,'time',0,X'',1,0);
INSERT INTO "summary" VALUES(2,2,'9773319180f7ff2437e1f044e2d940fd','2030-01-01 00:01:00.000000','{"ok": 1, "incorrect": 1}',2,1,0,1,1.5,'time',0,X'01000000C24124351872313F1F99CF3E',1,0);
INSERT INTO "summary" VALUES(3,3,NULL,'2030-01-01 00:02:00.000000','{"ok": 1}',1,0,0,0,NULL,'time',0,X'',0,0);
INSERT INTO "summary" VALUES(4,5,'b43e05ac8bc5922742db6011ba818a57','2030-01-01 00:00:00.000000','{"ok": 2}',1,0,0,0,NULL,'time',0,X'0400000000000000000000000000C07F',0,0);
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
INSERT INTO "track" VALUES('9773319180f7ff2437e1f044e2d940fd','default','feature','box','suite',0);
INSERT INTO "track" VALUES('b43e05ac8bc5922742db6011ba818a57','default','topic','box','memory',0);
CREATE TABLE worker (
	id TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	suites JSON NOT NULL, 
	repositories JSON NOT NULL, 
	seen DATETIME, pythons JSON DEFAULT '[]' NOT NULL, 
	CONSTRAINT pk_worker PRIMARY KEY (id)
);
INSERT INTO "worker" VALUES('big-1','big','{"suite": "Sums."}','["mylib"]',NULL,'[]');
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
CREATE INDEX ix_acceptance_project ON acceptance (project, id);
CREATE INDEX ix_acceptance_branch ON acceptance (project, branch, created);
CREATE INDEX ix_acceptance_listed ON acceptance (project, branch, id);
CREATE INDEX ix_acceptance_series ON acceptance (series_id);
CREATE INDEX ix_alert_state ON alert (project, state, id);
CREATE INDEX ix_alert_notify ON alert (notify_at);
CREATE INDEX ix_alert_muted ON alert (muted_until);
CREATE INDEX ix_alert_project ON alert (project, id);
CREATE INDEX ix_shift_series ON shift (series_id, alert_id);
CREATE INDEX ix_due_branch ON due (branch, project, id);
CREATE INDEX ix_track_branch ON track (project, branch);
CREATE INDEX ix_summary_run ON summary (run_id);
CREATE INDEX ix_summary_track ON summary (track, date, run_id);
CREATE INDEX ix_run_old_digest ON run (old_digest);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('run',5);
INSERT INTO "sqlite_sequence" VALUES('due',3);
COMMIT;
