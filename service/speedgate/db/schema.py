"""The tables. A change here needs a migration in `speedgate_migrations`."""

from datetime import UTC, datetime

import sqlalchemy as sa

from speedgate.model import DEFAULT_PROJECT

REVISION = "0005"
"""The latest migration."""


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite would otherwise drop the zone."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# Only a column declared INTEGER becomes SQLite's 64-bit row id.
Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)


def project_column() -> sa.Column[str]:
    return sa.Column("project", sa.Text, nullable=False, server_default=DEFAULT_PROJECT)


def _result_key() -> sa.Column[int]:
    return sa.Column("result_id", sa.ForeignKey("result.id"), primary_key=True)


run = sa.Table(
    "run",
    metadata,
    sa.Column("id", Key, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("message", sa.Text),
    sa.Column("suites", sa.JSON, nullable=False),
    sa.Column("preset", sa.Text, nullable=False),
    sa.Column("filter", sa.Text),
    sa.Column("overrides", sa.JSON, nullable=False),
    sa.Column("pool", sa.Text),
    sa.Column("paired", sa.Boolean, nullable=False),
    sa.Column("threshold", sa.Double),
    sa.Column("repository", sa.Text),
    sa.Column("head_ref", sa.Text),
    sa.Column("base_ref", sa.Text),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("commit", sa.Text),
    sa.Column("dirty", sa.Boolean, nullable=False),
    sa.Column("date", Moment, nullable=False),
    sa.Column("base", sa.Text),
    sa.Column("base_date", Moment),
    sa.Column("testbed", sa.Text),
    sa.Column("environment", sa.JSON, nullable=False),
    sa.Column("base_environment", sa.JSON, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("files", sa.JSON, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("started", Moment),
    sa.Column("finished", Moment),
    sa.Column("total", sa.Integer),
    sa.Column("done", sa.Integer, nullable=False),
    # The worker that has the run. For a command line, the lock that it measures under: the next
    # holder of that lock knows that the command has died.
    sa.Column("owner", sa.Text),
    # How often the run has changed workers. A job queued for an earlier attempt may not write.
    sa.Column("attempt", sa.Integer, nullable=False, server_default="0"),
    # The digest of an imported run, so that a repeated upload is stored once.
    sa.Column("digest", sa.Text, unique=True),
    # What a submitter sends again with a repeated request, so that it is queued once.
    sa.Column("idempotency_key", sa.Text),
    sa.Column("tool", sa.Text),
    sa.Column("profile", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("metrics", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("cases", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("rerun_of", Moment),
    sa.Column("threads", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("budget", sa.Double),
    sa.Column("python", sa.Text),
    sa.Column("base_python", sa.Text),
    sa.Column("load", sa.Double),
    sa.Column("progress", sa.Double),
    # The digest of a run that an earlier version may have read. `digest` is NULL until its file
    # has been read again.
    sa.Column("old_digest", sa.Text),
    # Such a run has yet to be given the names that its testbed and series have now.
    sa.Column("old_names", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("watched", sa.Boolean, nullable=False, server_default=sa.false()),
    project_column(),
    sa.Index("ix_run_project", "project", "id"),
    sa.Index("ix_run_history", "project", "branch", "testbed", "date", "id"),
    sa.Index("ix_run_branch", "project", "branch", "date", "id"),
    sa.Index("ix_run_old_digest", "old_digest"),
    sa.Index("ix_run_commit", "commit"),
    sa.Index("ix_run_created", "created"),
    sa.Index("ix_run_status", "status", "project", "id"),
    sa.Index("ix_run_listed", "project", "branch", "id"),
    sa.Index("ix_run_idempotency", "idempotency_key", unique=True),
    sqlite_autoincrement=True,
)

ancestry = sa.Table(
    "ancestry",
    metadata,
    sa.Column("run_id", sa.ForeignKey("run.id"), primary_key=True),
    sa.Column("commits", sa.JSON, nullable=False),
    sa.Column("since", Moment),
)

series = sa.Table(
    "series",
    metadata,
    sa.Column("id", Key, primary_key=True),
    # A digest of the project, case, metric and unit: parameters can be too long for an index.
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("testbed", sa.Text, nullable=False),
    sa.Column("suite", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("params", sa.JSON, nullable=False),
    sa.Column("metric", sa.Text, nullable=False),
    sa.Column("unit", sa.Text, nullable=False),
    project_column(),
    # The title, case-folded: what a search looks through.
    sa.Column("words", sa.Text, nullable=False, server_default=""),
    sa.UniqueConstraint("key", "testbed"),
    sa.Index("ix_series_project", "project", "id"),
)

result = sa.Table(
    "result",
    metadata,
    sa.Column("id", Key, primary_key=True),
    sa.Column("run_id", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("series_id", sa.ForeignKey("series.id"), nullable=False),
    sa.Column("date", Moment, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("value", sa.Double),
    sa.Column("low", sa.Double),
    sa.Column("high", sa.Double),
    sa.Column("rsd", sa.Double),
    sa.Column("yardstick", sa.Double),
    sa.Column("source", sa.Text),
    # The run's branch and date again, so that one index gives a series' history in order.
    # The results of paired runs, which enter no history, have no branch.
    sa.Column("branch", sa.Text),
    sa.Column("higher", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("exact", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("checked", sa.Boolean),
    sa.UniqueConstraint("run_id", "series_id"),
    sa.Index("ix_result_history", "series_id", "branch", "date", "run_id", "value"),
)

baseline = sa.Table(
    "baseline",
    metadata,
    _result_key(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
    sa.Column("speedup", sa.Double, nullable=False),
    sa.Column("low", sa.Double, nullable=False),
    sa.Column("high", sa.Double, nullable=False),
    sa.Column("rsd", sa.Double),
    sa.Column("counters", sa.JSON, nullable=False),
)

# Fields that few results have, kept apart so that `result` stays narrow.
detail = sa.Table(
    "detail",
    metadata,
    _result_key(),
    sa.Column("message", sa.Text),
    sa.Column("counters", sa.JSON, nullable=False),
    sa.Column("base", sa.JSON(none_as_null=True)),
    sa.Column("waiting", sa.Double),
)

sample = sa.Table(
    "sample",
    metadata,
    _result_key(),
    sa.Column("variant", sa.Text, primary_key=True),
    # For each process: a count as uint32, then that many float64, all little-endian.
    sa.Column("packed", sa.LargeBinary, nullable=False),
)

profile = sa.Table(
    "profile",
    metadata,
    _result_key(),
    # Each variant's profiles, which are always read together.
    sa.Column("variants", sa.JSON, nullable=False),
)

report = sa.Table(
    "report",
    metadata,
    sa.Column("id", Key, primary_key=True),
    sa.Column("run_id", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("document", sa.JSON, nullable=False),
    # From the document, which may be too large to read for a list of runs.
    sa.Column("outcome", sa.Text),
    sa.Column("unsettled", sa.Text),
    # It lets some row pass because of an acceptance.
    sa.Column("lenient", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_report_run", "run_id"),
)

acceptance = sa.Table(
    "acceptance",
    metadata,
    sa.Column("id", Key, primary_key=True),
    project_column(),
    sa.Column("run_id", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("series_id", sa.ForeignKey("series.id"), nullable=False),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("created", Moment, nullable=False),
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

alert = sa.Table(
    "alert",
    metadata,
    sa.Column("id", Key, primary_key=True),
    project_column(),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("triage", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("muted_until", Moment),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("good", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("bad", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("bisect", sa.Text),
    sa.Column("series_count", sa.Integer, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("updated", Moment, nullable=False),
    # When to try the webhook next. NULL if it has been told, or need not be.
    sa.Column("notify_at", Moment),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    sa.Index("ix_alert_project", "project", "id"),
    sa.Index("ix_alert_state", "project", "state", "id"),
    sa.Index("ix_alert_muted", "muted_until"),
    sa.Index("ix_alert_notify", "notify_at"),
    sqlite_autoincrement=True,
)

shift = sa.Table(
    "shift",
    metadata,
    sa.Column("alert_id", sa.ForeignKey("alert.id"), primary_key=True),
    sa.Column("rank", sa.Integer, primary_key=True),
    sa.Column("series_id", sa.ForeignKey("series.id"), nullable=False),
    sa.Column("direction", sa.Text, nullable=False),
    sa.Column("source", sa.Text),
    sa.Column("before", sa.Double, nullable=False),
    sa.Column("after", sa.Double, nullable=False),
    sa.Column("change", sa.Double),
    sa.Column("good", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("bad", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("ended", sa.Text),
    sa.Column("paired", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_shift_series", "series_id", "alert_id"),
)

# A search for an alert's commits, and the run that does it. The alert shows its latest.
investigation = sa.Table(
    "investigation",
    metadata,
    sa.Column("run_id", sa.ForeignKey("run.id"), primary_key=True),
    sa.Column("alert_id", sa.ForeignKey("alert.id"), nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("document", sa.JSON, nullable=False),
    # Kept apart from the document, since lists leave them out.
    sa.Column("probes", sa.JSON, nullable=False),
    sa.Index("ix_investigation_alert", "alert_id", "run_id"),
)

# What people have decided about an alert, a run or a suite. Rows are never changed.
decision = sa.Table(
    "decision",
    metadata,
    sa.Column("id", Key, primary_key=True),
    project_column(),
    sa.Column("created", Moment, nullable=False),
    sa.Column("by", sa.Text),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("detail", sa.Text),
    sa.Column("alert", sa.ForeignKey("alert.id")),
    sa.Column("run", sa.ForeignKey("run.id")),
    sa.Column("suite", sa.Text),
    sa.Index("ix_decision_project", "project", "id"),
    sa.Index("ix_decision_action", "project", "action"),
    sa.Index("ix_decision_alert", "alert"),
    sa.Index("ix_decision_run", "run"),
)

watch = sa.Table(
    "watch",
    metadata,
    project_column(),
    sa.Column("repository", sa.Text, nullable=False),
    sa.Column("pool", sa.Text, nullable=False),
    sa.Column("document", sa.JSON, nullable=False),
    sa.PrimaryKeyConstraint("project", "repository", "pool"),
)

upload_part = sa.Table(
    "upload_part",
    metadata,
    project_column(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.PrimaryKeyConstraint("project", "name", "number"),
)

# The runs whose series have yet to be examined for alerts on a branch.
due = sa.Table(
    "due",
    metadata,
    sa.Column("id", Key, primary_key=True),
    project_column(),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("run_id", sa.ForeignKey("run.id"), nullable=False),
    sa.Column("marked", Moment, nullable=False),
    sa.Index("ix_due_branch", "branch", "project", "id"),
    sqlite_autoincrement=True,
)

# A series' own first level on a branch, which drift is measured from unless there is a pin.
origin = sa.Table(
    "origin",
    metadata,
    sa.Column("series_id", sa.ForeignKey("series.id"), primary_key=True),
    sa.Column("branch", sa.Text, primary_key=True),
    sa.Column("runs", sa.JSON, nullable=False),
)

pin = sa.Table(
    "pin",
    metadata,
    sa.Column("series_id", sa.ForeignKey("series.id"), primary_key=True),
    sa.Column("run_id", sa.ForeignKey("run.id"), primary_key=True),
)

# A suite on one branch and testbed, if it has any complete run there.
track = sa.Table(
    "track",
    metadata,
    # A digest of the other columns: a suite's name can be too long for an index.
    sa.Column("key", sa.Text, primary_key=True),
    project_column(),
    sa.Column("branch", sa.Text, nullable=False),
    sa.Column("testbed", sa.Text, nullable=False),
    sa.Column("suite", sa.Text, nullable=False),
    sa.Column("dirty", sa.Boolean, nullable=False),
    sa.Index("ix_track_branch", "project", "branch"),
)

# One suite in a run that is over, so that lists and trends need not read its results.
summary = sa.Table(
    "summary",
    metadata,
    sa.Column("id", Key, primary_key=True),
    sa.Column("run_id", sa.ForeignKey("run.id"), nullable=False),
    # NULL unless the run finished, and is not hidden, paired, filtered or given other parameters.
    sa.Column("track", sa.ForeignKey("track.key")),
    sa.Column("date", Moment, nullable=False),
    # How many results have each status. The next four count cases.
    sa.Column("tally", sa.JSON, nullable=False),
    sa.Column("cases", sa.Integer, nullable=False),
    sa.Column("incorrect", sa.Integer, nullable=False),
    sa.Column("failed", sa.Integer, nullable=False),
    sa.Column("compared", sa.Integer, nullable=False),
    sa.Column("speedup", sa.Double),
    sa.Column("metric", sa.Text, nullable=False),
    sa.Column("higher", sa.Boolean, nullable=False),
    # For each positive value of that metric: its series and source as uint64, then the logs of the
    # value and of the speedup (or NaN) as float32, all little-endian. Empty if `track` is NULL.
    sa.Column("packed", sa.LargeBinary, nullable=False),
    # How many cases had their output checked, and how many have a speedup without that.
    sa.Column("checked", sa.Integer, nullable=False, server_default="0"),
    sa.Column("unchecked_speedups", sa.Integer, nullable=False, server_default="0"),
    sa.Index("ix_summary_run", "run_id"),
    sa.Index("ix_summary_track", "track", "date", "run_id"),
)

# A packed copy of the figures of a finished run that is not paired. See runs/queries/packs.py.
pack = sa.Table(
    "pack",
    metadata,
    sa.Column("run_id", sa.ForeignKey("run.id"), primary_key=True),
    sa.Column("number", Key, primary_key=True),
    sa.Column("packed", sa.LargeBinary, nullable=False),
)

# What a large run's page says of all its results, and the series that it shows on every page.
outline = sa.Table(
    "outline",
    metadata,
    sa.Column("run_id", sa.ForeignKey("run.id"), primary_key=True),
    sa.Column("document", sa.JSON, nullable=False),
    sa.Column("notable", sa.JSON, nullable=False),
)

project = sa.Table(
    "project",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("public", sa.Boolean, nullable=False),
    sa.Column("commit_url", sa.Text),
)

token = sa.Table(
    "token",
    metadata,
    sa.Column("id", Key, primary_key=True),
    project_column(),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("created", Moment, nullable=False),
    sa.Column("revoked", Moment),
)

worker = sa.Table(
    "worker",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("pool", sa.Text, nullable=False),
    sa.Column("suites", sa.JSON, nullable=False),
    sa.Column("repositories", sa.JSON, nullable=False),
    sa.Column("seen", Moment),
    sa.Column("pythons", sa.JSON, nullable=False, server_default="[]"),
)
