"""Add watched repositories, and the investigations of alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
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
