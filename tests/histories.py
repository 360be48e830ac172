"""A branch's history, grown commit by commit, and its alerts."""

import itertools
import random
from datetime import UTC, datetime, timedelta

from speedgate.alerts.detection import catch_up
from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import list_alerts
from speedgate.settings import Settings
from tests.records import run_of, store_runs, timing

DEFAULTS = Settings.model_construct()


def noisy(*levels, noise=0.005, seed=0):
    """`levels` are pairs of a value and how long it lasts."""
    rng = random.Random(seed)
    return [value * rng.lognormvariate(0, noise) for value, count in levels for _ in range(count)]


def commit(number):
    return f"{number:07d}" + "a" * 33


def run_at(number, *results, **fields):
    date = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(hours=number)
    return run_of(*results, **{"commit": commit(number), "date": date} | fields)


def runs_of(start=0, **series):
    """A run for each commit from `start` on. A value of None is a gap."""
    rows = (zip(series, row, strict=True) for row in itertools.zip_longest(*series.values()))
    return [
        run_at(number, *(timing(value, name) for name, value in row if value is not None))
        for number, row in enumerate(rows, start)
    ]


def store(database, runs):
    store_runs(database, runs)


def examined(database, runs=(), settings=DEFAULTS):
    """All the alerts, oldest first, once these runs are in."""
    if runs:
        store(database, runs)
    catch_up(database, settings)
    return list_alerts(database, AlertFilter(limit=200))[::-1]


def span(of):
    return int(of.good.commit[:7]), int(of.bad.commit[:7])
