"""Add watched repositories, investigations, hidden runs, decisions, uploads and packs."""

import functools
import hashlib
import itertools
import math
import struct

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LINE = struct.Struct("<8d")
FIGURES = sa.text("""
    SELECT series_id, source, result.value, result.high - result.low, yardstick,
        name, speedup, baseline.high - baseline.low
    FROM result LEFT JOIN baseline ON result_id = result.id
    WHERE run_id = :run AND result.value IS NOT NULL
    ORDER BY series_id
""")


def upgrade() -> None:
    _add_watches()
    _add_decisions()
    _add_outcomes()
    _add_uploads()
    _add_outlines()
    _add_packs()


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


def _add_outlines() -> None:
    """Earlier runs get none. Their pages read all their results, as before."""
    op.create_table(
        "outline",
        sa.Column("run_id", Key, nullable=False),
        sa.Column("document", sa.JSON, nullable=False),
        sa.Column("notable", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("run_id", name="pk_outline"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_outline_run_id"),
    )


def _add_packs() -> None:
    pack = op.create_table(
        "pack",
        sa.Column("run_id", Key, nullable=False),
        sa.Column("number", Key, nullable=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("run_id", "number", name="pk_pack"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_pack_run_id"),
    )
    connection = op.get_bind()
    runs = sa.text("SELECT id FROM run WHERE status = 'finished' AND NOT paired ORDER BY id")
    for run_id in connection.scalars(runs).all():
        rows = connection.execute(FIGURES, {"run": run_id}).all()
        for number, own in itertools.groupby(rows, lambda row: row[0] // 1024):
            packed = b"".join(
                LINE.pack(
                    owner,
                    _number(source),
                    value,
                    _known(width),
                    _known(yardstick),
                    _number(name),
                    _known(speedup),
                    _known(its_width),
                )
                for owner, source, value, width, yardstick, name, speedup, its_width in own
            )
            connection.execute(
                pack.insert(), {"run_id": run_id, "number": number, "packed": packed}
            )


def _known(figure: float | None) -> float:
    return math.nan if figure is None else figure


@functools.lru_cache(maxsize=4096)
def _number(text: str | None) -> int:
    return 0 if text is None else int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])
