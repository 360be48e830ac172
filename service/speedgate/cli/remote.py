"""Commands on a service, over its REST API."""

import contextlib
from typing import Any

import httpx

from speedgate.formats.native import from_json
from speedgate.formats.policy import write_policy
from speedgate.formats.requests import Labels, Submission
from speedgate.model import Policy, Refused, Report, Run, Suite


class Remote:
    def __init__(self, server: str, token: str | None) -> None:
        if not server.startswith(("http://", "https://")):
            raise Refused(f"--server {server}: give a URL, such as http://127.0.0.1:8000")
        self._server = server.rstrip("/")
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=httpx.Timeout(120, connect=10),
        )

    def suites(self) -> list[Suite]:
        return from_json(list[Suite], self._ask("GET", "suites"))

    def submit(self, submission: Submission) -> Run:
        body = submission.model_dump(mode="json", exclude_defaults=True)
        return from_json(Run, self._ask("POST", "runs", json=body))

    def read(self, run_id: int, *, samples: bool = False) -> Run:
        return from_json(Run, self._ask("GET", f"runs/{run_id}", params={"samples": samples}))

    def newest(self, limit: int) -> list[Run]:
        return from_json(list[Run], self._ask("GET", "runs", params={"limit": limit}))

    def cancel(self, run_id: int) -> Run:
        return from_json(Run, self._ask("POST", f"runs/{run_id}/cancel"))

    def gate(self, run_id: int, policy: Policy) -> Report:
        return from_json(
            Report, self._ask("POST", f"runs/{run_id}/gate", json=write_policy(policy))
        )

    def store(self, file: bytes, labels: Labels) -> list[Run]:
        query = labels.model_dump(mode="json", exclude_none=True)
        return from_json(list[Run], self._ask("POST", "imports", content=file, params=query))

    def _ask(self, method: str, path: str, **request: Any) -> Any:
        try:
            response = self._client.request(method, f"{self._server}/api/v1/{path}", **request)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Refused(f"cannot reach {self._server}: {error}. Is it serving?") from None
        with contextlib.suppress(ValueError, KeyError, TypeError):
            if response.is_success:
                return response.json()
            raise Refused(str(response.json()["detail"]))
        raise Refused(
            f"{self._server} answered {response.status_code} {response.reason_phrase}, "
            "and not as speedgate does: check the URL, and the service's log"
        )
