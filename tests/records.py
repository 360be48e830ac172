"""Runs with chosen figures, for testing what is done with measurements."""

import itertools
import math
from datetime import UTC, datetime, timedelta

from speedgate.archive.records import Archive
from speedgate.archive.storing import store_archive
from speedgate.model import Base, Baseline, Result, Run, RunStatus, Status

_minutes = itertools.count()


def timing(value, name="work", spread=0.005, baseline=None, **fields):
    """A result; `baseline` is the time of its one baseline."""
    baselines = ()
    if baseline:
        ratio = baseline / value
        interval = {"low": ratio / (1 + spread), "high": ratio * (1 + spread)}
        baselines = (Baseline(name="stock", value=baseline, speedup=ratio, **interval),)
    defaults = {"suite": "suite", "status": Status.OK, "baselines": baselines}
    interval = {"low": value / (1 + spread), "high": value * (1 + spread)}
    return Result(name=name, value=value, **interval, **defaults | fields)


def paired(old, new, name="work", noise=0.002, **fields):
    """A paired run's result, from eight pairs."""
    ratios = tuple(math.log(new / old) + noise * side for side in (1, -1) * 4)
    base = Base(status=Status.OK, log_ratios=ratios, rsd=0.03)
    return timing(new, name, base=base, rsd=0.02, **fields)


def untimed(status, name="work", message="because"):
    return Result(suite="suite", name=name, status=Status(status), message=message)


def run_of(*results, **fields):
    """A finished run, dated after every earlier one."""
    date = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=next(_minutes))
    defaults = {"suites": ("suite",), "status": RunStatus.FINISHED, "testbed": "box", "date": date}
    return Run(results=results, done=len(results), **defaults | fields)


def store_runs(database, runs):
    return store_archive(database, Archive(tuple(runs)))


def stored(database, *results, **fields):
    return store_runs(database, [run_of(*results, **fields)]).runs[0].id
