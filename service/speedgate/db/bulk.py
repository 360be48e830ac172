"""Insert many rows at once. SQLAlchemy's bulk insert spends longer on a row than the database."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pydantic_core
import sqlalchemy as sa

from speedgate.db.schema import Moment


def insert(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """The rows must all have the same keys. Their ids rise in the given order."""
    if not rows:
        return
    names = list(rows[0])
    columns = []
    for name in names:
        values = [row[name] for row in rows]
        convert = _converter(table.c[name].type, connection.dialect)
        columns.append(list(map(convert, values)) if convert else values)
    converted = list(zip(*columns, strict=True))
    quoted = ", ".join(f'"{name}"' for name in names)
    into = f'INSERT INTO "{table.name}" ({quoted})'
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"{into} VALUES ({', '.join('?' * len(names))})", converted)
        return
    # A statement, not COPY, so that its errors are raised like any other's.
    document = pydantic_core.to_json([dict(zip(names, row, strict=True)) for row in converted])
    source = f'json_populate_recordset(NULL::"{table.name}", %s::json)'
    connection.exec_driver_sql(f"{into} SELECT {quoted} FROM {source}", (document.decode(),))


def _converter(kind: sa.types.TypeEngine[Any], dialect: sa.Dialect) -> Callable[[Any], Any] | None:
    usual = kind.dialect_impl(dialect).bind_processor(dialect)
    if isinstance(kind, Moment) and usual:
        return functools.cache(usual)  # A run's results share its date.
    if dialect.name == "sqlite":
        return usual
    if isinstance(kind, sa.LargeBinary):
        return lambda data: rf"\x{data.hex()}"
    return None
