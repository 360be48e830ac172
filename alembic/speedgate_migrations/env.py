"""Alembic's entry point. CONTRIBUTING.md shows how to generate a revision."""

import sqlalchemy as sa
from alembic import context

from speedgate.db.schema import metadata


def _is_ours(name: str | None, kind: str, _: object) -> bool:
    # On SQLite, DBOS keeps its own tables in the same file.
    return kind != "table" or name in metadata.tables


def _migrate(connection: sa.Connection) -> None:
    context.configure(connection, target_metadata=metadata, include_name=_is_ours)
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    _migrate(context.config.attributes["connection"])
else:
    with sa.create_engine(context.get_x_argument(as_dictionary=True)["url"]).begin() as opened:
        _migrate(opened)
