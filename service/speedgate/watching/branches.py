"""Take one watched branch a step further: measure its head, compare it, and raise its alerts."""

from dataclasses import dataclass, replace
from typing import Any

from speedgate.alerts.paired import apply_comparison
from speedgate.db import Connection
from speedgate.gate.queries import reports
from speedgate.jobs import Queue
from speedgate.model import Run, RunStatus, Verdict, Watch, WatchedBranch, abbreviated, now
from speedgate.render.figures import listed
from speedgate.runs.queries import ancestry, runs
from speedgate.runs.service import find, load
from speedgate.watching.service import python_for

BROKEN = (Verdict.INCORRECT, Verdict.FAILED)


def can_advance(connection: Connection, branch: WatchedBranch) -> bool:
    """A branch has at most one run under way, so commits that come meanwhile make no backlog."""
    if run_id := branch.comparing or branch.measuring:
        return find(connection, run_id).status.over
    return branch.head not in (None, branch.tried)


@dataclass(frozen=True)
class BranchSteps:
    connection: Connection
    queue: Queue
    watch: Watch
    threshold: float

    def advance(self, branch: WatchedBranch) -> WatchedBranch:
        while can_advance(self.connection, branch):
            if branch.measuring is None:
                run_id = self._queue(branch, branch.head)
                branch = replace(branch, tried=branch.head, measuring=run_id)
            elif branch.comparing is None:
                branch = self._after_measuring(branch, load(self.connection, branch.measuring))
            else:
                branch = self._after_comparing(branch, find(self.connection, branch.comparing))
        return branch

    def _after_measuring(self, branch: WatchedBranch, head: Run) -> WatchedBranch:
        if head.status is not RunStatus.FINISHED or all(r.value is None for r in head.results):
            # The base stays, so the next head is compared across this one.
            return replace(branch, measuring=None, problem=_problem(head, "measured"))
        base = find(self.connection, branch.base) if branch.base else head
        if base.commit == head.commit:
            return replace(branch, measuring=None, base=head.id, problem=None)
        if self._was_dropped(base, head):
            note = (
                f"a force-push replaced {abbreviated(base.commit)} with {abbreviated(head.commit)}"
            )
            branch = replace(branch, note=note, noted=now())
        sides = {"paired": True, "base": base.commit, "base_ref": base.commit}
        return replace(branch, comparing=self._queue(branch, head.commit, **sides), problem=None)

    def _after_comparing(self, branch: WatchedBranch, comparison: Run) -> WatchedBranch:
        base, head = (find(self.connection, each or 0) for each in (branch.base, branch.measuring))
        branch = replace(branch, measuring=None, comparing=None)
        if comparison.status is not RunStatus.FINISHED:
            # A dropped commit may be impossible to fetch, and would fail every comparison.
            kept = head if self._was_dropped(base, head) else base
            return replace(branch, base=kept.id, problem=_problem(comparison, "compared"))
        (report,) = reports.of_run(self.connection, comparison.id, 1)
        apply_comparison(self.connection, report, base, head, self.threshold)
        if broken := [row.title for row in report.rows if row.verdict in BROKEN]:
            what = f"{listed(broken)} failed or gave a wrong result"
            branch = replace(
                branch, problem=f"at {abbreviated(head.commit)}, {what} (run {head.id})"
            )
        return replace(branch, base=head.id)

    def _was_dropped(self, base: Run, head: Run) -> bool:
        known = ancestry.of_run(self.connection, head.id)
        if known is None or (known.since and base.date < known.since):
            return False
        return abbreviated(base.commit, for_command=True) not in known.commits

    def _queue(self, branch: WatchedBranch, commit: str | None, **sides: Any) -> int:
        run = Run(
            suites=(),
            repository=self.watch.repository,
            pool=self.watch.pool,
            python=python_for(self.connection, self.watch.repository, self.watch.pool),
            branch=branch.name,
            commit=commit,
            head_ref=commit,
            status=RunStatus.QUEUED,
            watched=True,
            **sides,
        )
        run_id, _ = runs.insert(self.connection, run)
        self.queue.enqueue(self.connection, run_id, self.watch.pool, watched=True)
        return run_id


def _problem(run: Run, done: str) -> str:
    messages = filter(None, [run.message, *(each.message for each in run.results)])
    why = next(messages, f"it was {run.status}")
    return f"{abbreviated(run.commit)} could not be {done} (run {run.id}): {why}"
