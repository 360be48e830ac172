"""How a branch's suites stand: for the overview, and for badges."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from speedgate.analysis.trends import chained
from speedgate.formats.overview import Outlook
from speedgate.model import (
    SPEEDUP,
    Direction,
    Level,
    Preset,
    Result,
    SuiteStanding,
    SuiteTrend,
    Summary,
)
from speedgate.store import Database, results, tracks
from speedgate.store.tracks import Entry
from speedgate.usecases.shards import joined

WINDOW = 30
PAGE_SIZE = 25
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


def read_standings(database: Database, asked: Outlook, usual: Sequence[str]) -> Standings:
    """Unless a branch is asked for, it is the first of the `usual` ones that has any."""
    with database.read() as connection:
        branches = tracks.branches(connection, usual)
        branch = asked.base_branch or (branches or usual)[0]
        every = tracks.on_branch(connection, branch)
        chosen = [each for each in every if asked.testbed in (None, each.testbed)]
        start = (asked.page - 1) * PAGE_SIZE
        windows = _windows(connection, chosen[start : start + PAGE_SIZE])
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
    database: Database, suite: str, branch: str | None, testbed: str | None, usual: Sequence[str]
) -> list[Summary]:
    """Its whole runs, latest first; without a testbed, on whichever has the latest commit."""
    with database.read() as connection:
        branch = branch or (tracks.branches(connection, usual) or usual)[0]
        every = tracks.on_branch(connection, branch)
        own = [each for each in every if each.suite == suite and testbed in (None, each.testbed)]
        own = [each for each in own if not each.dirty] or own
        if len(own) > 1:
            tips = [window[0].summary for window in tracks.latest(connection, own, 1)]
            own = [own[tips.index(max(tips, key=lambda each: (each.date, each.run)))]]
        return [entry.summary for window in _windows(connection, own) for entry in window[::-1]]


def read_case(database: Database, summaries: Sequence[Summary], case: str) -> list[Result]:
    """Its results in the first of these runs, or else in the first of the other preset."""
    firsts: dict[Preset, Summary] = {}
    for summary in summaries:
        firsts.setdefault(summary.preset, summary)
    with database.read() as connection:
        for summary in firsts.values():
            for run_id in (summary.run, *summary.shards[::-1]):
                held = results.of_run(connection, run_id)
                if own := [r for r in held if r.suite == summary.suite and r.label == case]:
                    return own
    return []


def _windows(connection: sa.Connection, chosen: Sequence[tracks.Track]) -> list[list[Entry]]:
    return [
        [entry for at, entry in enumerate(window) if not _fragment(entry, window[:at])]
        for window in map(joined, tracks.latest(connection, chosen, WINDOW))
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
        Level(run=each.summary.run, shards=each.summary.shards, date=each.summary.date, value=value)
        for each, value in zip(alike, values, strict=True)
    )
    return SuiteTrend(metric=metric, direction=direction, change=change, levels=levels)
