"""The engine, the schema and bulk inserts. A feature's SQL is in its own `queries`."""

from sqlalchemy import Connection

from speedgate.db.database import Database, open_database, project_of, take_turns

__all__ = ["Connection", "Database", "open_database", "project_of", "take_turns"]
