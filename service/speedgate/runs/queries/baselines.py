"""The baselines of results."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.database import listed
from speedgate.db.schema import baseline as table
from speedgate.model import Baseline, Direction, Result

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
    rows: Sequence[Any] = connection.execute(CHOSEN, {"ids": list(higher)}).all()
    for owner, name, value, speedup, low, high, rsd, text in rows:
        counters = {} if text == "{}" else json.loads(text)
        one = Baseline(
            name=name, value=value, speedup=speedup, low=low, high=high, rsd=rsd, counters=counters
        )
        found[owner].append(one)
    return {owner: _fastest_first(theirs, higher[owner]) for owner, theirs in found.items()}


def in_order(result: Result) -> Result:
    """The result as it will be read back. An uploaded one may list its baselines in any order."""
    if len(result.baselines) < 2:
        return result
    higher = result.direction is Direction.HIGHER
    return replace(result, baselines=_fastest_first(result.baselines, higher))


def _fastest_first(baselines: Sequence[Baseline], higher: bool) -> tuple[Baseline, ...]:
    sign = -1 if higher else 1
    return tuple(sorted(baselines, key=lambda each: (sign * each.value, each.name)))
