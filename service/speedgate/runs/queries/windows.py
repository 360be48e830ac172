"""Read the latest values of many series in one query, as a short index range for each."""

import itertools
import json
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.schema import baseline, result


class Columns(NamedTuple):
    """A series' results, oldest first. A width is that of a 95% interval."""

    runs: Sequence[int]
    sources: Sequence[str | None]
    values: Sequence[float]
    widths: Sequence[float | None]
    yardsticks: Sequence[float | None]
    speedups: Sequence[Any]
    """None where a result lacks the baseline that was asked for."""
    speedup_widths: Sequence[float | None]

    def where(self, kept: Sequence[object]) -> "Columns":
        return Columns._make(list(itertools.compress(column, kept)) for column in self)


class Windows:
    """Reads the last `:size` values of each series. `eligible` must fix the branch."""

    def __init__(self, eligible: sa.ColumnElement[bool]) -> None:
        self._queries = {sqlite: _query(eligible, sqlite=sqlite) for sqlite in (True, False)}

    def read(
        self, connection: Connection, baselines: Mapping[int, str | None], given: dict[str, Any]
    ) -> Iterator[tuple[int, Columns]]:
        """Read each series in `baselines`, with its speedups over the baseline named there."""
        sqlite = connection.dialect.name == "sqlite"
        given = given | {"baselines": json.dumps(baselines)}
        with connection.execute(self._queries[sqlite], given) as answer:
            # The driver's own tuples: these values need no conversion, and there are very many.
            rows: Sequence[Any] = answer.cursor.fetchall()
        if sqlite:
            for series_id, group in itertools.groupby(rows, operator.itemgetter(0)):
                yield series_id, Columns._make(list(zip(*group, strict=True))[1:])
        else:
            for series_id, *found in rows:
                if found[0]:
                    yield series_id, Columns._make(each[::-1] for each in found)


def _query(eligible: sa.ColumnElement[bool], *, sqlite: bool) -> sa.Select[Any]:
    document = sa.bindparam("baselines", type_=sa.Text)
    pairs = (
        sa.func.json_each(document)
        if sqlite
        else sa.func.json_each_text(sa.cast(document, sa.JSON))
    )
    wanted = pairs.table_valued("key", "value")
    owner = sa.cast(wanted.c.key, sa.BigInteger)
    latest = (
        sa.select(result.c.id)
        .where(result.c.series_id == owner, result.c.value.is_not(None), eligible)
        .order_by(result.c.date.desc(), result.c.run_id.desc())
        .limit(sa.bindparam("size", type_=sa.Integer))
        .correlate(wanted)
    )
    old = result.alias() if sqlite else result
    named = sa.and_(baseline.c.result_id == old.c.id, baseline.c.name == wanted.c.value)
    columns = (
        *old.c["run_id", "source", "value"],
        (old.c.high - old.c.low).label("width"),
        old.c.yardstick,
        baseline.c.speedup,
        (baseline.c.high - baseline.c.low).label("speedup_width"),
    )
    if sqlite:  # SQLite has neither LATERAL nor arrays.
        joined = wanted.join(old, old.c.id.in_(latest)).outerjoin(baseline, named)
        query = sa.select(old.c.series_id, *columns).select_from(joined)
        return query.order_by(*old.c["series_id", "date", "run_id"])
    window = latest.with_only_columns(*columns).outerjoin_from(result, baseline, named).subquery()
    # With no join at their level, the aggregates keep the subquery's order. They are left untyped,
    # or SQLAlchemy would copy every array.
    arrays = sa.select(*(sa.Function[Any]("array_agg", each) for each in window.c)).lateral()
    query = sa.select(owner, arrays).select_from(wanted.join(arrays, sa.true()))
    return query.execution_options(binary=True)
