"""Add metrics other than time, projects, and what history and teams need."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_projects()
    _add_metrics()
    _add_acceptances()


def _project() -> sa.Column[str]:
    return sa.Column("project", sa.Text, nullable=False, server_default="default")


def _add_projects() -> None:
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
        sa.Index("ix_acceptance_series", "series_id"),
    )
