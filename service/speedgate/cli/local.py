"""Commands on the local state."""

from collections.abc import Sequence

from speedgate.formats.requests import Submission
from speedgate.model import Imported, Policy, Report, Run, Suite
from speedgate.settings import Settings
from speedgate.usecases import gate, imports, open_database, runs, suites


class Local:
    def __init__(self, settings: Settings) -> None:
        self._database = open_database(settings)

    def suites(self) -> list[Suite]:
        return suites.list_suites(self._database)

    def submit(self, submission: Submission) -> Run:
        # DBOS is slow to import, and a light install lacks it.
        from speedgate.jobs import Queue
        from speedgate.usecases import submit

        return submit.submit(self._database, Queue(self._database.url), submission.request())

    def read(self, run_id: int, *, samples: bool = False) -> Run:
        return runs.read_run(self._database, run_id, samples=samples)

    def newest(self, limit: int) -> list[Run]:
        return runs.list_runs(self._database, limit)

    def cancel(self, run_id: int) -> Run:
        return runs.cancel_run(self._database, run_id)

    def gate(self, run_id: int, policy: Policy) -> Report:
        return gate.gate(self._database, run_id, policy, store=True)

    def store(self, runs: Sequence[Run]) -> Imported:
        return imports.store_runs(self._database, runs)
