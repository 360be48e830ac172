"""Which changes of one series raise an alert, as its runs come in."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from speedgate.analysis.alerts.review import SeriesState, review
from speedgate.analysis.alerts.series import SeriesValue
from speedgate.model import AlertState, Direction, Series
from tests.histories import noisy

SERIES = Series(id=1, testbed="box", suite="suite", name="work")
START = datetime(2030, 1, 1, tzinfo=UTC)


class Watch:
    """Keeps a series' parts between reviews, as the store does."""

    def __init__(self, values=(), window=200, **fields):
        self.readings, self.parts, self.origin, self.pinned = [], [], (), ()
        self.window = window
        if values:
            self.at_once(values, **fields)

    def at_once(self, values, baseline=None, **fields):
        for value in values:
            run = len(self.readings)
            speedups = {"stock": baseline / value} if baseline else {}
            plain = SeriesValue(
                run, f"c{run}", START + timedelta(run), value, Direction.LOWER, None, {}
            )
            self.readings.append(replace(plain, speedups=speedups, **fields))
        for part in self.look():
            number = part.alert or len(self.parts) + 1
            self.parts[number - 1 : number] = [replace(part, alert=number)]
        return self

    def one_by_one(self, values, **fields):
        for value in values:
            self.at_once([value], **fields)
        assert self.look() == [], "a second review of the same runs changed something"
        return self

    def look(self):
        dossier = SeriesState(
            series=SERIES,
            points=self.readings[-self.window :],
            whole=len(self.readings) < self.window,
            origin=self.origin,
            pinned=self.pinned,
            parts=self.parts,
        )
        found = review(dossier, 0.05)
        self.origin = found.origin
        return found.parts

    def acknowledge(self):
        self.parts = [replace(each, triage=AlertState.ACKNOWLEDGED) for each in self.parts]
        return self

    @property
    def told(self):
        return [f"{each.kind} {each.shift.ended or 'stands'}" for each in self.parts]


def ramp(start=1.0, commits=10, noise=0.0, seed=0):
    return noisy(*((start * 1.012**n, 1) for n in range(1, commits + 1)), noise=noise, seed=seed)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("size", "noise"), [(0.07, 0.003), (0.2, 0.01), (3.0, 0.03)])
def test_a_clear_step_is_reported_at_its_third_run(size, noise, seed):
    values = noisy((1, 15), (1 + size, 8), noise=noise, seed=seed)
    watch = Watch(values[:15]).one_by_one(values[15:17])
    assert watch.told == []
    assert watch.one_by_one(values[17:18]).told == ["step stands"]
    (part,) = watch.one_by_one(values[18:]).parts
    assert part.shift.good.run == 14
    assert part.shift.bad.run == 15
    assert part.shift.change == pytest.approx(size, rel=0.15)


@pytest.mark.parametrize(
    "values",
    [
        noisy((1, 12), (3, 1), (1, 6)),
        noisy((1, 12), (3, 2), (1, 6)),
        noisy((1, 12), (0.3, 1), (1, 6)),
        noisy((1, 12), (0.7, 8)),
        noisy((1, 12), (1.03, 20)),
        [2.9, 3.4] * 20,
        [2.9, 2.9, 3.4, 3.4] * 10,
        random.Random(1).choices([2.9, 3.4], k=80),
        [0.0] * 10,
    ],
    ids=["spike", "burst", "dip", "better", "small", "flips", "pairs", "flapping", "zeros"],
)
def test_these_raise_nothing(values):
    assert Watch().one_by_one(values).told == []


@pytest.mark.parametrize(
    ("before", "after", "direction", "change"),
    [
        (100, 50, "higher", -0.5),
        (100, 105, "lower", 0.05),
        (0, 5, "lower", None),
        (5, 0, "higher", -1),
        (-10, -5, "lower", -0.5),
        (1e-300, 1e300, "lower", None),
        (-1e308, 1e308, "lower", -2),
    ],
)
def test_worse_depends_on_the_direction(before, after, direction, change):
    (part,) = Watch([before] * 6 + [after] * 3, direction=Direction(direction)).parts
    assert (part.shift.before, part.shift.after) == pytest.approx((before, after), rel=1e-12)
    assert part.shift.change == pytest.approx(change)
    assert Watch([after] * 6 + [before] * 6, direction=Direction(direction)).told == []


def test_a_dip_just_before_a_step_does_not_make_it_a_drift():
    assert Watch(noisy((2.8, 20), (1.5, 3), (4.3, 20), noise=0.03)).told == ["step stands"]


def test_nothing_is_compared_across_a_change_of_source():
    watch = Watch(noisy((1, 10)), source="a").one_by_one(noisy((2, 25)), source="b")
    assert watch.told == []
    assert watch.one_by_one(noisy((3, 3)), source="b").told == ["step stands"]
    assert watch.one_by_one(noisy((1, 5)), source="c").told == ["step stands"]


def test_a_step_within_one_commit_is_not_the_codes():
    watch = Watch(noisy((1, 10)), window=60).one_by_one(noisy((1, 3), (1.5, 4)), commit="same")
    assert watch.one_by_one(noisy((1.5, 70))).told == []


def test_three_runs_of_one_slow_commit_show_its_step():
    assert Watch(noisy((1, 10))).one_by_one(noisy((2, 3)), commit="slow").told == ["step stands"]


def test_a_step_that_the_baseline_shares_is_the_machines():
    watch = Watch(noisy((1, 12)), baseline=2).one_by_one(noisy((1.5, 25)), baseline=3)
    assert watch.told == []
    assert watch.one_by_one(noisy((1.8, 3)), baseline=3).told == ["step stands"]
    # The code is mended as the machine slows further.
    assert watch.one_by_one(noisy((1.8, 3)), baseline=3.6).told == ["step recovered"]


def test_a_drift_that_the_baseline_shares_is_the_machines():
    watch = Watch([1.0] * 12, baseline=2)
    for value in ramp(commits=15):
        watch.one_by_one([value], baseline=2 * value)
    assert watch.told == []


@pytest.mark.parametrize("lasted", [3, 8, 20])
def test_a_step_closes_within_three_runs_of_its_recovery_and_the_next_is_new(lasted):
    watch = Watch(noisy((1, 12))).one_by_one(noisy((1.3, lasted), (1, 2), seed=1))
    assert watch.told == ["step stands"]
    assert watch.one_by_one([1.0]).told == ["step recovered"]
    watch.one_by_one(noisy((1, 18), (1.3, 7), seed=2))
    assert watch.told == ["step recovered", "step stands"]


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(("lasted", "fixed"), [(3, 3), (4, 6), (8, 4), (20, 5)])
def test_a_step_that_was_fixed_and_returns_is_new_at_its_third_run(lasted, fixed, noise):
    values = noisy((1, 15), (1.3, lasted), (1, fixed), (1.3, 20), noise=noise)
    watch = Watch(values[:15]).one_by_one(values[15:-17])
    assert watch.told == ["step recovered", "step stands"]
    assert watch.one_by_one(values[-17:]).told == ["step recovered", "step stands"]
    assert watch.parts[1].shift.bad.run == 15 + lasted + fixed


def test_slow_flapping_soon_stops_raising_alerts():
    watch = Watch([2.9] * 5).one_by_one(([3.4] * 5 + [2.9] * 5) * 7)
    assert watch.told == ["step recovered"] * 3


@pytest.mark.parametrize("seed", [5, 8, 9, 16])
def test_the_start_of_a_noisy_slope_is_no_step(seed):
    watch = Watch(noisy((1, 20), noise=0.01, seed=seed))
    assert watch.one_by_one(ramp(noise=0.01, seed=seed + 50)).told == ["drift stands"]


def test_half_a_recovery_is_none():
    assert Watch(noisy((1, 12), (1.4, 5))).one_by_one(noisy((1.15, 12))).told == ["step stands"]


def test_a_further_step_is_new_and_neither_is_drift():
    watch = Watch(noisy((1, 12), (2, 6))).acknowledge().one_by_one(noisy((2.2, 30), seed=1))
    assert [each.shift.change for each in watch.parts] == pytest.approx([1, 0.1], abs=0.02)
    assert watch.told == ["step stands"] * 2


def test_a_step_outlives_the_window_and_still_recovers():
    watch = Watch(noisy((1, 12), (1.3, 3)), window=30).one_by_one(noisy((1.3, 45), seed=1))
    assert watch.told == ["step stands"]
    assert watch.one_by_one(noisy((1, 3))).told == ["step recovered"]


def test_of_an_old_history_only_the_last_step_that_stands_is_raised():
    levels = [(1, 40), (1.5, 40), (1, 40), (1.2, 40), (1.5, 40), (2, 40), (3, 20), (2, 40)]
    watch = Watch(noisy(*levels), window=1000)
    watch.window = 50
    assert [each.shift.bad.run for each in watch.one_by_one(noisy((2, 5))).parts] == [200]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("lead", "noise"), [(1, 0), (20, 0), (5, 0.002), (20, 0.005), (20, 0.01)])
def test_ten_small_commits_are_one_drift(lead, noise, seed):
    values = noisy((1, lead), noise=noise, seed=seed + 9) + ramp(noise=noise, seed=seed)
    after = noisy((1.012**10, 12), noise=noise, seed=seed + 5)
    assert Watch(values).told == Watch(values + after).told == ["drift stands"]
    watch = Watch().one_by_one(values)
    assert watch.told == ["drift stands"]
    (part,) = watch.one_by_one(after).parts
    assert part.shift.change == pytest.approx(0.127, abs=0.025)


def test_drift_does_not_recur_once_acknowledged_but_more_of_it_is_new():
    top = 1.012**10
    watch = Watch([1.0] * 10 + ramp() + [top] * 3, window=40).acknowledge()
    assert watch.one_by_one(noisy((top, 45))).told == ["drift stands"]
    assert watch.one_by_one(ramp(top)).told == ["drift stands"] * 2
    assert watch.parts[1].shift.before == pytest.approx(top)
    assert watch.one_by_one([1.0] * 4).told == ["drift recovered"] * 2


def test_drift_is_found_on_top_of_a_step_and_far_from_its_reference():
    watch = Watch(noisy((1, 10), (2, 10)), window=30).one_by_one(noisy((2, 30)) + ramp(2))
    assert watch.told == ["step stands", "drift stands"]
    assert watch.parts[1].shift.before == pytest.approx(2, rel=0.01)
