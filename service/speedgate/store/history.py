"""The earlier runs of a base branch that a run may be compared with."""

from dataclasses import dataclass

import sqlalchemy as sa

from speedgate.model import Result, Run, RunStatus
from speedgate.store import results, runs
from speedgate.store.schema import result, run, series
from speedgate.store.series import key as series_key


@dataclass(frozen=True)
class Past:
    """An earlier result, and the run that holds it."""

    result: Result
    run_id: int
    commit: str | None


class History:
    """The finished runs of `branch` that precede `head`, or that reach up to its base commit."""

    def __init__(self, connection: sa.Connection, head: Run, branch: str) -> None:
        self._connection, self._head, self._branch = connection, head, branch
        self._on_branch = sa.and_(
            run.c.branch == branch,
            run.c.status == RunStatus.FINISHED,
            ~run.c.paired,
            run.c.id != head.id,
        )
        at_base = self._last_run_at(head.base) if head.base else None
        self.base_was_measured = at_base is not None
        if at_base is not None:
            self._date, last_id = at_base.date, at_base.id
        elif head.base_date is not None:
            self._date, last_id = head.base_date, runs.LARGEST_ID
        else:
            self._date, last_id = head.date, head.id
        earlier = sa.or_(run.c.date < self._date, run.c.id <= last_id)
        self._eligible = sa.and_(self._on_branch, run.c.date <= self._date, earlier)

    def window(self, of: Result, size: int) -> list[Past]:
        """The series' latest timings, oldest first."""
        query = (
            sa.select(result.c.id, run.c.id, run.c.commit)
            .select_from(result.join(series).join(run))
            .where(
                series.c.key == series_key(self._connection, of),
                series.c.testbed == self._head.testbed,
            )
            .where(self._eligible, result.c.date <= self._date, result.c.value.is_not(None))
            .where(result.c.branch == self._branch)
            .order_by(result.c.date.desc(), result.c.run_id.desc())
            .limit(size)
        )
        # Somebody's uncommitted experiment is the reference only where there is no other. So is
        # the run's own commit: measuring a regression twice must not clear it.
        head, choices = self._head, [query.where(~run.c.dirty), query]
        if head.commit and not (head.dirty or head.base):
            choices.insert(0, choices[0].where(run.c.commit.is_distinct_from(head.commit)))
        rows = next(filter(None, (self._connection.execute(each).all() for each in choices)), [])
        found = results.by_id(self._connection, [row[0] for row in rows])
        return [Past(found[result_id], *origin) for result_id, *origin in reversed(rows)]

    def other_testbed(self, of: Result) -> str | None:
        """A testbed other than the run's own on which the branch has measured this case."""
        query = (
            sa.select(series.c.testbed)
            .select_from(result.join(series).join(run))
            .where(
                series.c.key == series_key(self._connection, of),
                series.c.testbed != self._head.testbed,
            )
            .where(self._on_branch)
        )
        testbed: str | None = self._connection.scalar(query.limit(1))
        return testbed

    def recent_runs(self, limit: int) -> list[Run]:
        """On the run's own testbed, latest first."""
        query = run.select().where(self._eligible, run.c.testbed == self._head.testbed)
        latest = query.order_by(run.c.date.desc(), run.c.id.desc()).limit(limit)
        return runs.where(self._connection, latest)

    def _last_run_at(self, commit: str) -> Run | None:
        same = run.c.commit.startswith(commit, autoescape=True)  # The base may be abbreviated.
        query = run.select().where(self._on_branch, same).order_by(run.c.id.desc()).limit(1)
        found = runs.where(self._connection, query)
        return found[0] if found else None
