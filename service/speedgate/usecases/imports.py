"""Store runs that were measured elsewhere."""

from dataclasses import replace

import sqlalchemy as sa

from speedgate.formats import native
from speedgate.formats.requests import Labels
from speedgate.model import Run
from speedgate.store import Database, results, runs
from speedgate.store.database import take_turns
from speedgate.usecases.runs import load


def import_runs(database: Database, file: bytes, labels: Labels) -> list[Run]:
    """Store all of a file's runs or none. One that is already there is not stored again."""
    incoming = [labels.applied(run) for run in native.read_export(file)]
    with database.write() as connection:
        take_turns(connection, "import")  # Two files may share series and runs, in any order.
        return [_store(connection, run) for run in incoming]


def _store(connection: sa.Connection, run: Run) -> Run:
    digest = native.digest(run)
    for candidate in runs.measured_here(connection, run.created):
        if native.digest(original := load(connection, candidate.id)) == digest:
            return original
    run_id, new = runs.insert(connection, run, digest=digest)
    if new:
        results.add(connection, replace(run, id=run_id), run.results)
    return load(connection, run_id)
