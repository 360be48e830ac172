"""Commands on a service, over its REST API."""

import contextlib
import inspect
import re
import secrets
from collections.abc import Generator
from typing import Any
from urllib.parse import quote

import httpx
import tenacity
from pydantic import BaseModel

from speedgate.archive.records import Archive
from speedgate.gate.policy import write_policy
from speedgate.model import DEFAULT_PROJECT, Alert, Imported, Policy, Refused, Run
from speedgate.operation import Operation, P, R
from speedgate.render.text import tell
from speedgate.runs.schemas import Submission
from speedgate.runs.serialization import (
    MAX_RECORD_BYTES,
    NEW_RUNS_HEADER,
    from_json,
    upload_groups,
    write_export,
)
from speedgate.watching.schemas import InvestigationRequest

RETRY_SECONDS = 30
LARGE_SECONDS = 1_800
TEMPORARY = (429, 502, 503, 504)
CUT_OFF = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class Remote:
    def __init__(self, server: str, token: str | None, project: str) -> None:
        if not server.startswith(("http://", "https://")):
            raise Refused(f"--server {server}: give a URL, such as http://127.0.0.1:8000")
        self._server = server.rstrip("/")
        if named := re.search(r"/projects/([^/]+)$", self._server):  # Copied from a page's address.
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

    def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Send the arguments as the JSON body of a POST, or else as the query."""
        signature = inspect.signature(operation.function, eval_str=True)
        _, *given = signature.bind(None, *args, **kwargs).arguments.items()
        path = operation.path
        if "{id}" in path:
            path = path.format(id=quote(str(given.pop(0)[1]), safe=""))
        fields = {key: value for each in given for key, value in _fields(*each).items()}
        request: dict[str, Any] = {"json" if operation.method == "POST" else "params": fields}
        response = self._send(operation.method, path, repeatable=operation.repeatable, **request)
        answer: R = from_json(signature.return_annotation, self._json(response))
        return answer

    def submit(self, submission: Submission, key: str | None) -> Run:
        body = submission.model_dump(mode="json", exclude_defaults=True)
        headers = {"Idempotency-Key": key or secrets.token_urlsafe()}
        return from_json(Run, self._json(self._send("POST", "/runs", json=body, headers=headers)))

    def confirm(self, run_id: int) -> Run:
        headers = {"Idempotency-Key": secrets.token_urlsafe()}
        return from_json(
            Run, self._json(self._send("POST", f"/runs/{run_id}/confirm", headers=headers))
        )

    def investigate(self, alert_id: int, wanted: InvestigationRequest) -> Alert:
        sent = self._send("POST", f"/alerts/{alert_id}/investigation", json=wanted.model_dump())
        return from_json(Alert, self._json(sent))

    def store(self, archive: Archive) -> Imported:
        groups = upload_groups(archive.runs) if archive.records is None else [archive.runs]
        stored: list[Run] = []
        counts = []
        for group in groups:
            response = self._upload(write_export(group, **archive.sections()))
            stored += from_json(list[Run], self._json(response))
            counts.append(response.headers.get(NEW_RUNS_HEADER, ""))
        if all(map(str.isdecimal, counts)):
            return Imported(stored, sum(map(int, counts)))
        if archive.records:
            raise Refused(
                f"{self._server} keeps only an export's runs: upgrade it, and import again"
            )
        return Imported(stored, None)

    def _upload(self, export: bytes) -> httpx.Response:
        from speedgate.archive.reading import fits
        from speedgate.archive.uploads import PART_BYTES

        if fits(export):
            return self._send("POST", "/imports", content=export)
        if len(export) > MAX_RECORD_BYTES:
            raise Refused(f"a run takes more than the limit of {MAX_RECORD_BYTES >> 20:,} MiB")
        path = f"/uploads/{secrets.token_hex()}"
        for number, start in enumerate(range(0, len(export), PART_BYTES)):
            part = export[start : start + PART_BYTES]
            if not (sent := self._send("PUT", f"{path}/{number}", content=part)).is_success:
                return sent
        return self._send("POST", path, timeout=httpx.Timeout(LARGE_SECONDS, connect=10))

    def export(self) -> Generator[str, None, None]:
        with contextlib.closing(self._send("GET", "/export", stream=True)) as response:
            if not response.is_success:
                self._json(response)
            try:
                yield from (f"{line}\n" for line in response.iter_lines())
            except httpx.HTTPError as error:
                raise Refused(f"{self._server} broke off the export: {error}. Try again") from None

    def update_alerts(self) -> None:
        """A service does this by itself."""

    def _json(self, response: httpx.Response) -> Any:
        """The body of a successful response. Any other is raised with the service's message."""
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if response.is_success:
                return response.json()
            raise Refused(str(response.json()["detail"]))
        raise Refused(
            f"{self._server} answered {response.status_code} {response.reason_phrase}, "
            "and not as speedgate does: check the URL, and the service's log"
        )

    def _send(
        self, method: str, path: str, *, repeatable: bool = True, stream: bool = False, **parts: Any
    ) -> httpx.Response:
        """A `repeatable` request is retried while the service restarts or is overloaded."""

        @tenacity.retry(
            retry=tenacity.retry_if_exception(self._may_be_restarting)
            | tenacity.retry_if_result(lambda response: response.status_code in TEMPORARY),
            stop=tenacity.stop_before_delay(RETRY_SECONDS if repeatable else 0),
            wait=tenacity.wait_exponential(0.25, max=4),
            before_sleep=self._announce_retry,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        def send() -> httpx.Response:
            request = self._client.build_request(method, f"{self._server}/api/v1{path}", **parts)
            response = self._client.send(request, stream=stream)
            self._reached = True
            if not response.is_success:
                response.read()
            return response

        try:
            return send()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Refused(f"cannot reach {self._server}: {error}. Is it serving?") from None

    def _may_be_restarting(self, error: BaseException) -> bool:
        """If a service has never answered, its URL is more likely to be misspelt."""
        self._reached |= isinstance(error, CUT_OFF)
        return self._reached and isinstance(error, httpx.HTTPError)

    def _announce_retry(self, state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 1:
            tell(f"{self._server} is away or busy: trying again.")


def _fields(name: str, argument: object) -> dict[str, Any]:
    """What one argument adds to a request. A schema or a policy adds all its own fields."""
    if isinstance(argument, BaseModel):
        return argument.model_dump(mode="json", exclude_none=True, exclude_unset=True)
    if isinstance(argument, Policy):
        return write_policy(argument)
    return {} if argument is None else {name: argument}
