"""Copy every project's rows from one database to another, of either kind."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from speedgate.model import Refused
from speedgate.store.schema import Moment, metadata, project, run, token

BATCH = 10_000


def is_unused(connection: sa.Connection) -> bool:
    """Whether it holds no more than starting a service or a worker leaves."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("LOCK TABLE run, token, project"))  # And that it stays so.
    counts = (sa.select(sa.func.count()).select_from(each) for each in (run, token, project))
    return [connection.scalar(count) for count in counts] == [0, 0, 1]


def copy(source: sa.Connection, target: sa.Connection) -> dict[str, int]:
    """Replace the target's rows, ids and all, and count them by table. The queue's are not ours."""
    for table in reversed(metadata.sorted_tables):
        target.execute(table.delete())
    counts = dict.fromkeys(metadata.tables, 0)
    for table in metadata.sorted_tables:
        query = table.select().order_by(*table.primary_key).execution_options(yield_per=BATCH)
        for rows in source.execute(query).partitions():
            load(target, table, rows)
            counts[table.name] += len(rows)
    settle(target)
    return counts


def load(connection: sa.Connection, table: sa.Table, rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows that have every column, in order."""
    if connection.dialect.name == "sqlite":
        names = table.c.keys()
        connection.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in rows])
        return
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    writers = [_writer(column.type) for column in table.c]
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as stream:
        for row in rows:
            stream.write_row([write(value) for write, value in zip(writers, row, strict=True)])


def _writer(kind: sa.types.TypeEngine[Any]) -> Callable[[Any], Any]:
    if isinstance(kind, sa.JSON):
        return lambda value: None if value is None and kind.none_as_null else json.dumps(value)
    if isinstance(kind, Moment):  # It is in UTC already.
        return lambda value: value and value.replace(tzinfo=None)
    return lambda value: value


def settle(connection: sa.Connection) -> None:
    """After `load`: have PostgreSQL give out ids beyond the loaded ones, and plan for the rows."""
    for table in metadata.sorted_tables if connection.dialect.name == "postgresql" else ():
        if (key := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(f'"{table.name}"', key.name)
            connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(key))))
        connection.execute(sa.text(f'ANALYZE "{table.name}"'))


def snapshot(source: Path, target: Path) -> None:
    """Copy a SQLite database as it is at one moment, even while others write to it."""
    try:
        with (
            contextlib.closing(
                sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)
            ) as old,
            contextlib.closing(sqlite3.connect(target)) as new,
        ):
            old.execute("SELECT version_num FROM alembic_version, run LIMIT 0")
            old.backup(new)
            (verdict,) = new.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        raise Refused(f"cannot copy {source} as a speedgate database: {verdict}")


def seal(path: Path) -> None:
    """Make a SQLite database one file, which can be read from a read-only folder too."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")
