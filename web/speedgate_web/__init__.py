"""The dashboard's pages."""

from fastapi import FastAPI

from speedgate.store import Database


def mount(app: FastAPI, database: Database) -> None:
    """Add the pages to the service."""
