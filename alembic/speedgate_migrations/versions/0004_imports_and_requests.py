"""Add a request's threads, budget and interpreters, and the machine's load. Mark the imported runs
whose files now read differently.

A file does not always let us tell its new series from what was stored, so the runs are renamed when
the tool's next file arrives. speedgate/importing/earlier.py does that.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("run", sa.Column("threads", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("run", sa.Column("budget", sa.Double))
    op.add_column("run", sa.Column("python", sa.Text))
    op.add_column("run", sa.Column("base_python", sa.Text))
    op.add_column("run", sa.Column("load", sa.Double))
    op.add_column("run", sa.Column("progress", sa.Double))
    op.add_column("detail", sa.Column("waiting", sa.Double))
    op.add_column("worker", sa.Column("pythons", sa.JSON, nullable=False, server_default="[]"))

    op.add_column("run", sa.Column("old_digest", sa.Text))
    op.add_column(
        "run", sa.Column("old_names", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("""
        UPDATE run SET old_digest = digest, digest = NULL, old_names = true
        WHERE tool IN (
            'asv', 'cargo', 'github-action-benchmark', 'go', 'google-benchmark', 'hyperfine',
            'pyperf', 'pytest-benchmark', 'pytorch'
        )
    """)
    op.create_index("ix_run_old_digest", "run", ["old_digest"])
