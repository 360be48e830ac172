"""Let pytest-benchmark's own files continue a history that came from data.js."""

import itertools
from dataclasses import replace

from speedgate.child.naming import pytest_id
from speedgate.db import Connection
from speedgate.importing.readers import pytest_benchmark
from speedgate.model import Run
from speedgate.runs.queries import series


def as_in_data_js(connection: Connection, run: Run) -> Run:
    """Name a pytest-benchmark case as its history from data.js does, if it has such a history.

    data.js has only a test's id, so `test_sum[n=10]` is `test_sum[id=10]` there.
    """
    if run.tool != pytest_benchmark.TOOL:
        return run
    spellings = [
        (index, replace(each, params={"id": pytest_id(each.params)}))
        for index, each in enumerate(run.results)
        if each.params
    ]
    stored = series.ids(connection, [each for _, each in spellings], run.testbed)
    named, taken = list(run.results), {each.key for each in run.results}
    for index, each in itertools.compress(spellings, stored):
        if each.key not in taken:
            named[index] = each
            taken.add(each.key)
    return replace(run, results=tuple(named))
