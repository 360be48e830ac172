"""Commands on a service, over its REST API."""

import contextlib
import itertools
import re
import secrets
import sys
import time
from collections.abc import Generator, Sequence
from typing import Any
from urllib.parse import quote

import httpx

from speedgate.formats.acceptances import Decision, Listing, Selection
from speedgate.formats.archives import Archive, write_archive
from speedgate.formats.comparisons import Question
from speedgate.formats.native import NEW_RUNS_HEADER, from_json, write_uploads
from speedgate.formats.policy import write_policy
from speedgate.formats.requests import Inquiry, Submission
from speedgate.formats.tokens import NewToken
from speedgate.formats.triage import AlertFilter, Pin, Triage
from speedgate.model import (
    DEFAULT_PROJECT,
    Acceptance,
    Alert,
    Comparison,
    Explanation,
    Imported,
    Policy,
    Refused,
    Report,
    Run,
    Suite,
    Token,
)

RETRY_SECONDS = 30
REPEATABLE = re.compile(r"imports|runs|runs/\d+/(cancel|gate)")
PASSING = (429, 502, 503, 504)
CUT_OFF = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class Remote:
    def __init__(self, server: str, token: str | None, project: str) -> None:
        if not server.startswith(("http://", "https://")):
            raise Refused(f"--server {server}: give a URL, such as http://127.0.0.1:8000")
        self._server = server.rstrip("/")
        if named := re.search(r"/projects/([^/]+)$", self._server):  # As a project's pages give it.
            if project not in (DEFAULT_PROJECT, named[1]):
                raise Refused(
                    f"--server names the project {named[1]}, but --project or SPEEDGATE_PROJECT "
                    f"names {project}: drop one"
                )
        elif project != DEFAULT_PROJECT:
            self._server += f"/projects/{quote(project, safe='')}"
        if not (token or "").isascii():
            raise Refused("SPEEDGATE_TOKEN holds a character that no token has: copy it again")
        self._reached = False
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=httpx.Timeout(120, connect=10),
        )

    def tokens(self) -> list[Token]:
        return from_json(list[Token], self._ask("GET", "tokens"))

    def create_token(self, wanted: NewToken) -> Token:
        return from_json(Token, self._ask("POST", "tokens", json=wanted.model_dump(mode="json")))

    def revoke_token(self, which: str) -> Token:
        return from_json(Token, self._ask("DELETE", f"tokens/{quote(which, safe='')}"))

    def suites(self) -> list[Suite]:
        return from_json(list[Suite], self._ask("GET", "suites"))

    def submit(self, submission: Submission, key: str | None) -> Run:
        body = submission.model_dump(mode="json", exclude_defaults=True)
        headers = {"Idempotency-Key": key or secrets.token_urlsafe()}
        return from_json(Run, self._ask("POST", "runs", json=body, headers=headers))

    def read(self, run_id: int, *, samples: bool = False) -> Run:
        return from_json(Run, self._ask("GET", f"runs/{run_id}", params={"samples": samples}))

    def newest(self, limit: int) -> list[Run]:
        return from_json(list[Run], self._ask("GET", "runs", params={"limit": limit}))

    def alerts(self, chosen: AlertFilter) -> list[Alert]:
        query = chosen.model_dump(mode="json", exclude_none=True)
        return from_json(list[Alert], self._ask("GET", "alerts", params=query))

    def alert(self, alert_id: int) -> Alert:
        return from_json(Alert, self._ask("GET", f"alerts/{alert_id}"))

    def triage(self, alert_id: int, triage: Triage) -> Alert:
        body = triage.model_dump(mode="json")
        return from_json(Alert, self._ask("POST", f"alerts/{alert_id}/triage", json=body))

    def pins(self) -> list[Run]:
        return from_json(list[Run], self._ask("GET", "pins"))

    def pin(self, wanted: Pin) -> list[Run]:
        return from_json(list[Run], self._ask("POST", "pins", json=wanted.model_dump()))

    def clear_pins(self) -> list[Run]:
        return from_json(list[Run], self._ask("DELETE", "pins"))

    def explain(self, run_id: int, inquiry: Inquiry) -> Explanation:
        query = inquiry.model_dump(exclude_none=True)
        return from_json(Explanation, self._ask("GET", f"runs/{run_id}/why", params=query))

    def diff(self, question: Question) -> Comparison:
        query = question.model_dump(mode="json", exclude_none=True)
        return from_json(Comparison, self._ask("GET", "compare", params=query))

    def cancel(self, run_id: int) -> Run:
        return from_json(Run, self._ask("POST", f"runs/{run_id}/cancel"))

    def gate(self, run_id: int, policy: Policy) -> Report:
        return from_json(
            Report, self._ask("POST", f"runs/{run_id}/gate", json=write_policy(policy))
        )

    def accept(self, run_id: int, decision: Decision) -> list[Acceptance]:
        answer = self._ask("POST", f"runs/{run_id}/acceptances", json=decision.model_dump())
        return from_json(list[Acceptance], answer)

    def withdraw(self, run_id: int, selection: Selection) -> list[Acceptance]:
        query = selection.model_dump(exclude_none=True)
        answer = self._ask("DELETE", f"runs/{run_id}/acceptances", params=query)
        return from_json(list[Acceptance], answer)

    def acceptances(self, listing: Listing) -> list[Acceptance]:
        query = listing.model_dump(exclude_none=True)
        return from_json(list[Acceptance], self._ask("GET", "acceptances", params=query))

    def store(self, runs: Sequence[Run]) -> Imported:
        stored: list[Run] = []
        counts = []
        for upload in write_uploads(runs):
            document, headers = self._exchange("POST", "imports", content=upload)
            stored += from_json(list[Run], document)
            counts.append(headers.get(NEW_RUNS_HEADER, ""))
        return Imported(stored, sum(map(int, counts)) if all(map(str.isdecimal, counts)) else None)

    def store_archive(self, archive: Archive) -> Imported:
        document, headers = self._exchange("POST", "imports", content=write_archive(archive))
        new = headers.get(NEW_RUNS_HEADER, "")
        if archive.records and not new.isdecimal():
            raise Refused(
                f"{self._server} keeps only an export's runs: upgrade it, and import again"
            )
        return Imported(from_json(list[Run], document), int(new) if new.isdecimal() else None)

    def export(self) -> Generator[str, None, None]:
        with contextlib.closing(self._persist("GET", "export", stream=True)) as response:
            try:
                if not response.is_success:
                    response.read()
                    self._document(response)
                yield from (f"{line}\n" for line in response.iter_lines())
            except httpx.HTTPError as error:
                raise Refused(f"{self._server} broke off the export: {error}. Try again") from None

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        return self._exchange(method, path, **request)[0]

    def _exchange(self, method: str, path: str, **request: Any) -> tuple[Any, httpx.Headers]:
        response = self._persist(method, path, **request)
        return self._document(response), response.headers

    def _document(self, response: httpx.Response) -> Any:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if response.is_success:
                return response.json()
            raise Refused(str(response.json()["detail"]))
        raise Refused(
            f"{self._server} answered {response.status_code} {response.reason_phrase}, "
            "and not as speedgate does: check the URL, and the service's log"
        )

    def _persist(
        self, method: str, path: str, *, stream: bool = False, **request: Any
    ) -> httpx.Response:
        """Ask again while the service restarts or is overloaded, if asking twice does no harm."""
        harmless = method == "GET" or REPEATABLE.fullmatch(path)
        deadline = time.monotonic() + (RETRY_SECONDS if harmless else 0)
        for tries in itertools.count():
            pause = min(0.25 * 2**tries, 4)
            try:
                url = f"{self._server}/api/v1/{path}"
                built = self._client.build_request(method, url, **request)
                response = self._client.send(built, stream=stream)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                # A service that has never answered is more likely misspelt than restarting.
                self._reached |= isinstance(error, CUT_OFF)
                if not self._reached or time.monotonic() + pause > deadline:
                    why = f"cannot reach {self._server}: {error}. Is it serving?"
                    raise Refused(why) from None
            else:
                self._reached = True
                if response.status_code not in PASSING or time.monotonic() + pause > deadline:
                    break
                response.close()
            if tries == 0:
                print(f"{self._server} is away or busy: trying again.", file=sys.stderr)
            time.sleep(pause)
        return response
