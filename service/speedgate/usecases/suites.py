"""List the suites that can be queued."""

import functools

from speedgate.measure.suites import builtin_suites
from speedgate.model import Suite
from speedgate.store import Database, workers


def list_suites(database: Database, pool: str | None = None) -> list[Suite]:
    """The built-in suites, then those that workers registered."""
    with database.read() as connection:
        known = [each for each in workers.every(connection) if pool in (None, each.pool)]
    builtin = _builtin()
    registered = {name: text for each in known for name, text in each.suites.items()}
    return [
        Suite(
            name=name,
            description=description,
            builtin=name in builtin,
            pools=tuple(sorted({w.pool for w in known if w.alive and name in builtin | w.suites})),
        )
        for name, description in (builtin | registered).items()
    ]


@functools.cache
def _builtin() -> dict[str, str]:
    """Their descriptions are parsed from our own source."""
    return {suite.name: suite.description for suite in builtin_suites()}


def list_repositories(database: Database) -> list[str]:
    """The names that workers registered."""
    with database.read() as connection:
        return sorted({name for each in workers.every(connection) for name in each.repositories})
