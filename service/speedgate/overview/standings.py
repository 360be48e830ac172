"""How a branch's suites stand: for the overview, and for badges."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from speedgate.analysis.changes.trends import chained
from speedgate.db import Connection, Database
from speedgate.model import Direction, Preset, Result
from speedgate.overview import queries
from speedgate.overview.model import SPEEDUP, Level, SuiteStanding, SuiteTrend, Summary
from speedgate.overview.queries import StoredSummary
from speedgate.overview.schemas import OverviewQuery
from speedgate.runs.queries import decisions, results

WINDOW = 30
PAGE_SIZE = 25
PATIENCE = 3
"""After this many small imports in a row, the suite is assumed to have really shrunk."""


@dataclass(frozen=True, kw_only=True)
class Standings:
    base_branch: str
    branches: tuple[str, ...]
    """The other branches that can be chosen, judging by the recent runs."""
    testbeds: tuple[str, ...]
    suites: tuple[SuiteStanding, ...]
    """One page of them, by name and then by testbed."""
    suite_count: int
    """The number of suites on all the pages."""
    hidden_suites: tuple[str, ...]


def read_standings(database: Database, asked: OverviewQuery, usual: Sequence[str]) -> Standings:
    """Without a requested branch, use the first of the `usual` ones that has any suite."""
    with database.read() as connection:
        branches = queries.branches(connection, usual)
        branch = asked.base_branch or (branches or usual)[0]
        every = queries.on_branch(connection, branch)
        chosen = [each for each in every if asked.testbed in (None, each.testbed)]
        start = (asked.page - 1) * PAGE_SIZE
        windows = _windows(connection, chosen[start : start + PAGE_SIZE])
        hidden = decisions.hidden_suites(connection)
    return Standings(
        base_branch=branch,
        branches=tuple(branches),
        testbeds=tuple(sorted({each.testbed for each in every})),
        suites=tuple(
            SuiteStanding(**vars(window[-1].summary), trend=_trend(window)) for window in windows
        ),
        suite_count=len(chosen),
        hidden_suites=tuple(sorted(hidden)),
    )


def read_suite(
    database: Database, suite: str, branch: str | None, testbed: str | None, usual: Sequence[str]
) -> list[Summary]:
    """A suite's complete runs, latest first. By default, on the testbed with the latest commit."""
    with database.read() as connection:
        branch = branch or (queries.branches(connection, usual) or usual)[0]
        every = queries.on_branch(connection, branch)
        own = [each for each in every if each.suite == suite and testbed in (None, each.testbed)]
        own = [each for each in own if not each.dirty] or own
        if len(own) > 1:
            tips = [window[0].summary for window in queries.latest(connection, own, 1)]
            own = [own[tips.index(max(tips, key=lambda each: (each.date, each.run)))]]
        return [entry.summary for window in _windows(connection, own) for entry in window[::-1]]


def read_case(database: Database, summaries: Sequence[Summary], case: str) -> list[Result]:
    """A case's results in the first of these runs, or else in the first run of the other preset."""
    firsts: dict[Preset, Summary] = {}
    for summary in summaries:
        firsts.setdefault(summary.preset, summary)
    with database.read() as connection:
        for summary in firsts.values():
            for run_id in (summary.run, *summary.shards[::-1]):
                held = results.of_run(connection, run_id)
                if own := [
                    r
                    for r in held
                    if r.suite == summary.suite and case in (r.label, r.case_id, r.title)
                ]:
                    return own
    return []


def _windows(
    connection: Connection, chosen: Sequence[queries.SuiteOnTestbed]
) -> list[list[StoredSummary]]:
    """The last WINDOW runs of each. A commit's files count as one run, however many they are."""
    found: dict[queries.SuiteOnTestbed, list[StoredSummary]] = {}
    limit = WINDOW + 1
    while lacking := [each for each in chosen if each not in found]:
        for each, files in zip(lacking, queries.latest(connection, lacking, limit), strict=True):
            commits = [list(same) for _, same in itertools.groupby(files, _place)]
            # The oldest commit that was read may have more files, so one more is needed.
            if len(commits) > WINDOW or len(files) < limit:
                joined = [entry for same in commits[-WINDOW:] for entry in _join_shards(same)]
                found[each] = joined[-WINDOW:]
        limit *= 6
    return [
        [entry for at, entry in enumerate(found[each]) if not _fragment(entry, found[each][:at])]
        for each in chosen
    ]


def _fragment(entry: StoredSummary, earlier: Sequence[StoredSummary]) -> bool:
    """Whether an imported run seems to be filtered: it has under half the usual number of cases."""
    own = entry.summary
    usual = max((each.summary.cases for each in earlier[-PATIENCE:]), default=0)
    return own.tool is not None and not own.broken and own.cases < usual / 2


def _trend(window: Sequence[StoredSummary]) -> SuiteTrend | None:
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


def _join_shards(files: Sequence[StoredSummary]) -> list[StoredSummary]:
    """Merge one commit's shards. A run that repeats a case is a rerun, and stays separate."""
    *earlier, whole = files
    reruns = []
    for entry in reversed(earlier):
        if _complements(entry, whole):
            whole = _with(whole, entry)
        else:
            reruns.append(entry)
    return [*reversed(reruns), whole]


def _place(entry: StoredSummary) -> object:
    """Runs with the same key may be shards. Our own runs never are, so each gets its own key."""
    own = entry.summary
    return own.commit if own.tool and own.commit and not own.dirty else own.run


def _complements(one: StoredSummary, other: StoredSummary) -> bool:
    """Whether two runs share no case. A run without values is merged, so its failures show."""
    ours, theirs = one.values[0], other.values[0]
    if not (len(ours) and len(theirs)):
        return True
    alike = (one.metric, one.direction) == (other.metric, other.direction)
    return alike and not np.isin(ours, theirs).any()


def _with(whole: StoredSummary, shard: StoredSummary) -> StoredSummary:
    parts = [each.summary for each in (whole, shard)]
    compared = sum(each.compared for each in parts)
    logs = sum(each.compared * math.log(each.speedup) for each in parts if each.speedup)
    summary = replace(
        whole.summary,
        shards=(shard.summary.run, *whole.summary.shards),
        cases=sum(each.cases for each in parts),
        incorrect=sum(each.incorrect for each in parts),
        failed=sum(each.failed for each in parts),
        checked=sum(each.checked for each in parts),
        unchecked_speedups=sum(each.unchecked_speedups for each in parts),
        compared=compared,
        speedup=math.exp(logs / compared) if compared else None,
    )
    keys = np.concatenate([whole.values[0], shard.values[0]])
    return replace(
        whole if len(whole.values[0]) else shard,
        summary=summary,
        values=(keys, np.concatenate([whole.values[1], shard.values[1]])),
        speedups=(keys, np.concatenate([whole.speedups[1], shard.speedups[1]])),
    )
