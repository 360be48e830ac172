"""Let pytest-benchmark's own files continue a history that came from data.js."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from speedgate.db import Connection
from speedgate.importing.readers import pytest_benchmark
from speedgate.model import Result, Run
from speedgate.runs.queries import series

MOST_ORDERS = 24
"""In how many orders a test's parameters are tried as its id: all those of four parameters."""


def as_in_data_js(connection: Connection, run: Run) -> Run:
    """Name a pytest-benchmark case as its history from data.js does, if it has such a history.

    data.js has only a test's id, so `test_sum[n=10]` is `test_sum[id=10]` there.
    """
    if run.tool != pytest_benchmark.TOOL:
        return run
    spellings = [
        (index, replace(each, params={"id": "-".join(order)}))
        for index, each in enumerate(run.results)
        if each.params and set(each.params) != {"id"}
        for order in _ids(each)
    ]
    stored = series.ids(connection, [each for _, each in spellings], run.testbed)
    named, taken = list(run.results), {each.key for each in run.results}
    for index, each in itertools.compress(spellings, stored):
        if each.key not in taken and named[index] is run.results[index]:
            named[index] = each
            taken.add(each.key)
    return replace(run, results=tuple(named))


def _ids(result: Result) -> Iterable[Sequence[str]]:
    if label := result.params.get("test id") or result.params.get("id"):
        return [[str(label)]]
    return itertools.islice(itertools.permutations(map(str, result.params.values())), MOST_ORDERS)
