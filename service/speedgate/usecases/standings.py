"""How a branch's suites stand: for the overview, and for badges."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from speedgate.analysis.trends import chained
from speedgate.model import (
    DEFAULT_BRANCH,
    SPEEDUP,
    Direction,
    Level,
    Result,
    SuiteStanding,
    SuiteTrend,
    Summary,
)
from speedgate.store import Database, results, tracks
from speedgate.store.tracks import Entry

BASE_BRANCHES = (DEFAULT_BRANCH, "master")
WINDOW = 30
PAGE_SIZE = 40
PATIENCE = 3
"""How many small imports in a row show that a suite has really shrunk."""


@dataclass(frozen=True, kw_only=True)
class Standings:
    base_branch: str
    branches: tuple[str, ...]
    """Those that could be chosen instead, as far as the recent runs tell."""
    testbeds: tuple[str, ...]
    suites: tuple[SuiteStanding, ...]
    """One page of them, by name and then by testbed."""
    suite_count: int
    """On all the pages."""


def read_standings(
    database: Database, base_branch: str | None = None, testbed: str | None = None, page: int = 1
) -> Standings:
    with database.read() as connection:
        branches = tracks.branches(connection, BASE_BRANCHES)
        branch = base_branch or next(iter(branches), DEFAULT_BRANCH)
        every = tracks.on_branch(connection, branch)
        chosen = [each for each in every if testbed in (None, each.testbed)]
        windows = _windows(connection, chosen[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return Standings(
        base_branch=branch,
        branches=tuple(branches),
        testbeds=tuple(sorted({each.testbed for each in every})),
        suites=tuple(
            SuiteStanding(**vars(window[-1].summary), trend=_trend(window)) for window in windows
        ),
        suite_count=len(chosen),
    )


def read_suite(
    database: Database, suite: str, branch: str | None, testbed: str | None
) -> Summary | None:
    """Its latest whole run; without a testbed, on whichever has the latest commit."""
    with database.read() as connection:
        found = _history(connection, suite, branch, testbed)
    return found[0] if found else None


def read_case(
    database: Database, suite: str, case: str, branch: str | None, testbed: str | None
) -> list[Result]:
    """The case's results in the suite's latest whole run, or in that of the other preset."""
    with database.read() as connection:
        found = _history(connection, suite, branch, testbed)
        latest = {each.preset: each for each in reversed(found)}.values()
        for summary in sorted(latest, key=found.index):
            held = results.of_run(connection, summary.run)
            if own := [r for r in held if r.suite == suite and case in (r.label, r.case_id)]:
                return own
    return []


def _history(
    connection: sa.Connection, suite: str, branch: str | None, testbed: str | None
) -> list[Summary]:
    """Newest first."""
    branch = branch or next(iter(tracks.branches(connection, BASE_BRANCHES)), DEFAULT_BRANCH)
    every = tracks.on_branch(connection, branch)
    own = [each for each in every if each.suite == suite and testbed in (None, each.testbed)]
    own = [each for each in own if not each.dirty] or own
    if len(own) > 1:
        tips = [window[0].summary for window in tracks.latest(connection, own, 1)]
        own = [own[tips.index(max(tips, key=lambda each: (each.date, each.run)))]]
    return [entry.summary for window in _windows(connection, own) for entry in reversed(window)]


def _windows(connection: sa.Connection, chosen: Sequence[tracks.Track]) -> list[list[Entry]]:
    return [
        [entry for at, entry in enumerate(window) if not _fragment(entry, window[:at])]
        for window in tracks.latest(connection, chosen, WINDOW)
    ]


def _fragment(entry: Entry, earlier: Sequence[Entry]) -> bool:
    """Another tool's file does not say that it was filtered, but its size does."""
    own = entry.summary
    usual = max((each.summary.cases for each in earlier[-PATIENCE:]), default=0)
    return own.tool is not None and own.correct == own.cases < usual / 2


def _trend(window: Sequence[Entry]) -> SuiteTrend | None:
    last = next((each for each in reversed(window) if len(each.values[0])), None)
    if last is None:
        return None
    alike = [each for each in window if each.metric == last.metric]
    if last.summary.compared:
        metric, direction, runs = SPEEDUP, Direction.HIGHER, [each.speedups for each in alike]
    else:
        metric, direction, runs = last.metric, last.direction, [each.values for each in alike]
    values, change = chained(runs)
    levels = tuple(
        Level(run=each.summary.run, date=each.summary.date, value=value)
        for each, value in zip(alike, values, strict=True)
    )
    return SuiteTrend(metric=metric, direction=direction, change=change, levels=levels)
