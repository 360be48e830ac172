"""Commands on the local state."""

from collections.abc import Generator, Sequence

from speedgate.formats.acceptances import Decision, Listing, Selection
from speedgate.formats.archives import Archive
from speedgate.formats.comparisons import Question
from speedgate.formats.requests import Inquiry, Submission
from speedgate.formats.tokens import NewToken
from speedgate.formats.triage import AlertFilter, Pin, Triage
from speedgate.model import (
    Acceptance,
    Alert,
    Comparison,
    Explanation,
    Imported,
    Policy,
    Report,
    Run,
    Suite,
    Token,
)
from speedgate.settings import Settings
from speedgate.usecases import (
    acceptances,
    alerts,
    archives,
    comparisons,
    exports,
    gate,
    imports,
    open_project,
    pins,
    runs,
    suites,
    tokens,
    why,
)


class Local:
    def __init__(self, settings: Settings) -> None:
        self._database, self._settings = open_project(settings), settings

    def tokens(self) -> list[Token]:
        return tokens.list_tokens(self._database)

    def create_token(self, wanted: NewToken) -> Token:
        return tokens.create_token(self._database, wanted.name, wanted.scope)

    def revoke_token(self, which: str) -> Token:
        return tokens.revoke_token(self._database, which)

    def suites(self) -> list[Suite]:
        return suites.list_suites(self._database)

    def submit(self, submission: Submission, key: str | None) -> Run:
        # DBOS is slow to import, and a light install lacks it.
        from speedgate.jobs import Queue
        from speedgate.usecases import submit

        queue = Queue(self._database.url, self._settings.max_queue)
        return submit.submit(self._database, queue, submission.request(), key)

    def read(self, run_id: int, *, samples: bool = False) -> Run:
        return runs.read_run(self._database, run_id, samples=samples)

    def newest(self, limit: int) -> list[Run]:
        return runs.list_runs(self._database, limit)

    def alerts(self, chosen: AlertFilter) -> list[Alert]:
        self._catch_up()
        return alerts.list_alerts(self._database, **chosen.model_dump())

    def alert(self, alert_id: int) -> Alert:
        self._catch_up()
        return alerts.read_alert(self._database, alert_id)

    def triage(self, alert_id: int, triage: Triage) -> Alert:
        return alerts.triage_alert(self._database, alert_id, triage)

    def pins(self) -> list[Run]:
        return pins.list_pins(self._database)

    def pin(self, wanted: Pin) -> list[Run]:
        return pins.pin(self._database, wanted)

    def clear_pins(self) -> list[Run]:
        return pins.clear_pins(self._database)

    def _catch_up(self) -> None:
        """There may be no service to do it."""
        from speedgate.usecases import watching, webhook

        watching.catch_up(self._database, self._settings)
        webhook.deliver(self._database, self._settings)

    def explain(self, run_id: int, inquiry: Inquiry) -> Explanation:
        return why.explain(self._database, run_id, **inquiry.model_dump())

    def diff(self, question: Question) -> Comparison:
        return comparisons.narrowed(comparisons.compare(self._database, question), question)

    def cancel(self, run_id: int) -> Run:
        return runs.cancel_run(self._database, run_id)

    def gate(self, run_id: int, policy: Policy) -> Report:
        return gate.gate(self._database, run_id, policy, store=True)

    def accept(self, run_id: int, decision: Decision) -> list[Acceptance]:
        return acceptances.accept(self._database, run_id, decision)

    def withdraw(self, run_id: int, selection: Selection) -> list[Acceptance]:
        return acceptances.withdraw(self._database, run_id, selection.filter)

    def acceptances(self, listing: Listing) -> list[Acceptance]:
        return acceptances.list_acceptances(self._database, **listing.model_dump())

    def store(self, runs: Sequence[Run]) -> Imported:
        return imports.store_runs(self._database, runs)

    def store_archive(self, archive: Archive) -> Imported:
        return archives.store_archive(self._database, archive)

    def export(self) -> Generator[str, None, None]:
        return exports.export(self._database)
