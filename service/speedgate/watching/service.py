"""Announce a push; start, stop and conclude the investigation of an alert."""

from dataclasses import replace
from datetime import timedelta

from speedgate.alerts.queries import alerts, investigations, watches
from speedgate.alerts.service import find_alert
from speedgate.db import Connection, Database, take_turns
from speedgate.jobs import Queue
from speedgate.measure.probes import BUDGET
from speedgate.model import (
    Alert,
    Conflict,
    Investigation,
    NotFound,
    Refused,
    Run,
    RunStatus,
    Shift,
    Watch,
    is_commit_id,
    now,
    unknown,
)
from speedgate.operation import operation
from speedgate.runs.queries import ending, runs, workers
from speedgate.runs.service import find
from speedgate.watching.schemas import InvestigationRequest

FORGOTTEN = timedelta(days=1)


def known_watches(connection: Connection) -> list[Watch]:
    """Those that a worker has polled when it was due, or at most a day later."""
    return [each for each in watches.every(connection) if now() < each.due + FORGOTTEN]


@operation("POST", "/repositories/{id}/pushes", repeatable=True)
def announce_push(database: Database, name: str) -> list[Watch]:
    """Have a watched repository polled now. The body is ignored, so a git host may send its own."""
    with database.write() as connection:
        take_turns(connection, "watches")
        known = known_watches(connection)
        found = [replace(w, due=min(w.due, now())) for w in known if w.repository == name]
        if not found:
            problem = unknown("watched repository", name, {each.repository for each in known})
            raise NotFound(f"{problem} Start a worker with --repository and --watch.", "id")
        for watch in found:
            watches.save(connection, watch)
        return found


def start_investigation(
    database: Database, queue: Queue, alert_id: int, wanted: InvestigationRequest
) -> Alert:
    """Start or repeat the search for an alert's commits."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        alert = find_alert(connection, alert_id)
        if alert.investigation and not alert.investigation.state.over:
            return alert
        repository, pool = _place(connection, alert, wanted.repository)
        queue_investigation(connection, queue, alert, repository, pool, watched=False)
        return find_alert(connection, alert_id)


def searchable_in(database: Database, alert: Alert) -> list[str]:
    """The repositories in which a search could be started now."""
    with database.read() as connection:
        return sorted(_pools(connection, alert)) if alert.spans_commits else []


def _pools(connection: Connection, alert: Alert) -> dict[str, str]:
    """The live workers' repositories that may hold an alert's commits, each with the best pool."""
    measured = find(connection, alert.bad.run)
    live = [each for each in workers.every(connection) if each.alive]
    live.sort(key=lambda each: each.pool == measured.pool)
    offered = {name: each.pool for each in live for name in each.repositories}
    return {name: pool for name, pool in offered.items() if name == measured.repository} or offered


def _place(connection: Connection, alert: Alert, name: str | None) -> tuple[str, str]:
    if not alert.spans_commits:
        raise Conflict(f"alert {alert.id} has no range of git commits to search")
    if not (pools := _pools(connection, alert)):
        raise Conflict("no worker has a repository to search: start one with --repository NAME=URL")
    if name is None and len(pools) > 1:
        raise Refused(f"say which repository has the commits: {', '.join(pools)}", "repository")
    name = name or next(iter(pools))
    if name not in pools:
        raise Refused(f"for alert {alert.id}, {unknown('repository', name, pools)}", "repository")
    return name, pools[name]


def queue_investigation(
    connection: Connection, queue: Queue, alert: Alert, repository: str, pool: str, *, watched: bool
) -> None:
    """Queue a paired run of the alert's cases, which then goes on to search."""
    measured, good, bad = find(connection, alert.bad.run), alert.good.commit, alert.bad.commit
    assert good is not None
    assert bad is not None
    # A range of past commits was measured with the suites of a later one.
    fetched = measured.repository == repository
    run = Run(
        suites=measured.suites if fetched else (),
        head_ref=measured.head_ref if fetched and is_commit_id(measured.head_ref) else bad,
        python=measured.python if fetched else python_for(connection, repository, pool),
        preset=measured.preset,
        overrides=measured.overrides,
        metrics=measured.metrics,
        threads=measured.threads,
        cases=tuple(dict.fromkeys(each.case_id for each in sought(alert))),
        paired=True,
        budget=BUDGET,
        repository=repository,
        pool=pool,
        branch=alert.branch,
        commit=bad,
        base=good,
        base_ref=good,
        status=RunStatus.QUEUED,
        watched=watched,
    )
    run_id, _ = runs.insert(connection, run)
    queue.enqueue(connection, run_id, pool, watched=watched)
    search = Investigation(good=good, bad=bad, run=run_id)
    investigations.add(connection, alert.id, search)
    alerts.save_triage(connection, replace(alert, investigation=search, updated=now()).settled())


def python_for(connection: Connection, repository: str, pool: str) -> str | None:
    """A repository is measured in the interpreter that has its name, if the pool has one."""
    known = (each for each in workers.every(connection) if each.alive and each.pool == pool)
    return repository if any(repository in each.pythons for each in known) else None


def sought(alert: Alert) -> list[Shift]:
    """The shifts to explain: those that last, or all if none does."""
    return [each for each in alert.shifts if not each.ended] or list(alert.shifts)


@operation("DELETE", "/alerts/{id}/investigation")
def stop_investigation(database: Database, alert_id: int) -> Alert:
    """Stop the search for an alert's commits. What it has found stays."""
    with database.write() as connection:
        search = find_alert(connection, alert_id).investigation
        if not (
            search and ending.end(connection, search.run, RunStatus.CANCELLED, "it was stopped")
        ):
            raise Conflict(
                f"alert {alert_id} is not being investigated, so there is nothing to stop"
            )
        return find_alert(connection, alert_id)
