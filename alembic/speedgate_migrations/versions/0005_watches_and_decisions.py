"""Add watched repositories, investigations, hidden runs, decisions and uploads in parts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_watches()
    _add_decisions()
    _add_outcomes()
    _add_uploads()


def _add_watches() -> None:
    op.add_column(
        "run", sa.Column("watched", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column(
        "shift", sa.Column("paired", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "investigation",
        sa.Column("run_id", Key, nullable=False),
        sa.Column("alert_id", Key, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
        sa.Column("probes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("run_id", name="pk_investigation"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_investigation_run_id"),
        sa.ForeignKeyConstraint(["alert_id"], ["alert.id"], name="fk_investigation_alert_id"),
    )
    op.create_index("ix_investigation_alert", "investigation", ["alert_id", "run_id"])
    op.create_table(
        "watch",
        sa.Column("project", sa.Text, nullable=False, server_default="default"),
        sa.Column("repository", sa.Text, nullable=False),
        sa.Column("pool", sa.Text, nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("project", "repository", "pool", name="pk_watch"),
    )


def _add_decisions() -> None:
    op.add_column("run", sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "decision",
        sa.Column("id", Key, nullable=False),
        sa.Column("project", sa.Text, nullable=False, server_default="default"),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("by", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("detail", sa.Text),
        sa.Column("alert", Key),
        sa.Column("run", Key),
        sa.Column("suite", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_decision"),
        sa.ForeignKeyConstraint(["alert"], ["alert.id"], name="fk_decision_alert"),
        sa.ForeignKeyConstraint(["run"], ["run.id"], name="fk_decision_run"),
    )
    op.create_index("ix_decision_project", "decision", ["project", "id"])
    op.create_index("ix_decision_action", "decision", ["project", "action"])
    op.create_index("ix_decision_alert", "decision", ["alert"])
    op.create_index("ix_decision_run", "decision", ["run"])
    # The decisions that still stand are all that is known, and not who made them.
    op.execute("""
        INSERT INTO decision (project, created, action, reason, alert, run)
        SELECT project, updated AS created,
            CASE triage
                WHEN 'acknowledged' THEN 'acknowledge' WHEN 'dismissed' THEN 'dismiss'
                WHEN 'muted' THEN 'mute' ELSE 'reopen'
            END,
            reason, id, NULL
        FROM alert WHERE triage != 'open' OR reason IS NOT NULL
        UNION ALL
        SELECT project, MIN(created), 'accept', reason, NULL, run_id
        FROM acceptance GROUP BY project, run_id, reason
        ORDER BY created
    """)


def _add_uploads() -> None:
    op.create_table(
        "upload_part",
        sa.Column("project", sa.Text, nullable=False, server_default="default"),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("project", "name", "number", name="pk_upload_part"),
    )


def _add_outcomes() -> None:
    op.add_column("report", sa.Column("outcome", sa.Text))
    op.add_column("report", sa.Column("unsettled", sa.Text))
    op.add_column(
        "report", sa.Column("lenient", sa.Boolean, nullable=False, server_default=sa.false())
    )
    names = ("outcome", "unsettled", "lenient")
    report = sa.table("report", sa.column("document", sa.JSON), *map(sa.column, names))
    op.execute(
        report.update().values(
            outcome=report.c.document["outcome"].as_string(),
            unsettled=report.c.document["unsettled"].as_string(),
            lenient=sa.cast(report.c.document, sa.Text).contains('"accepted": {'),
        )
    )
