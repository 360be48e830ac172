import subprocess
import sys
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from speedgate.db import Database
from speedgate.db.schema import metadata
from speedgate.jobs import Queue
from speedgate.model import Refused
from speedgate.runs.schemas import Labels, RunFilter
from speedgate.runs.serialization import write_export
from speedgate.runs.service import list_runs, read_run
from tests.importing.files import import_file
from tests.records import run_of, timing, untimed


def layout(engine):
    found = sa.inspect(engine)
    return {
        name: (
            {
                c["name"]: (str(c["type"]), c["nullable"], c["default"])
                for c in found.get_columns(name)
            },
            found.get_pk_constraint(name)["constrained_columns"],
            {
                (*key["constrained_columns"], key["referred_table"])
                for key in found.get_foreign_keys(name)
            },
            {tuple(each["column_names"]) for each in found.get_unique_constraints(name)},
            {each["name"]: each["column_names"] for each in found.get_indexes(name)},
        )
        for name in [*metadata.tables, "alembic_version"]
    }


def test_a_new_database_is_what_the_migrations_would_build(database, request, tmp_path):
    url = f"sqlite:///{tmp_path}/migrated.db"
    if database.file is None:
        postgres = request.getfixturevalue("postgres")
        url = sa.make_url(postgres.url(postgres.create())).set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as migrated, database.read() as created:
        config = Config(attributes={"connection": migrated})
        config.set_main_option("script_location", "speedgate_migrations:.")
        command.upgrade(config, "head")
        assert layout(created) == layout(migrated)
        for name in [*metadata.tables, "alembic_version"]:
            rows = sa.text(f'SELECT * FROM "{name}"')
            assert created.execute(rows).all() == migrated.execute(rows).all()


def test_an_old_sqlite_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr("sqlite3.sqlite_version", "3.31.1")
    with pytest.raises(Refused, match=r"has SQLite 3\.31\.1, and speedgate needs 3\.35"):
        Database.in_file(tmp_path / "new.db")


def test_a_run_comes_back_whole_and_is_stored_once(database):
    samples = {"candidate": ((1.0, 2.0), (3.0,)), "stock": ((4.0,), (5.0, 6.0))}
    params = {"z": 1, "a": "'; DROP TABLE run; --", "flag": True, "x": 0.5, "none": None}
    result = timing(1.5, baseline=3, params=params, samples=samples, counters={"nodes": 7.0})
    run = run_of(result, untimed("failed", "other"), overrides={"z": ("1",)}, commit="abc")
    ids = [import_file(database, write_export([run]), Labels())[0].id for _ in range(2)]
    assert ids == [1, 1]
    found = read_run(database, 1, samples=True)
    assert found == replace(run, id=1)
    assert list(found.results[0].params) == list(params)


def test_a_job_is_queued_only_if_its_transaction_commits(database):
    queue = Queue(database.url)

    def enqueue_and_fail():
        with database.write() as connection:
            queue.enqueue(connection, 1, "default")
            raise KeyError

    with pytest.raises(KeyError):
        enqueue_and_fail()
    with database.write() as connection:
        queue.enqueue(connection, 2, "default")
        schema = "dbos." * (connection.dialect.name == "postgresql")
        jobs = connection.scalars(
            sa.text(f"SELECT workflow_uuid FROM {schema}workflow_status")
        ).all()
    assert jobs == ["run-2"]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_several_processes_may_create_the_database_and_its_queue_at_once(tmp_path, kind, request):
    url = f"sqlite:///{tmp_path}/new.db"
    if kind == "postgresql":
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create())
    script = f"""
import os, alembic.command
from speedgate import db, jobs
for _ in range(2):
    if not os.fork():
        jobs.Queue(db.Database({url!r}).url)
        os._exit(0)
jobs.Queue(db.Database({url!r}).url)
assert [os.wait()[1] for _ in range(2)] == [0, 0]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_home_with_an_awkward_name_works(tmp_path):
    folder = tmp_path / "50% of a?b #é"
    folder.mkdir()
    database = Database.in_file(folder / "x.db")
    Queue(database.url).close()
    assert list_runs(database, RunFilter(limit=1)) == []
    assert [each.name for each in tmp_path.iterdir()] == [folder.name]


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refused, match="a newer speedgate"):
        Database(database.url)


@pytest.mark.parametrize("url", ["nonsense", "mysql://localhost/db", "sqlite://"])
def test_an_unusable_url_is_explained(url):
    with pytest.raises(Refused, match="SPEEDGATE_DATABASE_URL must be"):
        Database(url)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes" * 100)
    with pytest.raises(Refused, match="not a database"):
        Database.in_file(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes" * 100
