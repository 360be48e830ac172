"""Replace a run's `memory` flag with the list of metrics that it measures beside time."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("run", sa.Column("metrics", sa.JSON, nullable=False, server_default="[]"))
    op.execute("""UPDATE run SET metrics = '["peak_memory"]' WHERE memory""")
    op.drop_column("run", "memory")
