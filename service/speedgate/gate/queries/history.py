"""The earlier runs of a base branch that a run may be compared with."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.analysis.verdicts.history import RECENT as SHORTEST_WINDOW
from speedgate.analysis.verdicts.history import WINDOW
from speedgate.db import Connection, database, project_of
from speedgate.db.schema import result, run
from speedgate.db.schema import series as series_table
from speedgate.gate.queries.windows import WindowReader, Windows
from speedgate.model import Ancestry, Result, Run, RunStatus, Status, is_commit_id, same_commit
from speedgate.model.commits import SHORTEST_ID
from speedgate.runs.queries import ancestry, results, runs, series

MOST_VALUES = 50_000
"""A run of many rows gets a shorter window, so that judging it reads no more values than this."""
MOST_RERUNS = 7
RUNS_TRACED = 2_000
"""How many of the branch's latest runs are looked up in the ancestry."""
RUNS_AT_HAND = 120
"""This many recent runs are read without first asking which series they hold."""


def _in_time(date: sa.ColumnElement[Any], run_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    last = sa.bindparam("last_date", type_=date.type)
    return sa.and_(date <= last, sa.or_(date < last, run_id <= sa.bindparam("last_run")))


# Built once: building these statements takes longer than running most of them.
FINISHED = sa.and_(runs.FINISHED, ~run.c.paired, run.c.id != sa.bindparam("head"))
COMPARABLE = sa.and_(
    runs.OURS,
    run.c.branch == sa.bindparam("branch"),
    run.c.testbed == sa.bindparam("testbed"),
    FINISHED,
)
USABLE = sa.and_(
    COMPARABLE,
    ~run.c.dirty | sa.bindparam("dirty_too", type_=sa.Boolean),
    ~database.listed(run.c.id, "unwanted"),
)
# It has no condition on the branch, so that the database uses the commit's index.
AT_COMMIT = sa.select(*run.c["id", "date", "commit", "branch", "testbed", "dirty"]).where(
    runs.SPELT, runs.OURS.is_(True), FINISHED
)
RECENT = (
    run.select()
    .where(COMPARABLE, _in_time(run.c.date, run.c.id))
    .order_by(run.c.date.desc(), run.c.id.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)
FIRST = run.select().where(COMPARABLE).order_by(run.c.date, run.c.id).limit(SHORTEST_WINDOW)
AT_HAND = RECENT.with_only_columns(run.c.id).where(USABLE).limit(RUNS_AT_HAND)
ELIGIBLE = sa.and_(
    result.c.branch == sa.bindparam("branch"),
    _in_time(result.c.date, result.c.run_id),
    # A subquery, because a planner without statistics may start a join at the wrong table.
    database.listed(result.c.run_id, "at_hand")
    | sa.select(USABLE).where(run.c.id == result.c.run_id).scalar_subquery(),
)
_window = (
    sa.select(result.c.run_id)
    .where(result.c.series_id == series_table.c.id, result.c.value.is_not(None), ELIGIBLE)
    .order_by(result.c.date.desc(), result.c.run_id.desc())
    .limit(sa.bindparam("size", type_=sa.Integer))
    .correlate(series_table)
)
_holder, _lateral = run.alias(), _window.lateral()
HOLDING = {
    dialect: sa.select(_holder.c.id)
    .select_from(joined)
    .where(database.listed(series_table.c.id, "series"))
    .group_by(_holder.c.id)
    .order_by(_holder.c.date.desc(), _holder.c.id.desc())
    for dialect, joined in {
        "sqlite": series_table.join(_holder, _holder.c.id.in_(_window)),  # It has no LATERAL.
        "postgresql": series_table.join(_lateral, sa.true()).join(
            _holder, _holder.c.id == _lateral.c.run_id
        ),
    }.items()
}
"""The runs that hold the latest results of some series, latest first."""
TRACED = RECENT.with_only_columns(*run.c["id", "commit", "date", "created"]).limit(RUNS_TRACED)
LAST_STATUS = (
    sa.select(result.c.status)
    .where(
        result.c.series_id == sa.bindparam("series"), result.c.status != Status.SKIPPED, ELIGIBLE
    )
    .order_by(result.c.date.desc(), result.c.run_id.desc())
    .limit(1)
)
_other = series_table.alias()
_measured = sa.select(result.c.branch).where(
    result.c.series_id == _other.c.id, result.c.branch == sa.bindparam("branch")
)
ELSEWHERE = sa.select(
    series_table.c.key,
    sa.select(_other.c.testbed)
    .where(_other.c.key == series_table.c.key, database.listed(_other.c.testbed, "testbeds"))
    .where(_measured.limit(1).scalar_subquery().is_not(None))
    .order_by(_other.c.testbed.desc())
    .limit(1)
    .scalar_subquery(),
).where(
    database.listed(series_table.c.key, "keys"), series_table.c.testbed == sa.bindparam("testbed")
)


class BranchHistory:
    """The finished runs of `branch` that precede `head`, or that reach up to its base commit."""

    def __init__(self, connection: Connection, head: Run, branch: str) -> None:
        self._connection, self._head, self._branch = connection, head, branch
        self._given: dict[str, Any] = {"head": head.id, "branch": branch, "testbed": head.testbed}
        self._given["project"] = project_of(connection)
        at_base = self._runs_at(head.base, branch)
        self._at_base = {each.id for each in at_base}
        self.base_was_measured = bool(at_base)
        if at_base:
            self._end_at(*max((each.date, each.id) for each in at_base))
        elif head.base_date is not None:
            self._end_at(head.base_date, runs.LARGEST_ID)
        else:
            self._end_at(head.date, head.id)
        self.reruns = _reruns(connection, head, self._runs_at(head.commit, head.branch))
        """The other runs of head's code, newest first. They are judged together with it."""
        self._given["unwanted"] = self.strangers = self._strangers(
            ancestry.of_run(connection, head.id)
        )
        """Earlier runs at commits that head does not descend from, as after a force-push."""
        self.only_later = False
        """The branch has no earlier runs, so its first later runs are used instead."""
        if head.branch != branch and not self.recent_runs(1):
            for last in runs.asked(connection, FIRST, self._given)[-1:]:
                self._end_at(last.date, last.id)
                self.only_later = True

    def windows(self, of: Sequence[Result], owners: Sequence[int | None]) -> Windows:
        """The latest results of these results' series, whose distinct ids are `owners`."""
        head = self._head
        # Use dirty runs only if there are no others. The same goes for runs of head's own commit,
        # or measuring a regression twice would clear it.
        found_at = [] if head.dirty else self._runs_at(head.commit, self._branch)
        own = {each.id for each in found_at if same_commit(each.commit, head.commit)}
        linked = [each.id for each in self.reruns if head.rerun_of or each.rerun_of]
        never = [*self.strangers, *linked]
        choices: list[dict[str, Any]] = [
            {"dirty_too": too, "unwanted": never} for too in (False, True)
        ]
        if own := own - (self._at_base if head.branch != self._branch else set()):
            choices.insert(0, {"dirty_too": False, "unwanted": [*never, *own]})
        size = min(WINDOW, max(SHORTEST_WINDOW, MOST_VALUES // max(sum(map(bool, owners)), 1)))
        found = WindowReader(self._connection, owners, of, size)
        for choice in choices:
            if lacking := found.with_fewer_than(1):
                self._gather(found, lacking, self._given | choice)
        return found.windows(self._at_base)

    def was_broken(self, of: Result) -> bool:
        """Whether the case was wrong or failed when the branch last measured it."""
        (owner,) = series.ids(self._connection, [of], self._head.testbed)
        given: dict[str, Any] = self._given | {"series": owner, "dirty_too": False, "at_hand": []}
        status = self._connection.scalar(LAST_STATUS, given)
        return status is not None and Status(status).broken

    def other_testbeds(self, of: Sequence[Result]) -> list[str | None]:
        """For each result, another testbed than the run's on which the branch has measured it."""
        others = set(runs.testbeds(self._connection, self._branch)) if of else set()
        if not (others := others - {self._head.testbed}):
            return [None] * len(of)
        keys = [series.key(self._connection, each) for each in of]
        given = self._given | {"keys": keys, "testbeds": list(others)}
        found: dict[str, str | None] = dict(self._connection.execute(ELSEWHERE, given).all())
        return [found.get(key) for key in keys]

    def recent_runs(self, limit: int) -> list[Run]:
        """On the run's own testbed, latest first."""
        given = self._given | {"limit": limit, "dirty_too": True}
        return runs.asked(self._connection, RECENT.where(USABLE), given)

    def dropped_since(self, earlier: Run) -> list[Result]:
        """The earlier run's results that neither this run nor another shard of its commit has."""
        head = self._head
        shards = [
            each.id for each in (head, *self.reruns, *self._runs_at(head.commit, head.branch))
        ]
        present = sa.select(result.c.series_id).where(
            database.among(result.c.run_id, set(shards) - {earlier.id})
        )
        query = sa.select(result.c.id).where(
            result.c.run_id == earlier.id,
            result.c.value.is_not(None),
            result.c.series_id.not_in(present.correlate(None)),
        )
        ids = self._connection.scalars(query).all()
        return list(results.by_id(self._connection, ids).values()) if ids else []

    def _strangers(self, known: Ancestry | None) -> list[int]:
        """If no ancestor has been measured at all, the dates decide and there are none."""
        if known is None:
            return []
        ancestors = {each[:SHORTEST_ID] for each in known.commits}
        traced = [
            row for row in self._connection.execute(TRACED, self._given) if is_commit_id(row.commit)
        ]
        others = [row for row in traced if row.commit[:SHORTEST_ID] not in ancestors]
        if known.since:  # A run without a commit date has that of its upload, which proves nothing.
            others = [row for row in others if known.since < row.date != row.created]
        return [row.id for row in others] if len(others) < len(traced) else []

    def _end_at(self, date: datetime, run_id: int) -> None:
        self._given |= {"last_date": date, "last_run": run_id}

    def _runs_at(self, commit: str | None, branch: str) -> Sequence[Any]:
        """The ids and dates of a commit's runs. Either side may have abbreviated its id."""
        if commit is None:
            return []
        rows = self._connection.execute(AT_COMMIT, self._given | runs.spellings(commit))
        found = [each for each in rows if each.branch == branch]
        for better in (
            lambda each: same_commit(each.commit, commit),
            lambda each: each.testbed == self._head.testbed,
            lambda each: not each.dirty,
        ):
            found = list(filter(better, found)) or found
        return found

    def _gather(self, found: WindowReader, wanted: set[int], given: dict[str, Any]) -> None:
        """The latest runs usually fill every window. Older ones are looked up series by series."""
        at_hand = self._connection.scalars(AT_HAND, given).all()
        found.add(at_hand, wanted)
        if len(at_hand) == RUNS_AT_HAND and (wanted := wanted & found.with_fewer_than(found.size)):
            given |= {"at_hand": at_hand, "series": list(wanted), "size": found.size}
            older = self._connection.scalars(HOLDING[self._connection.dialect.name], given).all()
            found.add([each for each in older if each not in at_hand], wanted)


def _reruns(connection: Connection, head: Run, at_commit: Sequence[Any]) -> list[Run]:
    """Runs of head's clean commit, and reruns that `gate` made, if they share a series with it."""
    first = head.rerun_of or head.created
    made = (run.c.rerun_of == first) | ((run.c.created == first) & (head.rerun_of is not None))
    ids = set(connection.scalars(sa.select(run.c.id).where(run.c.created >= first, made)))
    same = (each for each in at_commit if same_commit(each.commit, head.commit))
    clean = {each.id for each in same if not (each.dirty or head.dirty)}
    if not (ids := (ids | clean) - {head.id}):
        return []
    ours = sa.select(result.c.series_id).where(result.c.run_id == head.id).correlate(None)
    sharing = sa.select(result.c.run_id).where(
        database.among(result.c.run_id, ids), result.c.series_id.in_(ours)
    )
    found = runs.by_id(connection, connection.scalars(sharing.distinct()).all())
    alike = (
        each
        for each in found
        if (each.branch, each.commit) == (head.branch, head.commit) or each.id in clean
    )
    if head.tool and not head.commit:  # The runs of one file differ only in their dates.
        alike = (each for each in alike if each.date == head.date)
    finished = (each for each in alike if each.status is RunStatus.FINISHED)
    return [each for each in finished if not (each.paired or each.hidden)][:MOST_RERUNS]
