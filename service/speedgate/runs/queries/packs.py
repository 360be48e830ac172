"""A second copy of finished runs' figures, packed so that a gate can read a long history at once.

A gate of 500 rows looks at 50,000 earlier results. As rows of `result`, reading them takes far
longer than judging them. A pack holds a run's figures for one range of series ids.
"""

import functools
import hashlib
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from speedgate.analysis.verdicts.scales import width_of
from speedgate.db import Connection, bulk
from speedgate.db.database import listed
from speedgate.db.schema import pack as table
from speedgate.model import Result

SERIES_IN_PACK = 1024
SERIES, SOURCE, VALUE, WIDTH, YARDSTICK, BASELINE, SPEEDUP, SPEEDUP_WIDTH = COLUMNS = range(8)
"""A record of a pack, as little-endian float64. A result has one for each baseline, or just one.

A width is that of a 95% interval, a text is stored as its `text_digest`, and NaN stands for None.
"""

CHOSEN = (
    sa.select(table.c.run_id, table.c.packed)
    .where(listed(table.c.run_id, "runs"), listed(table.c.number, "numbers"))
    .execution_options(binary=True)
)


@functools.lru_cache(maxsize=4096)
def text_digest(text: str | None) -> int:
    """A digest that a float64 holds exactly. It is 0 for None."""
    return 0 if text is None else int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def add(connection: Connection, by_run: Mapping[int, Mapping[int, Result]]) -> None:
    """`by_run` has each run's results by their series' ids."""
    rows = []
    for run_id, results in by_run.items():
        records = _records(sorted(results.items()))
        for place, own in itertools.groupby(
            records, lambda record: record[SERIES] // SERIES_IN_PACK
        ):
            packed = np.array(list(own), "<f8").tobytes()
            rows.append({"run_id": run_id, "number": place, "packed": packed})
    bulk.insert(connection, table, rows)


def read(
    connection: Connection, run_ids: Sequence[int], series_ids: Collection[int]
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each run's records, in the order given. They may include other series' records."""
    given = {"runs": run_ids, "numbers": list({each // SERIES_IN_PACK for each in series_ids})}
    found: dict[int, list[bytes]] = {run_id: [] for run_id in run_ids}
    for run_id, packed in connection.execute(CHOSEN, given).all():
        found[run_id].append(packed)
    for run_id, parts in found.items():
        if parts:
            yield run_id, np.frombuffer(b"".join(parts), "<f8").reshape(-1, len(COLUMNS))


def _records(results: Iterable[tuple[int, Result]]) -> Iterator[tuple[Any, ...]]:
    for owner, each in results:
        if each.value is not None:
            own = owner, text_digest(each.source), each.value, width_of(each), each.yardstick
            theirs = [(text_digest(b.name), b.speedup, width_of(b)) for b in each.baselines]
            yield from (own + rest for rest in theirs or [(0, np.nan, None)])
