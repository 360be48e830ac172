"""A second copy of finished runs' figures, packed so that a gate can read a long history at once.

A gate of 500 rows looks at 50,000 earlier results. As rows of `result`, reading them takes far
longer than judging them. A block holds a run's figures for up to BLOCK series with adjacent ids.
"""

import functools
import hashlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from speedgate.db import Connection, bulk
from speedgate.db.database import listed
from speedgate.db.schema import block as table
from speedgate.model import Result

BLOCK = 1024
SERIES, SOURCE, VALUE, WIDTH, YARDSTICK, BASELINE, SPEEDUP, SPEEDUP_WIDTH = COLUMNS = range(8)
"""A line of a block, as little-endian float64. A result has a line for each baseline, or just one.

A width is that of a 95% interval, a text is stored as its `number`, and NaN stands for None.
"""

CHOSEN = (
    sa.select(table.c.run_id, table.c.packed)
    .where(listed(table.c.run_id, "runs"), listed(table.c.number, "numbers"))
    .execution_options(binary=True)
)


@functools.lru_cache(maxsize=4096)
def number(text: str | None) -> int:
    """A digest that a float64 holds exactly. It is 0 for None."""
    return 0 if text is None else int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def add(connection: Connection, held: Mapping[int, Mapping[int, Result]]) -> None:
    """`held` has each run's results by their series' ids."""
    rows = []
    for run_id, results in held.items():
        lines = _lines(sorted(results.items()))
        for place, own in itertools.groupby(lines, lambda line: line[SERIES] // BLOCK):
            packed = np.array(list(own), "<f8").tobytes()
            rows.append({"run_id": run_id, "number": place, "packed": packed})
    bulk.insert(connection, table, rows)


def read(
    connection: Connection, run_ids: Sequence[int], series_ids: Collection[int]
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each run's lines, in the order given. They may include other series' lines."""
    given = {"runs": run_ids, "numbers": list({each // BLOCK for each in series_ids})}
    found: dict[int, list[bytes]] = {run_id: [] for run_id in run_ids}
    for run_id, packed in connection.execute(CHOSEN, given).all():
        found[run_id].append(packed)
    for run_id, parts in found.items():
        if parts:
            yield run_id, np.frombuffer(b"".join(parts), "<f8").reshape(-1, len(COLUMNS))


def _lines(results: Iterable[tuple[int, Result]]) -> Iterator[tuple[Any, ...]]:
    for owner, each in results:
        if each.value is not None:
            width = None if each.low is None or each.high is None else each.high - each.low
            own = owner, number(each.source), each.value, width, each.yardstick
            theirs = [(number(b.name), b.speedup, b.high - b.low) for b in each.baselines]
            yield from (own + rest for rest in theirs or [(0, np.nan, np.nan)])
