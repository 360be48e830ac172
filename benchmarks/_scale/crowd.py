"""Many clients that import and gate at once, as the jobs of a busy CI do."""

import secrets
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import timedelta

import httpx

from _scale import history
from speedgate.db import Database
from speedgate.model import now
from speedgate.runs.queries import pending
from speedgate.runs.serialization import write_export

CLIENTS = 20
PATIENCE = 300
"""In seconds: for an answer, and for the alerts job."""


@dataclass
class Outcome:
    errors: list[str] = field(default_factory=list)
    imports: list[float] = field(default_factory=list)
    gates: list[float] = field(default_factory=list)
    seconds: float = 0

    def __str__(self) -> str:
        steps = (
            f"{statistics.median(times):.1f} | {max(times):.1f}" if times else " | "
            for times in (self.imports, self.gates)
        )
        return f"{len(self.errors)} | {' | '.join(steps)} | {self.seconds:.0f}"


def crowd(url: str, headers: dict[str, str], database: Database) -> Outcome:
    """A run of main goes ahead, to set the alerts job to work. One client in four sends another."""
    outcome, past = Outcome(), history.History(100_000, now())

    def upload(branch: str) -> bytes:
        name = secrets.token_hex(20)
        run = replace(past.run(0, branch), commit=name, date=now() - timedelta(minutes=1))
        return write_export([history.measured(past.plan(0, run), samples=True)])

    def post(
        http: httpx.Client, times: list[float], path: str, body: bytes = b""
    ) -> httpx.Response:
        answer = http.post(path, content=body).raise_for_status()
        times.append(answer.elapsed.total_seconds())
        return answer

    def client(body: bytes) -> None:
        """It tries nothing again."""
        with httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as http:
            try:
                (run,) = post(http, outcome.imports, "/api/v1/imports", body).json()
                report = post(http, outcome.gates, f"/api/v1/runs/{run['id']}/gate").json()
            except httpx.HTTPError as error:
                outcome.errors.append(repr(error))
                return
        if sum(row["base"] is not None for row in report["rows"]) != history.CASES:
            outcome.errors.append(f"run {run['id']} was not judged whole")

    uploads = [upload(f"pull/{secrets.token_hex(4)}" if n % 4 else "main") for n in range(CLIENTS)]
    client(upload("main"))
    outcome.imports.clear()
    outcome.gates.clear()
    time.sleep(3)  # The job begins once no run has come for a while.
    start = time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, uploads))
    outcome.seconds = time.monotonic() - start
    if not settles(database):
        outcome.errors.append("the alerts job did not catch up")
    return outcome


def settles(database: Database) -> bool:
    """Wait for the service's alerts job to have nothing left to do."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with database.read() as connection:
            if not pending.backlogs(connection, ["main"]):
                return True
        time.sleep(0.5)
    return False
