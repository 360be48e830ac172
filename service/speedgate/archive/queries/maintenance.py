"""Queries over all projects: copy a database to another of either kind, and drop old samples."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database
from speedgate.db.schema import Moment, metadata, project, result, run, sample, token, upload_part
from speedgate.model import Refused

BATCH = 10_000


def is_unused(connection: Connection) -> bool:
    """Whether the database has no runs, no tokens and only the default project."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.text("LOCK TABLE run, token, project"))  # Keep it unused.
    counts = (sa.select(sa.func.count()).select_from(each) for each in (run, token, project))
    return [connection.scalar(count) for count in counts] == [0, 0, 1]


def copy(source: Connection, target: Connection) -> dict[str, int]:
    """Replace the rows of our tables in the target, keeping their ids, and count them."""
    for table in reversed(metadata.sorted_tables):
        target.execute(table.delete())
    counts = dict.fromkeys(metadata.tables, 0)
    for table in metadata.sorted_tables:
        if table is upload_part:  # They are large, and of no use once their upload has ended.
            continue
        query = table.select().order_by(*table.primary_key).execution_options(yield_per=BATCH)
        for rows in source.execute(query).partitions():
            load(target, table, rows)
            counts[table.name] += len(rows)
    settle(target)
    return counts


def load(connection: Connection, table: sa.Table, rows: Iterable[Sequence[Any]]) -> None:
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


def settle(connection: Connection) -> None:
    """After `load`, move PostgreSQL's sequences past the loaded ids and update its statistics."""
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
    """Turn off WAL, so that the database is one file and can be read in a read-only folder."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = DELETE")


def old_samples(
    connection: Connection, than: datetime, after: int, limit: int
) -> tuple[list[int], int | None]:
    """Check the next `limit` results that have samples.

    Return the ids of the old ones, and the id to continue after, or None at the end.
    """
    ids = sa.select(sample.c.result_id).where(sample.c.result_id > after).distinct()
    batch = ids.order_by(sample.c.result_id).limit(limit).scalar_subquery()
    rows = connection.execute(
        sa.select(*result.c["id", "date"]).where(result.c.id.in_(batch))
    ).all()
    return [key for key, date in rows if date < than], max((key for key, _ in rows), default=None)


def delete_samples(connection: Connection, result_ids: list[int]) -> None:
    connection.execute(sample.delete().where(database.among(sample.c.result_id, result_ids)))
