"""Fill a database with a history, far faster than importing it would."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from _scale import history
from _scale.history import History, Plan
from speedgate.access.model import Project
from speedgate.access.queries import projects
from speedgate.alerts import detection, pins
from speedgate.alerts.queries import alerts
from speedgate.alerts.schemas import Pin
from speedgate.archive.records import Archive
from speedgate.archive.storing import store_archive
from speedgate.db import Database
from speedgate.db.schema import baseline, detail, report, result, run
from speedgate.gate import acceptances
from speedgate.gate import service as gate
from speedgate.gate.queries import acceptances as accepted
from speedgate.gate.schemas import Decision
from speedgate.importing import queries as imports
from speedgate.model import (
    Alert,
    AlertKind,
    AlertState,
    Direction,
    Ending,
    Landmark,
    Policy,
    Run,
    RunStatus,
    Shift,
    now,
)
from speedgate.runs.queries import ending, results, series
from speedgate.settings import Settings

RECENT = 30
"""So many runs are really imported, with their samples, and gated."""
BATCH = 200
OTHER_PROJECT = "other"


def is_filled(database: Database) -> bool:
    """Filling ends by making the other project public."""
    with database.read() as connection:
        other = projects.get(connection, OTHER_PROJECT)
    return other is not None and other.public


def fill(database: Database, size: int) -> None:
    past = History(size, now() - history.BETWEEN_COMMITS)
    other = database.within(OTHER_PROJECT)
    _save_project(other, public=False)
    store_archive(
        other, Archive(tuple(history.measured(past.plan(*each)) for each in past.runs[:3]))
    )
    old, recent = past.runs[:-RECENT], past.runs[-RECENT:]
    copier, stored = _Copier(), []
    for start in range(0, len(old), BATCH):
        with database.write() as connection:
            plans = [past.plan(*each) for each in old[start : start + BATCH]]
            stored += copier.add(connection, plans)
    for plan in (*(past.plan(*each) for each in recent), *_subjects(past)):
        (new,) = store_archive(database, Archive((history.measured(plan, samples=True),))).runs
        stored.append(replace(new, results=()))
    _gate(database, stored[: len(old)], stored[len(old) :])
    _raise_alerts(database, past, stored)
    pinned = [each for each in stored if (each.branch, each.testbed) == ("main", history.SMALL)]
    pins.pin(database, Pin(run=pinned[-50:][0].id))
    detection.catch_up(database, Settings(base_branches="main"))
    _save_project(other, public=True)


def _save_project(database: Database, *, public: bool) -> None:
    with database.write() as connection:
        projects.save(connection, Project(name=database.project, public=public))


def _subjects(past: History) -> list[Plan]:
    """The pull requests that the reads name. In each, one case in 25 got slower."""
    runs = [
        past.run(0, "few", history.SMALL),
        replace(past.run(0, "profiled"), profile=True),
        replace(past.run(0, "paired"), paired=True),
        past.run(0, "accepted"),
        past.run(0, "feature"),
    ]
    plans = [past.plan(0, each) for each in runs]
    for plan in plans:
        plan.factors[::25] *= 1.3
    return plans


class _Copier:
    """Stores a testbed's first run, and then copies its rows in SQL, with other figures."""

    def __init__(self) -> None:
        self._models: dict[str | None, Plan] = {}

    def add(self, connection: sa.Connection, plans: Sequence[Plan]) -> list[Run]:
        _hurry(connection)
        digests = {history.commit(each.run): each.run for each in plans}
        ids = imports.insert(connection, digests)
        runs = [replace(each, id=ids[digest]) for digest, each in digests.items()]
        statements = _copying(connection.dialect.name)
        for own, plan in zip(runs, plans, strict=True):
            plan, model = replace(plan, run=own), self._models.get(own.testbed)
            if model is None or own.status is not RunStatus.FINISHED:
                results.add_all(connection, [history.measured(plan)])
                if own.status is RunStatus.FINISHED:
                    self._models[own.testbed] = plan
                continue
            factors = dict(enumerate((plan.factors / model.factors).round(6).tolist()))
            given = {"run": own.id, "model": model.run.id, "factors": json.dumps(factors)}
            for statement in statements:
                connection.execute(statement, given)
        ending.store_derived(
            connection, {each.id: results.by_series(connection, each.id) for each in runs}
        )
        return runs


def _hurry(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        return
    # The tables outgrow any plan that was made while they were small.
    connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    if connection.scalar(sa.text("SHOW is_superuser")) == "on":  # Skip the foreign keys' checks.
        connection.exec_driver_sql("SET LOCAL session_replication_role = replica")


def _copying(dialect: str) -> list[sa.Executable]:
    """Statements that copy the run `model`'s rows to `run`, each case's times by its factor."""
    old, new, given = result.alias("a"), result.alias("b"), sa.bindparam("factors", type_=sa.Text)
    pairs = sa.func.json_each(given)
    if dialect == "postgresql":
        pairs = sa.func.json_each_text(sa.cast(given, sa.JSON))
    factors = pairs.table_valued("key", "value")
    model, target = sa.bindparam("model", type_=sa.BigInteger), sa.bindparam("run")
    first = sa.select(result.c.id).where(result.c.run_id == model)
    first = first.with_only_columns(sa.func.min(result.c.id + 0)).scalar_subquery()
    cases = factors.join(old, old.c.id == first + sa.cast(factors.c.key, sa.BigInteger))
    own = {
        name: old.c[name] * sa.cast(factors.c.value, sa.Double) for name in ("value", "low", "high")
    }
    own |= {"run_id": run.c.id, "date": run.c.date, "branch": run.c.branch}
    twins = new.join(old, (old.c.run_id == model) & (old.c.series_id == new.c.series_id))
    ratios = {
        name: baseline.c[name] * old.c.value / new.c.value for name in ("speedup", "low", "high")
    }

    def copy(table: sa.Table, source: Any, rows: Any, changes: dict[str, Any]) -> sa.Executable:
        names = [column.name for column in table.c if column.name != "id"]
        query = sa.select(*(changes.get(name, source.c[name]) for name in names)).select_from(rows)
        chosen = run.c.id if table is result else new.c.run_id
        return table.insert().from_select(names, query.where(chosen == target))

    return [
        copy(result, old, cases.join(run, sa.true()), own),
        *(
            copy(side, side, twins.join(side, side.c.result_id == old.c.id), changes)
            for side, changes in (
                (baseline, ratios | {"result_id": new.c.id}),
                (detail, {"result_id": new.c.id}),
            )
        ),
    ]


def _gate(database: Database, old: Sequence[Run], recent: Sequence[Run]) -> None:
    """Every pull request gets a report, and some have acceptances. The old ones' are copies."""
    reports = {each.done: gate.gate(database, each.id, Policy()).id for each in recent if each.base}
    subject = next(each for each in recent if each.branch == "accepted")
    decided = acceptances.accept_regressions(
        database, subject.id, Decision(reason="the check is worth it")
    )
    pulls = [each for each in old if each.base]
    copied = ("document", "outcome", "unsettled", "lenient")
    for start in range(0, len(pulls), BATCH):
        with database.write() as connection:
            for at, each in enumerate(pulls[start : start + BATCH]):
                copy = sa.select(run.c.id, run.c.finished, *report.c[copied]).join_from(
                    run, report, (run.c.id == each.id) & (report.c.id == reports[each.done])
                )
                connection.execute(
                    report.insert().from_select(["run_id", "created", *copied], copy)
                )
                if at % 20 == 0 and each.testbed == history.LAB:
                    place = {"run": each.id, "branch": each.branch, "created": each.created}
                    accepted.add(connection, [replace(one, **place) for one in decided])


def _raise_alerts(database: Database, past: History, stored: Sequence[Run]) -> None:
    """One for each step, as the job would have raised it at the time."""
    on_main = [each for each in stored if (each.branch, each.testbed) == ("main", history.LAB)]
    marks = [Landmark(run=each.id, commit=each.commit, date=each.date) for each in on_main[::-1]]
    cases = [history.result(case) for case in range(history.CASES)]
    with database.write() as connection:
        ids = series.intern(connection, cases, history.LAB)
        for step in reversed(past.steps):
            ends: dict[str, Any] = {"good": marks[step.age + 1], "bad": marks[step.age]}
            shifts = tuple(
                Shift(
                    **{name: getattr(cases[at], name) for name in (*series.COLUMNS, "source")},
                    **ends,
                    series=ids[at],
                    testbed=history.LAB,
                    direction=Direction.LOWER,
                    before=cases[at].value,
                    after=cases[at].value * step.factor,
                    change=step.factor - 1,
                    ended=None if step.mended is None else Ending.RECOVERED,
                )
                for at in step.cases
            )
            seen = marks[step.age].date + timedelta(hours=12)
            alert = Alert(
                **ends,
                kind=AlertKind.STEP,
                triage=AlertState.DISMISSED if step.age > 200 else AlertState.OPEN,
                branch="main",
                shifts=shifts,
                series_count=len(shifts),
                created=seen,
                updated=seen,
            )
            alerts.add(connection, alert.settled())
