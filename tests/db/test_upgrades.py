"""`written/` has, for each released revision, a dump that it wrote and what it read back."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from speedgate.archive import maintenance
from speedgate.db import Database, schema
from speedgate.gate import service as gate
from speedgate.model import Policy, Report, Run
from speedgate.runs.queries import ending, results, workers
from speedgate.runs.serialization import from_json, write_export
from speedgate.runs.service import read_run
from tests.records import stored, timing
from tests.support import serving

CONFIG = Config()
CONFIG.set_main_option("script_location", "speedgate_migrations:.")
_, *EARLIER = (each.revision for each in ScriptDirectory.from_config(CONFIG).walk_revisions())
WRITTEN = Path(__file__).with_name("written")


@pytest.fixture(params=EARLIER)
def revision(request):
    return request.param


@pytest.fixture
def old_file(revision, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((WRITTEN / f"{revision}.sql").read_text())
    return tmp_path / "old.db"


def assert_whole(database, revision):
    expected = json.loads((WRITTEN / f"{revision}.json").read_text())
    runs = from_json(list[Run], expected["runs"])
    assert [read_run(database, run.id, samples=True) for run in runs] == runs
    for report in from_json(list[Report], expected["reports"]):
        assert gate.stored_reports(database, report.run, 9) == [report]
        again = gate.preview(database, report.run, report.policy)
        assert [row.verdict for row in again.rows] == [row.verdict for row in report.rows]
    with database.read() as connection:
        assert [each.repositories for each in workers.every(connection)] == [["mylib"]]
        migrated = set(connection.execute(schema.pack.select()))
    with database.write() as connection:
        ending.rebuild_derived(
            connection, {n: results.by_series(connection, n) for n, *_ in migrated}
        )
        assert set(connection.execute(schema.pack.select())) == migrated != set()
    with serving(database) as service:
        again = service.http.post("/api/v1/imports", content=write_export(runs[:3])).json()
        assert [run["id"] for run in again] == [1, 2, 3]
        assert "3.00×" in service.http.get("/runs/1").text
        found = service.http.get("/api/v1/series", params={"q": "work[n=10,kind=NAÏVE]"}).json()
        assert [each["name"] for each in found] == ["work"]
    joined = stored(database, timing(2.0, "bare"), date=runs[-1].date.replace(year=2031))
    rows = gate.preview(database, joined, Policy()).rows
    assert [row.base for row in rows if row.name == "bare"] == [pytest.approx(2)]


def test_an_earlier_sqlite_database_opens_whole(old_file, revision):
    with contextlib.closing(Database.in_file(old_file)) as database:
        assert_whole(database, revision)


def test_an_earlier_postgresql_database_opens_whole(old_file, revision, postgres):
    url = postgres.url(postgres.create())
    engine = sa.create_engine(
        url.replace("postgresql", "postgresql+psycopg"), poolclass=sa.NullPool
    )
    with sa.create_engine(f"sqlite:///{old_file}").connect() as source, engine.begin() as target:
        CONFIG.attributes["connection"] = target
        command.upgrade(CONFIG, revision)
        tables = sa.MetaData()
        tables.reflect(source, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            target.execute(table.delete())  # A migration adds the default project.
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
            if table.autoincrement_column is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                target.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
    with contextlib.closing(Database(url)) as database:
        assert_whole(database, revision)


def test_an_earlier_backup_restores_whole_and_is_left_as_it_was(old_file, revision, database):
    before = old_file.read_bytes()
    maintenance.restore(database, old_file, old_file.parent)
    assert old_file.read_bytes() == before
    assert_whole(database, revision)


@pytest.mark.parametrize(("message", "counts"), [(None, (1, 0)), ("not checked: None", (0, 1))])
@pytest.mark.parametrize("revision", ["0002"])
def test_an_earlier_speedup_counts_as_checked_unless_its_message_denied_it(
    old_file, message, counts
):
    with contextlib.closing(sqlite3.connect(old_file)) as connection, connection:
        connection.execute("INSERT INTO detail VALUES (4, ?, '{}', NULL)", [message])
    with contextlib.closing(Database.in_file(old_file)) as database, database.read() as connection:
        query = sa.text("SELECT checked, unchecked_speedups FROM summary WHERE run_id = 2")
        assert connection.execute(query).one() == counts
