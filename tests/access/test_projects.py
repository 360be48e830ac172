from dataclasses import replace

import pytest

from speedgate.gate.service import preview
from speedgate.history.queries import points
from speedgate.model import Direction, NotFound, Policy
from speedgate.runs.queries import series
from speedgate.runs.schemas import Labels, RunFilter
from speedgate.runs.serialization import digest, write_export
from speedgate.runs.service import list_runs, read_run
from tests.importing.files import import_file
from tests.records import run_of, stored, timing


def test_projects_share_no_run_and_no_series(database):
    other, export = database.within("other"), write_export([run_of(timing(1))])
    ours, theirs = (import_file(each, export, Labels())[0].id for each in (database, other))
    assert [
        [run.id for run in list_runs(each, RunFilter(limit=9))] for each in (database, other)
    ] == [[1], [2]]
    assert ours == 1
    assert theirs == 2
    with pytest.raises(NotFound):
        read_run(other, ours)
    third = database.within("third")
    assert preview(third, stored(third, timing(9)), Policy()).outcome == "inconclusive"
    with other.read() as connection:
        assert [series.get(connection, each) is None for each in (1, 2)] == [True, False]


def test_a_series_has_the_values_of_one_branch_in_commit_order(database):
    early = run_of().date
    stored(database, timing(2, baseline=4))
    stored(database, timing(9), branch="feature")
    stored(database, timing(1, direction=Direction.HIGHER, exact=True), date=early)
    with database.read() as connection:
        first, second = points.read(
            connection, series.get(connection, 1), "main", 10, points.Bounds()
        ).points
    assert first.value == 1
    assert first.direction == "higher"
    assert first.exact
    assert second.value == 2
    assert second.baselines[0].speedup == 2


def test_the_digest_of_a_run_is_what_the_first_release_stored():
    moment = run_of().date.replace(hour=0, minute=0, day=1, month=1)
    run = run_of(timing(1.0, baseline=2.0), date=moment, created=moment)
    assert digest(run) == "79cd47899ed781e6cb61ff57cae466eb2d01ce2d4a27c4fb2d187f7cd7f6aee1"
    assert digest(replace(run, tool="go")) != digest(run)
