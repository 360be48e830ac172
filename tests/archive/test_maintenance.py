import contextlib
from datetime import timedelta

import pytest

from speedgate.access import projects, tokens
from speedgate.access.model import Project, Scope
from speedgate.archive import maintenance
from speedgate.db import Database
from speedgate.db.schema import metadata
from speedgate.gate import service as gate
from speedgate.jobs import Queue
from speedgate.model import Policy, Refused, Request, Run, RunStatus, now
from speedgate.runs.queries import claims, runs
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import list_runs, read_run
from speedgate.workers import service as submit
from tests.records import stored, timing, untimed
from tests.support import only_sqlite

SAMPLES = {"candidate": ((1.0, 2.0), (3.0,)), "stock": ((4.0,), (5.0, 6.0))}


def every_row(database):
    with database.read() as connection:
        return {
            table.name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_backup_of_either_database_restores_into_either(database, kind, request, tmp_path):
    projects.create_project(database, Project(name="other", public=True))
    secret = tokens.create_token(database.within("other"), "ci", Scope.READ).secret
    for view in (database, database.within("other")):
        awkward = timing(1, "a\t\\N\n'é", baseline=2, samples=SAMPLES, params={"n": None})
        gate.gate(view, stored(view, awkward, untimed("failed")), Policy())
    maintenance.back_up(database, tmp_path / "backups/monday.db")
    assert [each.name for each in (tmp_path / "backups").iterdir()] == ["monday.db"]
    with contextlib.closing(Database(request.getfixturevalue(f"new_{kind}")())) as restored:
        maintenance.restore(restored, tmp_path / "backups/monday.db", tmp_path)
        assert every_row(restored) == every_row(database)
        assert tokens.visit(restored, secret, None).token.project == "other"
        assert stored(restored, timing(1, "new")) == 3
        with pytest.raises(Refused, match="would destroy"):
            maintenance.restore(restored, tmp_path / "backups/monday.db", tmp_path)


@only_sqlite
def test_what_is_no_whole_backup_changes_nothing(database, tmp_path):
    maintenance.back_up(database, tmp_path / "whole")
    with pytest.raises(Refused, match="exists already"):
        maintenance.back_up(database, tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    for name, content in {"empty": b"", "notes": b"my notes" * 99, "cut": whole[:-8192]}.items():
        (tmp_path / name).write_bytes(content)
    before = every_row(database)
    for name in ("empty", "notes", "cut", "absent"):
        with pytest.raises(Refused, match=f"cannot copy .*{name}"):
            maintenance.restore(database, tmp_path / name, tmp_path)
    assert every_row(database) == before


def test_moving_to_postgresql_keeps_the_queue(sandbox, new_postgresql):
    assert "no database" in sandbox.cli("backup", "b.db", expect=2).stderr
    (sandbox.root / "home").mkdir()
    with contextlib.closing(Database.in_file(sandbox.root / "home/speedgate.db")) as old:
        submit.submit(old, Queue(old.url), Request(suites=("cse",)))
        with old.write() as connection:
            runs.update(connection, 1, attempt=2, owner="gone")  # It has changed hands.
            runs.insert(connection, Run(suites=("cse",), status=RunStatus.RUNNING, pool="default"))
        team = {"SPEEDGATE_DATABASE_URL": new_postgresql()}
        assert sandbox.json("restore", old.file, env=team) == {"runs": 2, "results": 0}
    with contextlib.closing(Database(team["SPEEDGATE_DATABASE_URL"])) as new:
        assert [run.status for run in list_runs(new, RunFilter(limit=9))] == ["failed", "queued"]
        with new.read() as connection:
            jobs = connection.exec_driver_sql("SELECT workflow_uuid FROM dbos.workflow_status")
            assert jobs.all() == [("run-1",)]
            assert claims.get(connection, 1) == claims.Claim(
                1, "default", "default", 0, None, False
            )


def test_pruning_drops_old_samples_and_keeps_every_figure(database, monkeypatch):
    monkeypatch.setattr(maintenance, "PRUNED_AT_ONCE", 2)
    results = [timing(1, name, baseline=2, samples=SAMPLES) for name in "abc"]
    ids = [stored(database, *results, date=now() - timedelta(days=age)) for age in (91, 89, 200)]
    before = [read_run(database, each, samples=True) for each in ids]
    counts = [maintenance.prune(database, timedelta(days=90), dry_run=dry) for dry in (1, 0, 0)]
    assert counts == [6, 6, 0]
    after = [read_run(database, each, samples=True) for each in ids]
    assert after == [before[0].without_samples(), before[1], before[2].without_samples()]
