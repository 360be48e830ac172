"""What is particular to peak memory in the gate."""

import math

import pytest

from speedgate.gate.service import preview
from speedgate.model import Base, Policy, Status
from tests.histories import examined
from tests.records import stored, timing
from tests.support import only_sqlite

pytestmark = only_sqlite


def peak(mebibytes, baseline=None, **fields):
    fields |= {"metric": "peak_memory", "unit": "bytes", "spread": 0}
    return timing(mebibytes * 2**20, baseline=baseline and baseline * 2**20, **fields)


def judged(database, *results, policy=None, **fields):
    run_id = stored(database, *results, memory=True, **fields)
    return preview(database, run_id, policy or Policy())


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (2, 2.9, "unchanged"),
        (2.9, 2, "unchanged"),
        (2, 3.2, "regressed"),
        (3.2, 2, "improved"),
        (100, 103, "unchanged"),
        (100, 107, "regressed"),
    ],
)
def test_a_change_must_pass_the_floor_and_the_threshold(database, paired, base, head, verdict):
    for _ in range(0 if paired else 5):
        stored(database, peak(base))
    pairs = Base(status=Status.OK, log_ratios=(math.log(head / base),) * 4) if paired else None
    (row,) = judged(database, peak(head, base=pairs), paired=paired).rows
    assert row.verdict == verdict


def test_a_baseline_that_grew_too_is_no_excuse(database):
    stored(database, peak(10, baseline=20))
    assert judged(database, peak(20, baseline=40)).outcome == "regression"


def test_memory_meets_no_speedup_floor_and_stays_out_of_the_geomean(database):
    stored(database, timing(1), peak(20, baseline=10))
    report = judged(database, timing(1.02), peak(20, baseline=10), policy=Policy(min_speedup=1))
    assert report.outcome == "pass"
    assert report.change == pytest.approx(0.02)


@pytest.mark.parametrize(("head", "alerts"), [(2.9, 0), (3.2, 1)])
def test_alerts_keep_to_the_floor_too(database, head, alerts):
    for value in [2] * 8 + [head] * 4:
        stored(database, peak(value))
    assert len(examined(database)) == alerts
