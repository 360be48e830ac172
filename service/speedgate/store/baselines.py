"""The baselines of results."""

from collections.abc import Collection

import sqlalchemy as sa

from speedgate.model import Baseline
from speedgate.store import database
from speedgate.store.schema import baseline as table
from speedgate.store.schema import result


def of_results(connection: sa.Connection, ids: Collection[int]) -> dict[int, tuple[Baseline, ...]]:
    """Fastest first. Results that have none are left out."""
    columns = table.c["result_id", "name", "value", "speedup", "low", "high", "rsd", "counters"]
    query = sa.select(*columns).where(database.among(table.c.result_id, ids))
    found: dict[int, tuple[Baseline, ...]] = {}
    # Where higher is better, the fastest baseline has the highest value.
    order = sa.case((result.c.higher, -table.c.value), else_=table.c.value)
    for owner, name, value, speedup, low, high, rsd, counters in connection.execute(
        query.join(result).order_by(order, table.c.name)
    ):
        one = Baseline(
            name=name, value=value, speedup=speedup, low=low, high=high, rsd=rsd, counters=counters
        )
        found[owner] = (*found.get(owner, ()), one)
    return found
