"""Keep each run on one worker, and move it to another if that worker disappears."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from time import monotonic

from speedgate.db import Connection, Database
from speedgate.jobs import Queue
from speedgate.model import RunStatus
from speedgate.runs.queries import claims, ending, results, runs, workers
from speedgate.runs.queries.claims import Claim
from speedgate.runs.service import find

log = logging.getLogger(__name__)

LAST_ATTEMPT = 5
"""A run fails after changing workers this often, since it may be what kills them."""
PATIENCE = 3
"""If no other worker can take a run, it waits this many timeouts for its worker to return."""


def take(database: Database, queue: Queue, me: workers.WorkerRecord, claim: Claim) -> bool:
    """Try to claim a run. If another worker should measure it, pass it on and return False."""
    with database.write() as connection:
        if (held := claims.lock(connection, claim.run, claim.attempt)) is None:
            return False
        run, owner = find(connection, held.run), held.owner
        if owner is None and not me.serves(run):
            able = (each for each in workers.every(connection) if each.serves(run))
            load = Counter(each.owner for each in claims.in_pools(connection))
            # A worker that is down may be restarting. If it is not, the monitor will move the run.
            owner = max(able, key=lambda each: (each.alive, -load[each.id]), default=me).id
        # Start afresh: results from two machines cannot be mixed in one run.
        if held.owner is None:
            results.clear(connection, run.id)
            runs.update(connection, run.id, done=0, progress=None, load=None, owner=me.id)
        if owner not in (None, me.id):
            _pass_on(connection, queue, held, owner)
        return owner in (None, me.id)


def request_ahead(database: Database, me: workers.WorkerRecord) -> int | None:
    """The oldest run that a person has asked for, and that this worker may have to measure."""
    with database.read() as connection:
        theirs = (each for each in claims.in_pools(connection) if not each.watched)
        ids = {each.run for each in theirs if each.owner in (None, me.id)}
        waiting = runs.under_way(connection) if ids else []
    return next((run.id for run in waiting if run.id in ids and me.serves(run)), None)


def _pass_on(connection: Connection, queue: Queue, claim: Claim, worker: str | None) -> None:
    runs.update(connection, claim.run, attempt=claim.attempt + 1, owner=worker)
    queue.enqueue(
        connection, claim.run, claim.pool, claim.attempt + 1, worker, watched=claim.watched
    )


@dataclass(frozen=True)
class _Heard:
    worker: workers.WorkerRecord
    at: float


class HeartbeatMonitor:
    """Notices workers whose heartbeats have stopped. Every server and worker runs one.

    It times the silence by its own clock, from when it last saw a heartbeat change, so the
    machines' clocks need not agree.
    """

    def __init__(self, database: Database, queue: Queue, timeout: float) -> None:
        self._database, self._queue, self._timeout = database, queue, timeout
        self._heard: dict[str, _Heard] = {}
        self._looked = 0.0

    def look(self) -> None:
        # Start again if the read fails: during an outage, no worker can send a heartbeat.
        heard, self._heard = self._heard, {}
        with self._database.read() as connection:
            known, under_way = workers.every(connection), claims.in_pools(connection)
        now = monotonic()
        if now - self._looked > self._timeout:  # We were paused ourselves, so start again too.
            heard = {}
        heard = {
            each.id: last
            if (last := heard.get(each.id)) and last.worker == each
            else _Heard(each, now)
            for each in known
        }
        silence = {name: now - each.at for name, each in heard.items()}
        if under_way and any(each >= self._timeout for each in silence.values()):
            # A worker can die after taking a job from the queue and before claiming the run.
            taker = self._queue.takers()
            answering = [each for each in known if each.seen and silence[each.id] < self._timeout]
            for claim in under_way:
                silent = silence.get(claim.owner or taker(claim.run, claim.attempt) or "", 0)
                if silent >= self._timeout:
                    self._rescue(claim, silent, answering)
        self._heard, self._looked = heard, now

    def _rescue(
        self, claim: Claim, silent: float, answering: Collection[workers.WorkerRecord]
    ) -> None:
        with self._database.within(claim.project).write() as connection:
            if claims.lock(connection, claim.run, claim.attempt) != claim:
                return
            run = find(connection, claim.run)
            why = f"its worker has been silent for {silent:.0f} s"
            others = any(each.serves(run) for each in answering)
            if claim.attempt < LAST_ATTEMPT and (others or claim.owner is None):
                why += ", so it starts afresh on another"
                runs.update(connection, run.id, status=RunStatus.QUEUED, message=why)
                _pass_on(connection, self._queue, claim, None)
            elif claim.attempt >= LAST_ATTEMPT:
                why += ", and it has changed workers too often: it may be what stops them"
                ending.end(connection, run.id, RunStatus.FAILED, why)
            elif silent >= PATIENCE * self._timeout:
                why += f", and no other worker of the pool {claim.pool} can take it"
                ending.end(connection, run.id, RunStatus.FAILED, why)
            else:
                return
        log.warning("Run %s: %s", claim.run, why, extra={"facts": {"run": claim.run}})
