"""Alembic migrations. speedgate applies them whenever it opens a database."""
