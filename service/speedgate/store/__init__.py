"""All SQL. Functions take a connection; the use cases own the transactions."""

from speedgate.store.database import Database

__all__ = ["Database"]
