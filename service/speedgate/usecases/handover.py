"""Keep each run on one worker, and find it another if that one is gone."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from time import monotonic

import sqlalchemy as sa

from speedgate.jobs import Queue
from speedgate.measure.suites import BUILTIN_NAMES
from speedgate.model import RunStatus
from speedgate.store import Database, claims, results, runs, workers
from speedgate.store.claims import Claim
from speedgate.usecases.runs import find

log = logging.getLogger(__name__)

LAST_ATTEMPT = 5
"""A run that keeps losing its workers may be what kills them."""
PATIENCE = 3
"""How many timeouts a run waits for its worker's return, while no other could take it."""


def take(database: Database, queue: Queue, me: workers.Worker, claim: Claim) -> bool:
    """Whether the run is now this worker's. If it is another's to measure, it is passed on."""
    with database.write() as connection:
        if (held := claims.lock(connection, claim.run, claim.attempt)) is None:
            return False
        run, owner = find(connection, held.run), held.owner
        if owner is None and not me.serves(run, BUILTIN_NAMES):
            able = (each for each in workers.every(connection) if each.serves(run, BUILTIN_NAMES))
            load = Counter(each.owner for each in claims.in_pools(connection))
            # One that is down may be restarting. If it is not, the lookout will end the wait.
            owner = max(able, key=lambda each: (each.alive, -load[each.id]), default=me).id
        if held.owner is None:  # What another machine measured cannot stand beside what comes.
            results.clear(connection, run.id)
            runs.update(connection, run.id, done=0, owner=me.id)
        if owner not in (None, me.id):
            _pass_on(connection, queue, held, owner)
        return owner in (None, me.id)


def _pass_on(connection: sa.Connection, queue: Queue, claim: Claim, worker: str | None) -> None:
    runs.update(connection, claim.run, attempt=claim.attempt + 1, owner=worker)
    queue.enqueue(connection, claim.run, claim.pool, claim.attempt + 1, worker)


@dataclass(frozen=True)
class _Heard:
    worker: workers.Worker
    at: float


class Lookout:
    """Notices silent workers. Every server and worker keeps one.

    Silence is timed here, from the last heartbeat that differed, so no two clocks need to agree.
    """

    def __init__(self, database: Database, queue: Queue, timeout: float) -> None:
        self._database, self._queue, self._timeout = database, queue, timeout
        self._heard: dict[str, _Heard] = {}
        self._looked = 0.0

    def look(self) -> None:
        heard, self._heard = self._heard, {}  # While the database is away, nobody can be heard.
        with self._database.read() as connection:
            known, under_way = workers.every(connection), claims.in_pools(connection)
        now = monotonic()
        if now - self._looked > self._timeout:  # Nor while we ourselves were held up.
            heard = {}
        heard = {
            each.id: last
            if (last := heard.get(each.id)) and last.worker == each
            else _Heard(each, now)
            for each in known
        }
        silence = {name: now - each.at for name, each in heard.items()}
        if under_way and any(each >= self._timeout for each in silence.values()):
            # A worker can die between taking a job from the queue and putting its name on the run.
            taker = self._queue.takers()
            answering = [each for each in known if each.seen and silence[each.id] < self._timeout]
            for claim in under_way:
                silent = silence.get(claim.owner or taker(claim.run, claim.attempt) or "", 0)
                if silent >= self._timeout:
                    self._rescue(claim, silent, answering)
        self._heard, self._looked = heard, now

    def _rescue(self, claim: Claim, silent: float, answering: Collection[workers.Worker]) -> None:
        with self._database.within(claim.project).write() as connection:
            if claims.lock(connection, claim.run, claim.attempt) != claim:
                return
            run = find(connection, claim.run)
            why = f"its worker has been silent for {silent:.0f} s"
            others = any(each.serves(run, BUILTIN_NAMES) for each in answering)
            if claim.attempt < LAST_ATTEMPT and (others or claim.owner is None):
                why += ", so it starts afresh on another"
                runs.update(connection, run.id, status=RunStatus.QUEUED, message=why)
                _pass_on(connection, self._queue, claim, None)
            elif claim.attempt >= LAST_ATTEMPT:
                why += ", and it has changed workers too often: it may be what stops them"
                runs.end(connection, run.id, RunStatus.FAILED, why)
            elif silent >= PATIENCE * self._timeout:
                why += f", and no other worker of the pool {claim.pool} can take it"
                runs.end(connection, run.id, RunStatus.FAILED, why)
            else:
                return
        log.warning("Run %s: %s", claim.run, why, extra={"facts": {"run": claim.run}})
