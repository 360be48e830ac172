"""List the suites and the repositories that can be queued."""

import functools

from speedgate.db import Database
from speedgate.measure.kinds.discovery import builtin_suites
from speedgate.model import BUILTIN_NAMES, Suite
from speedgate.operation import operation
from speedgate.runs.queries import workers


@operation("GET", "/suites")
def list_suites(database: Database) -> list[Suite]:
    """The suites that a run may name."""
    return suites_of(database, None)


def suites_of(database: Database, pool: str | None) -> list[Suite]:
    """The built-in suites that are installed here, then those that workers registered."""
    with database.read() as connection:
        known = [each for each in workers.every(connection) if pool in (None, each.pool)]
    registered = {name: text for each in known for name, text in each.suites.items()}
    return [
        Suite(
            name=name,
            description=description,
            builtin=name in BUILTIN_NAMES,
            pools=tuple(sorted({w.pool for w in known if w.alive and name in w.suites})),
        )
        for name, description in (_builtin() | registered).items()
    ]


@functools.cache
def _builtin() -> dict[str, str]:
    """The built-in suites, with the descriptions from their docstrings."""
    return {suite.name: suite.description for suite in builtin_suites()}


def list_pythons(database: Database) -> list[str]:
    """The names of the interpreters that workers registered."""
    with database.read() as connection:
        return sorted({name for each in workers.every(connection) for name in each.pythons})


def list_repositories(database: Database) -> list[str]:
    """The names that workers registered."""
    with database.read() as connection:
        return sorted({name for each in workers.every(connection) for name in each.repositories})
