"""Open and migrate the database, and hand out transactions."""

import contextlib
import copy
import hashlib
import sqlite3
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from speedgate.model import DEFAULT_PROJECT, Refused

BUSY_SECONDS = 30
MIGRATION_LOCK = 0x5EED6A7E


class Database:
    """SQLite or PostgreSQL, migrated to the current schema, as one project sees it."""

    def __init__(self, url: str) -> None:
        self.project = DEFAULT_PROJECT
        self._engine = _engine(url)
        self.url = self._engine.url.render_as_string(hide_password=False)
        try:
            self._migrate()
        except sa.exc.DBAPIError as error:
            raise Refused(f"cannot open the database {self._engine.url}: {error.orig}") from None
        except CommandError as error:
            raise Refused(f"a newer speedgate wrote this database: upgrade. ({error})") from None

    @classmethod
    def in_file(cls, path: Path) -> Self:
        return cls(sa.URL.create("sqlite", database=str(path)).render_as_string())

    @property
    def file(self) -> Path | None:
        """SQLite's."""
        return Path(self._engine.url.database or "") if self._engine.name == "sqlite" else None

    def within(self, project: str) -> Self:
        """Another project's view, over the same connections."""
        view = copy.copy(self)
        view.project = project
        return view

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One consistent view."""
        with self._engine.connect() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection.execution_options(project=self.project)

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._engine.begin() as connection:
            if self._engine.name == "sqlite":
                # A transaction that starts by reading cannot wait for the write lock later.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection.execution_options(project=self.project)

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(sa.select(1))

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "speedgate_migrations:.")
        with self.write() as connection:
            if self._engine.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.make_url("unreadable://")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return sa.create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True)
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise Refused("SPEEDGATE_DATABASE_URL must be sqlite:///FILE or postgresql://HOST/NAME")
    engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS})
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    # Switching a new file to WAL does not wait for other processes, as other statements do.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.05)


def project_of(connection: sa.Connection) -> str:
    """Every query keeps to this project, or to the ids that such a query gave."""
    project: str = connection.get_execution_options()["project"]
    return project


def scoped(connection: sa.Connection, digest: str) -> str:
    """A digest that differs between projects. The default project's are left as they are."""
    project = project_of(connection)
    return digest if project == DEFAULT_PROJECT else f"{project}:{digest}"


def take_turns(connection: sa.Connection, topic: str) -> None:
    """Wait for the project's other transactions on this topic. SQLite's writers always do."""
    if connection.dialect.name == "postgresql":
        digest = hashlib.sha256(scoped(connection, topic).encode()).digest()
        key = int.from_bytes(digest[:8], signed=True)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(key, sa.BigInteger))))


def among(column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
    """`column IN values`, for more values than a statement may have parameters."""
    return column.in_(sa.bindparam(None, list(values), expanding=True, literal_execute=True))


def insert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that has the ON CONFLICT clauses, which both databases spell alike."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    return dialect.insert(table)
