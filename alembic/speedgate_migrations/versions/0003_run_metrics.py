"""Store a run's metrics, its chosen cases and its ancestry, and whether a result was checked."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

MEASURED = "compared > 0 AND run_id IN (SELECT id FROM run WHERE tool IS NULL)"


def upgrade() -> None:
    op.add_column("run", sa.Column("metrics", sa.JSON, nullable=False, server_default="[]"))
    op.execute("""UPDATE run SET metrics = '["peak_memory"]' WHERE memory""")
    op.drop_column("run", "memory")
    op.add_column("run", sa.Column("cases", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("run", sa.Column("rerun_of", sa.DateTime))
    op.add_column("result", sa.Column("checked", sa.Boolean))
    for name in ("checked", "unchecked_speedups"):
        op.add_column("summary", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.execute(f"""
        UPDATE summary SET unchecked_speedups = (
            SELECT count(*) FROM detail
            JOIN result ON result.id = detail.result_id
            JOIN series ON series.id = result.series_id
            JOIN track ON track.suite = series.suite
            WHERE result.run_id = summary.run_id AND track.key = summary.track
            AND detail.message LIKE 'not checked:%'
        ) WHERE {MEASURED}
    """)
    op.execute(f"UPDATE summary SET checked = compared - unchecked_speedups WHERE {MEASURED}")
    op.create_table(
        "ancestry",
        sa.Column("run_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("commits", sa.JSON, nullable=False),
        sa.Column("since", sa.DateTime),
        sa.PrimaryKeyConstraint("run_id", name="pk_ancestry"),
        sa.ForeignKeyConstraint(["run_id"], ["run.id"], name="fk_ancestry_run_id"),
    )
