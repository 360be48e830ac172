"""The baselines of results."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from speedgate.model import Baseline
from speedgate.store.schema import baseline as table

EVERY = sa.select(
    *table.c["result_id", "name", "value", "speedup", "low", "high", "rsd"],
    sa.cast(table.c.counters, sa.Text),  # Most are empty, and need no parsing.
)
# The ids go in as one parameter, so that the statement is compiled once.
AMONG = {
    "sqlite": table.c.result_id.in_(
        sa.select(sa.func.json_each(sa.bindparam("ids", type_=sa.JSON)).table_valued("value"))
    ),
    "postgresql": table.c.result_id == sa.any_(sa.bindparam("ids", type_=sa.ARRAY(sa.BigInteger))),
}
CHOSEN = {dialect: EVERY.where(among) for dialect, among in AMONG.items()}


def of_results(
    connection: sa.Connection, higher: Mapping[int, bool]
) -> dict[int, tuple[Baseline, ...]]:
    """Fastest first. Results that have none are left out.

    `higher` says for each result's id whether its fastest baseline has the highest value.
    """
    found: dict[int, list[Baseline]] = defaultdict(list)
    query = CHOSEN[connection.dialect.name]
    rows: list[Any] = list(connection.execute(query, {"ids": list(higher)}).all())
    rows.sort(key=lambda row: (-row[2] if higher[row[0]] else row[2], row[1]))
    for owner, name, value, speedup, low, high, rsd, text in rows:
        counters = {} if text == "{}" else json.loads(text)
        one = Baseline(
            name=name, value=value, speedup=speedup, low=low, high=high, rsd=rsd, counters=counters
        )
        found[owner].append(one)
    return {owner: tuple(theirs) for owner, theirs in found.items()}
