"""The benchmark of scale, on a tiny history. Nothing is timed here."""

import contextlib
import importlib
import re
from pathlib import Path

import pytest
import sqlalchemy as sa

from speedgate.db import Database
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import list_runs, read_run
from tests.support import serving

pytestmark = pytest.mark.slow

SIZE = 700
GROWING = "run|result|baseline|detail|sample|profile|report|summary|track|shift|alert|acceptance"


@pytest.fixture(scope="module")
def scale():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
        for name in ("filling", "reads"):
            importlib.import_module(f"_scale.{name}")
        parts = importlib.import_module("_scale")
        patch.setattr(parts.history, "CASES", 10)
        patch.setattr(parts.history, "FEW_CASES", 5)
        patch.setattr(parts.filling, "RECENT", 3)
        yield parts


@pytest.fixture(scope="module")
def filled(scale, new_sqlite):
    with contextlib.closing(Database(new_sqlite())) as database:
        assert not scale.filling.is_filled(database)
        scale.filling.fill(database, SIZE)
        assert scale.filling.is_filled(database)
        yield database


@pytest.fixture(scope="module")
def http(filled):
    with serving(filled) as service:
        yield service.http


def test_a_copied_run_holds_what_importing_it_would_store(scale, filled):
    (copied,) = list_runs(filled, RunFilter(limit=1, branch=scale.history.OLD_BRANCH))
    past = scale.history.History(SIZE, copied.date)
    planned = [each for each in past.runs if each[1].commit == copied.commit][-1]
    meant = scale.history.measured(past.plan(*planned)).results
    for stored, right in zip(read_run(filled, copied.id).results, meant, strict=True):
        assert stored.key == right.key
        assert stored.source == right.source
        figures = [(each.value, each.low, each.speedup) for each in (stored, right)]
        assert figures[0] == pytest.approx(figures[1], rel=1e-5)


def test_every_route_and_page_is_timed(scale, http):
    description = http.get("/openapi.json").json()
    assert scale.reads.untimed(description) == []
    fewer = [each for each in scale.reads.READS if "/alerts/" not in each.address]
    assert scale.reads.untimed(description, fewer) == ["/api/v1/alerts/{id}", "/alerts/{id}"]


def test_no_read_scans_a_table_that_grows(scale, filled, http):
    ids = scale.reads.landmarks(lambda path: http.get(path).json())
    asked = {}

    def note(connection, cursor, statement, parameters, *_):
        asked[statement] = parameters

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        for read in scale.reads.READS:
            assert http.get(read.address.format(**ids)).status_code == read.status, read.address
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert len(asked) > 40
    with filled.read() as connection:
        for statement, parameters in asked.items():
            steps = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters)
            plan = "\n".join(step.detail for step in steps)
            assert not re.search(rf"SCAN ({GROWING})(_\d+)?\b", plan), (statement, plan)
            # A walk through all the project's rows is right only where a limit cuts it short.
            if re.search(rf"SEARCH ({GROWING}) .*\((status=\? AND )?project=\?\)", plan):
                assert "LIMIT" in statement, (statement, plan)
