"""Store runs that were measured elsewhere."""

from dataclasses import replace

from speedgate.formats import native
from speedgate.formats.requests import Labels
from speedgate.model import Run
from speedgate.store import Database, results, runs
from speedgate.usecases.runs import load


def import_runs(database: Database, file: bytes, labels: Labels) -> list[Run]:
    """Store all of a file's runs or none. One that is already there is not stored again."""
    incoming = [labels.applied(run) for run in native.read_export(file)]
    stored = []
    with database.write() as connection:
        for run in incoming:
            run_id, new = runs.insert(connection, run, digest=native.digest(run))
            for result in run.results if new else ():
                results.add(connection, replace(run, id=run_id), result)
            stored.append(load(connection, run_id))
    return stored
