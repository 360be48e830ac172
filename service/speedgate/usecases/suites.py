"""List the suites that can be queued."""

from speedgate.measure.suites import builtin_suites
from speedgate.model import Suite
from speedgate.store import Database, workers


def list_suites(database: Database, pool: str | None = None) -> list[Suite]:
    """The built-in suites, then those that workers registered."""
    with database.read() as connection:
        known = [each for each in workers.every(connection) if pool in (None, each.pool)]
    builtin = {suite.name: suite.description for suite in builtin_suites()}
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


def list_repositories(database: Database) -> list[str]:
    """The names that workers registered."""
    with database.read() as connection:
        return sorted({name for each in workers.every(connection) for name in each.repositories})
