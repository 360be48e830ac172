"""Open and migrate the database, and hand out transactions."""

import contextlib
import copy
import hashlib
import itertools
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
import tenacity
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from speedgate.db import outages, schema
from speedgate.model import DEFAULT_PROJECT, Refused, Unavailable
from speedgate.settings import Settings

BUSY_SECONDS = 30
MIGRATION_LOCK = 0x5EED6A7E
VERSIONS = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
NETWORK = {"connect_timeout": "10", "tcp_user_timeout": "30000", "keepalives_idle": "30"}
"""Without these timeouts, a connection to a vanished server hangs for hours."""
PLANNING = (
    "SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; "
    "SET random_page_cost = 1; SET jit = off"
)
"""Make PostgreSQL use indexes.

Our queries read short ranges of an index. By default PostgreSQL prices each step as a disk read,
and prefers to scan all runs or sort a whole history.
"""


class Database:
    """SQLite or PostgreSQL, migrated to the current schema, as one project sees it."""

    def __init__(self, url: str) -> None:
        self.project = DEFAULT_PROJECT
        self.actor: str | None = None
        """Whose name the decisions that are made through this view go under."""
        self._engine = _engine(url)
        self._writer = threading.Lock()
        self.url = self._engine.url.render_as_string(hide_password=False)
        try:
            if not self._is_current():
                self._migrate()
        except (sa.exc.DBAPIError, Unavailable) as error:
            why = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error)
            where = self._engine.url.difference_update_query(["password", *NETWORK])
            raise Refused(f"cannot open the database {where}: {why}") from None

    @classmethod
    def in_file(cls, path: Path) -> Self:
        return cls(sa.URL.create("sqlite", database=str(path)).render_as_string())

    @property
    def file(self) -> Path | None:
        """The path of a SQLite database; None for PostgreSQL."""
        return Path(self._engine.url.database or "") if self._engine.name == "sqlite" else None

    def within(self, project: str) -> Self:
        """Another project's view, over the same connections."""
        view = copy.copy(self)
        view.project = project
        return view

    def acting_as(self, actor: str | None) -> Self:
        view = copy.copy(self)
        view.actor = actor
        return view

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A read-only transaction, in which all queries see the same snapshot."""
        with outages.noticed(), self._engine.connect() as connection:
            if self._engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection.execution_options(project=self.project)
            if self._engine.name == "postgresql":
                connection.commit()  # At a rollback, psycopg drops its prepared statements.

    @contextlib.contextmanager
    def glance(self) -> Iterator[sa.Connection]:
        """A connection without a snapshot, for independent queries. It saves two round trips."""
        with outages.noticed(), self._engine.connect() as connection:
            if self._engine.name == "postgresql":
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection.execution_options(project=self.project)

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with outages.noticed(), self._turn(), self._engine.begin() as connection:
            if self._engine.name == "sqlite":
                # Take the write lock now: SQLite cannot wait for it once a transaction has read.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection.execution_options(project=self.project, actor=self.actor)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """Queue this process's writers. SQLite's own waiting polls, so one of many may starve."""
        if self._engine.name != "sqlite":
            yield
            return
        if not self._writer.acquire(timeout=2 * BUSY_SECONDS):
            raise Unavailable(outages.BUSY)
        try:
            yield
        finally:
            self._writer.release()

    def ping(self) -> None:
        with self.read() as connection:
            connection.execute(sa.select(1))

    def close(self) -> None:
        self._engine.dispose()

    def _is_current(self) -> bool:
        """Whether no migration is needed. It only reads, so a busy or full database opens."""
        with self.read() as connection:
            exists = sa.inspect(connection).has_table(VERSIONS.name)
            return exists and connection.scalar(VERSIONS.select()) == schema.REVISION

    def _migrate(self) -> None:
        with self.write() as connection:
            if self._engine.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            if sa.inspect(connection).has_table(VERSIONS.name):
                _upgrade(connection)
            else:
                _create(connection)


def _create(connection: sa.Connection) -> None:
    """Make what the migrations would, without the time that importing and replaying them takes."""
    schema.metadata.create_all(connection, checkfirst=False)
    VERSIONS.create(connection)
    connection.execute(schema.project.insert(), {"name": DEFAULT_PROJECT, "public": False})
    connection.execute(VERSIONS.insert(), {"version_num": schema.REVISION})


def _upgrade(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "speedgate_migrations:.")
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise Refused(f"a newer speedgate wrote this database: upgrade. ({error})") from None


def _engine(text: str) -> sa.Engine:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.make_url("unreadable://")
    if url.get_backend_name() in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg", query=NETWORK | dict(url.query))
        engine = sa.create_engine(url, pool_pre_ping=True, pool_use_lifo=True)
        sa.event.listen(engine, "connect", _prepare_postgresql)
        sa.event.listen(engine, "do_execute", _execute_on_postgresql)
        return engine
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise Refused("SPEEDGATE_DATABASE_URL must be sqlite:///FILE or postgresql://HOST/NAME")
    if sqlite3.sqlite_version_info < (3, 35):  # It lacks RETURNING and DROP COLUMN.
        raise Refused(
            f"this Python has SQLite {sqlite3.sqlite_version}, and speedgate needs 3.35 or newer: "
            "use a newer Python, PostgreSQL (SPEEDGATE_DATABASE_URL) or a service (--server)"
        )
    engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS}, pool_use_lifo=True)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_postgresql(connection: Any, _: Any) -> None:
    connection.execute(PLANNING)
    # Otherwise the server would keep a vanished client's locks for hours.
    connection.execute(
        "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; "
        "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 60000"
    )
    connection.commit()


def _execute_on_postgresql(cursor: Any, statement: str, parameters: Any, context: Any) -> bool:
    """Honour the execution option `binary`, which saves parsing many numbers as text."""
    cursor.execute(statement, parameters, binary=context.execution_options.get("binary"))
    return True


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA foreign_keys = ON")
    # In KiB: enough for the pages that one gate reads.
    connection.execute("PRAGMA cache_size = -16384")
    # Unlike other statements, switching a new file to WAL fails at once if another process has it.
    patiently = tenacity.Retrying(
        retry=tenacity.retry_if_exception(
            lambda error: getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        ),
        stop=tenacity.stop_after_delay(BUSY_SECONDS),
        wait=tenacity.wait_fixed(0.05),
        reraise=True,
    )
    patiently(connection.execute, "PRAGMA journal_mode = WAL")


def project_of(connection: sa.Connection) -> str:
    """The connection's project. Every query must filter by it, or by ids that such a query gave."""
    project: str = connection.get_execution_options()["project"]
    return project


def actor_of(connection: sa.Connection) -> str | None:
    actor: str | None = connection.get_execution_options()["actor"]
    return actor


def scoped(connection: sa.Connection, digest: str) -> str:
    """Make a digest unique to the project. The default project's digests stay unchanged."""
    project = project_of(connection)
    return digest if project == DEFAULT_PROJECT else f"{project}:{digest}"


def take_turns(connection: sa.Connection, topic: str) -> None:
    """Lock a topic within the project until the transaction ends. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        digest = hashlib.sha256(scoped(connection, topic).encode()).digest()
        key = int.from_bytes(digest[:8], signed=True)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(key, sa.BigInteger))))


def among(column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
    """`column IN values`. They are one parameter, so there may be any number of them."""
    return _Among(column, sa.literal(list(values), _list_of(column))).as_comparison(1, 2)


def listed(column: sa.ColumnElement[Any], parameter: str) -> sa.ColumnElement[bool]:
    """`among` for a statement that is built once, and given a list each time."""
    return _Among(column, sa.bindparam(parameter, type_=_list_of(column))).as_comparison(1, 2)


def _list_of(column: sa.ColumnElement[Any]) -> sa.types.TypeEngine[Any]:
    return _TEXTS if isinstance(column.type, sa.Text) else _IDS


_TEXTS = sa.JSON().with_variant(sa.ARRAY(sa.Text), "postgresql")
_IDS = sa.JSON().with_variant(sa.ARRAY(sa.BigInteger), "postgresql")


class _Among(sa.FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _spell(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in among.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY ({values}))"


def insert(connection: sa.Connection, table: sa.Table) -> Any:
    """An INSERT that supports ON CONFLICT, on either database."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


DATABASE_FILE = "speedgate.db"


def await_server(settings: Settings, waiting: Callable[[], None]) -> None:
    """Wait while PostgreSQL is starting or cannot be reached, and call `waiting` once if so.

    A server that answers but refuses us, as for a wrong password, is not waited for.
    """
    engine = _engine(settings.database_url) if settings.database_url else None
    if engine is None or engine.name == "sqlite":
        return
    from psycopg import pq
    from psycopg.conninfo import make_conninfo

    _, given = engine.dialect.create_connect_args(engine.url)
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    address = make_conninfo(**{name: given[name] for name in given.keys() & known}).encode()
    for attempt in itertools.count():
        if pq.PGconn.ping(address) not in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE):
            return
        if not attempt:
            waiting()
        time.sleep(1)


def open_database(settings: Settings) -> Database:
    """Open the configured database, as the default project sees it."""
    if settings.database_url:
        return Database(settings.database_url)
    return Database.in_file(settings.folder() / DATABASE_FILE)
