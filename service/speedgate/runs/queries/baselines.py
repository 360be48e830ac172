"""The baselines of results."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.database import listed
from speedgate.db.schema import baseline as table
from speedgate.model import Baseline

CHOSEN = (
    sa.select(*table.c["result_id", "name", "value", "speedup", "low", "high", "rsd"])
    .add_columns(sa.cast(table.c.counters, sa.Text))  # Most are empty, and need no parsing.
    .where(listed(table.c.result_id, "ids"))
    .execution_options(binary=True)
)


def of_results(
    connection: Connection, higher: Mapping[int, bool]
) -> dict[int, tuple[Baseline, ...]]:
    """Fastest first. Results that have none are left out.

    `higher` says for each result's id whether its fastest baseline has the highest value.
    """
    found: dict[int, list[Baseline]] = defaultdict(list)
    rows: list[Any] = list(connection.execute(CHOSEN, {"ids": list(higher)}).all())
    rows.sort(key=lambda row: (-row[2] if higher[row[0]] else row[2], row[1]))
    for owner, name, value, speedup, low, high, rsd, text in rows:
        counters = {} if text == "{}" else json.loads(text)
        one = Baseline(
            name=name, value=value, speedup=speedup, low=low, high=high, rsd=rsd, counters=counters
        )
        found[owner].append(one)
    return {owner: tuple(theirs) for owner, theirs in found.items()}
