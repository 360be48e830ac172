"""Add metrics other than time, projects, and what history and teams need."""

import hashlib
import json
import math
import struct
import zlib
from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_projects()
    _add_metrics()
    _index_runs()
    _add_series_search()
    _add_idempotency_keys()
    _add_attempts()
    _add_profiles()
    _add_acceptances()
    _add_alerts()
    _add_summaries()


def _project() -> sa.Column[str]:
    return sa.Column("project", sa.Text, nullable=False, server_default="default")


def _add_projects() -> None:
    projects = op.create_table(
        "project",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("public", sa.Boolean, nullable=False),
        sa.Column("commit_url", sa.Text),
    )
    op.bulk_insert(projects, [{"name": "default", "public": False}])
    op.create_table(
        "token",
        sa.Column("id", KEY, primary_key=True),
        _project(),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("revoked", sa.DateTime),
    )
    for table in ("run", "series"):
        op.add_column(table, _project())
        op.create_index(f"ix_{table}_project", table, ["project", "id"])
    op.drop_index("ix_run_history", "run")
    op.create_index("ix_run_history", "run", ["project", "branch", "testbed", "date", "id"])


def _add_metrics() -> None:
    op.add_column("run", sa.Column("tool", sa.Text))
    op.add_column("result", sa.Column("branch", sa.Text))
    for flag in ("higher", "exact"):
        op.add_column(
            "result", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false())
        )
    op.drop_index("ix_result_history", "result")
    op.execute(
        "UPDATE result SET branch = "
        "(SELECT branch FROM run WHERE run.id = result.run_id AND NOT paired)"
    )
    op.create_index(
        "ix_result_history", "result", ["series_id", "branch", "date", "run_id", "value"]
    )


def _add_idempotency_keys() -> None:
    op.add_column("run", sa.Column("idempotency_key", sa.Text))
    op.create_index("ix_run_idempotency", "run", ["idempotency_key"], unique=True)


def _add_attempts() -> None:
    op.add_column("run", sa.Column("attempt", sa.Integer, nullable=False, server_default="0"))


def _add_profiles() -> None:
    for flag in ("profile", "memory"):
        op.add_column("run", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "profile",
        sa.Column("result_id", KEY, sa.ForeignKey("result.id"), primary_key=True),
        sa.Column("variants", sa.JSON, nullable=False),
    )


def _index_runs() -> None:
    op.create_index("ix_run_branch", "run", ["project", "branch", "date", "id"])
    op.create_index("ix_run_listed", "run", ["project", "branch", "id"])
    op.drop_index("ix_run_status", "run")
    op.create_index("ix_run_status", "run", ["status", "project", "id"])


def _add_series_search() -> None:
    op.add_column("series", sa.Column("words", sa.Text, nullable=False, server_default=""))
    names = ("id", "suite", "name", "metric", "words")
    series = sa.table("series", *map(sa.column, names), sa.column("params", sa.JSON))
    connection, titles = op.get_bind(), []
    for row in connection.execute(series.select()):
        values = ",".join(f"{key}={value}" for key, value in row.params.items())
        title = f"{row.suite}/{row.name}" + (f"[{values}]" if values else "")
        title += "" if row.metric == "time" else f" ({row.metric})"
        titles.append({"series": row.id, "words": title.casefold()})
    if titles:
        connection.execute(series.update().where(series.c.id == sa.bindparam("series")), titles)


def _add_acceptances() -> None:
    op.create_table(
        "acceptance",
        sa.Column("id", KEY, primary_key=True),
        _project(),
        sa.Column("run_id", KEY, sa.ForeignKey("run.id"), nullable=False),
        sa.Column("series_id", KEY, sa.ForeignKey("series.id"), nullable=False),
        sa.Column("branch", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("direction", sa.Text, nullable=False),
        sa.Column("base", sa.Double),
        sa.Column("head", sa.Double, nullable=False),
        sa.Column("change", sa.Double),
        sa.Column("speedup", sa.Double),
        sa.UniqueConstraint("run_id", "series_id"),
        sa.Index("ix_acceptance_branch", "project", "branch", "created"),
        sa.Index("ix_acceptance_project", "project", "id"),
        sa.Index("ix_acceptance_listed", "project", "branch", "id"),
        sa.Index("ix_acceptance_series", "series_id"),
    )


def _add_alerts() -> None:
    def link(name: str, table: str, *, key: bool = False) -> sa.Column[int]:
        return sa.Column(name, KEY, sa.ForeignKey(f"{table}.id"), nullable=False, primary_key=key)

    op.create_table(
        "alert",
        sa.Column("id", KEY, primary_key=True),
        _project(),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("triage", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("muted_until", sa.DateTime),
        sa.Column("branch", sa.Text, nullable=False),
        link("good", "run"),
        link("bad", "run"),
        sa.Column("bisect", sa.Text),
        sa.Column("series_count", sa.Integer, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("updated", sa.DateTime, nullable=False),
        sa.Column("notify_at", sa.DateTime),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
        sa.Index("ix_alert_project", "project", "id"),
        sa.Index("ix_alert_state", "project", "state", "id"),
        sa.Index("ix_alert_muted", "muted_until"),
        sa.Index("ix_alert_notify", "notify_at"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "shift",
        link("alert_id", "alert", key=True),
        sa.Column("rank", sa.Integer, primary_key=True),
        link("series_id", "series"),
        sa.Column("direction", sa.Text, nullable=False),
        sa.Column("source", sa.Text),
        sa.Column("before", sa.Double, nullable=False),
        sa.Column("after", sa.Double, nullable=False),
        sa.Column("change", sa.Double),
        link("good", "run"),
        link("bad", "run"),
        sa.Column("ended", sa.Text),
        sa.Index("ix_shift_series", "series_id", "alert_id"),
    )
    op.create_table(
        "due",
        sa.Column("id", KEY, primary_key=True),
        _project(),
        sa.Column("branch", sa.Text, nullable=False),
        link("run_id", "run"),
        sa.Column("marked", sa.DateTime, nullable=False),
        sa.Index("ix_due_branch", "branch", "project", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "origin",
        link("series_id", "series", key=True),
        sa.Column("branch", sa.Text, primary_key=True),
        sa.Column("runs", sa.JSON, nullable=False),
    )
    op.create_table("pin", link("series_id", "series", key=True), link("run_id", "run", key=True))
    op.execute(
        "INSERT INTO due (project, branch, run_id, marked) SELECT project, branch, id, created "
        "FROM run WHERE status = 'finished' AND NOT paired AND NOT dirty ORDER BY id"
    )


def _add_summaries() -> None:
    track = op.create_table(
        "track",
        sa.Column("key", sa.Text, primary_key=True),
        _project(),
        sa.Column("branch", sa.Text, nullable=False),
        sa.Column("testbed", sa.Text, nullable=False),
        sa.Column("suite", sa.Text, nullable=False),
        sa.Column("dirty", sa.Boolean, nullable=False),
        sa.Index("ix_track_branch", "project", "branch"),
    )
    summary = op.create_table(
        "summary",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("run_id", KEY, sa.ForeignKey("run.id"), nullable=False),
        sa.Column("track", sa.Text, sa.ForeignKey("track.key")),
        sa.Column("date", sa.DateTime, nullable=False),
        sa.Column("tally", sa.JSON, nullable=False),
        sa.Column("cases", sa.Integer, nullable=False),
        sa.Column("incorrect", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("compared", sa.Integer, nullable=False),
        sa.Column("speedup", sa.Double),
        sa.Column("metric", sa.Text, nullable=False),
        sa.Column("higher", sa.Boolean, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.Index("ix_summary_run", "run_id"),
        sa.Index("ix_summary_track", "track", "date", "run_id"),
    )
    runs = sa.text(
        "SELECT id, status, paired, filter, overrides, branch, testbed, dirty, date FROM run "
        "WHERE status NOT IN ('queued', 'running') ORDER BY id"
    ).columns(overrides=sa.JSON, dirty=sa.Boolean, date=sa.DateTime)
    results = sa.text(
        "SELECT suite, name, CAST(params AS TEXT) AS params, metric, series_id, status, value, "
        "source, (SELECT speedup FROM baseline WHERE result_id = result.id "
        "ORDER BY baseline.value, baseline.name LIMIT 1) AS speedup "
        "FROM result JOIN series ON series.id = series_id WHERE run_id = :run"
    )
    connection, keys = op.get_bind(), set()
    for run in connection.execute(runs).all():
        suites = defaultdict(list)
        for row in connection.execute(results, {"run": run.id}):
            suites[row.suite].append(row)
        whole = run.status == "finished" and not (run.paired or run.filter or run.overrides)
        for suite, rows in suites.items():
            values = _summary(rows) | {"run_id": run.id, "date": run.date}
            if whole and values["cases"]:
                place = {"project": "default", "branch": run.branch, "testbed": run.testbed}
                place |= {"suite": suite, "dirty": run.dirty}
                key = hashlib.sha256(json.dumps(list(place.values())).encode()).hexdigest()[:32]
                if key not in keys:
                    connection.execute(track.insert(), place | {"key": key})
                    keys.add(key)
                connection.execute(summary.insert(), values | {"track": key})
            else:
                connection.execute(summary.insert(), values | {"packed": b""})


def _summary(rows: list[Any]) -> dict[str, Any]:
    """The store's code will follow later schemas, so this revision has its own: for times alone."""
    ok, incorrect, failed = (
        {(row.name, row.params) for row in rows if row.status == status}
        for status in ("ok", "incorrect", "failed")
    )
    entries = sorted(
        (
            zlib.crc32((row.source or "").encode()) << 32 ^ row.series_id,
            math.log(row.value),
            math.log(row.speedup) if row.speedup else math.nan,
        )
        for row in rows
        if row.value and row.metric == "time"
    )
    speedups = [log for *_, log in entries if not math.isnan(log)]
    return {
        "tally": Counter(row.status for row in rows),
        "cases": len(ok | incorrect | failed),
        "incorrect": len(incorrect),
        "failed": len(failed - incorrect),
        "compared": len(speedups),
        "speedup": math.exp(math.fsum(speedups) / len(speedups)) if speedups else None,
        "metric": "time",
        "higher": False,
        "packed": b"".join(struct.pack("<Qff", *entry) for entry in entries),
    }
