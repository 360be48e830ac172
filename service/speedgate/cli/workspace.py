"""Where a command that measures keeps its run: the local state, or a service by upload."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from speedgate.access.projects import open_project
from speedgate.archive.records import Archive
from speedgate.cli.backends import Backend, connect
from speedgate.db import Database
from speedgate.model import DEFAULT_PROJECT, Refused, Run
from speedgate.runs.schemas import RunFilter
from speedgate.runs.serialization import digest, write_export
from speedgate.runs.service import list_runs
from speedgate.settings import Settings


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    database: Database
    """Receives the results as they come."""
    backend: Backend

    def keep(self, run: Run) -> Run:
        """Upload the run if there is a service. Return it as stored, without its samples."""
        if self.settings.server is None:
            return run.without_samples()
        try:
            return self.backend.store(Archive((run,))).runs[0]
        except Refused as error:
            saved = self.settings.folder("unsent") / f"{digest(run)[:12]}.json"
            saved.write_bytes(write_export([run]))
            retry = f"speedgate import {saved} --server {self.settings.server}"
            if self.settings.project != DEFAULT_PROJECT:
                retry += f" --project {self.settings.project}"
            raise Refused(f"{error}\nThe run is saved. Upload it with: {retry}") from None


@contextlib.contextmanager
def workspace(settings: Settings) -> Iterator[Workspace]:
    backend = connect(settings.server)
    if settings.server is None:
        yield Workspace(settings, open_project(settings), backend)
        return
    backend.call(list_runs, RunFilter(limit=1))  # Find a wrong URL or token before measuring.
    with tempfile.TemporaryDirectory(prefix="speedgate-") as folder:
        yield Workspace(settings, Database.in_file(Path(folder) / "run.db"), backend)
