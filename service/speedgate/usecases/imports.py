"""Store runs that were measured elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from speedgate.formats import native, readers
from speedgate.formats.requests import Labels
from speedgate.model import Imported, Run, same_commit
from speedgate.model.commits import SHORTEST_ID
from speedgate.store import Database, archives, due, imports, results, runs, summaries
from speedgate.store.database import take_turns
from speedgate.usecases.runs import load


def import_runs(database: Database, file: bytes, labels: Labels) -> list[Run]:
    """Store all of a file's runs or none."""
    return store_runs(database, readers.runs_of(file, labels)).runs


def store_runs(database: Database, incoming: Sequence[Run]) -> Imported:
    """Store all of them or none. One that is already there is not stored again."""
    with database.write() as connection:
        return add_runs(connection, incoming)


def add_runs(
    connection: sa.Connection, incoming: Sequence[Run], *, examined: bool = False
) -> Imported:
    """Runs that were `examined` for alerts elsewhere are due only if they join a history here."""
    take_turns(connection, "import")  # Two files may share series and runs, in any order.
    commits = _Commits(connection, incoming)
    placed = [commits.placed(run) for run in incoming]
    known = imports.ids(connection, [each for _, digests in placed for each in digests])
    new: dict[str, Run] = {}
    chosen = []
    for run, digests in placed:
        digest = next((each for each in digests if each in known or each in new), digests[0])
        chosen.append(digest)
        if digest in known:
            if run.tool and run.base:  # What to compare with is no part of the measurement.
                imports.set_base(connection, known[digest], run)
        elif (examined or not run.tool) and (original := _twin(connection, run, digest)):
            known[digest] = original
        else:
            new.setdefault(digest, run)
    ids = imports.insert(connection, new)
    added = {digest: replace(run, id=ids[digest]) for digest, run in new.items()}
    results.add_all(connection, list(added.values()))
    due.mark(connection, archives.watched(connection, ids.values()) if examined else ids.values())
    summaries.add(connection, list(ids.values()))
    stored = [
        added[digest].without_samples() if digest in added else load(connection, known[digest])
        for digest in chosen
    ]
    return Imported(stored, len(added))


def _twin(connection: sa.Connection, run: Run, digest: str) -> int | None:
    """The run that reads like this one: it was measured here, or it arrived spelt otherwise."""
    same = {name: getattr(run, name) for name in ("date", "branch", "commit", "testbed")}
    candidates = runs.created_at(connection, run.created, **same)
    originals = (load(connection, each.id) for each in candidates if each.suites == run.suites)
    return next((one.id for one in originals if native.digest(native.arrived(one)) == digest), None)


class _Commits:
    """What stored runs, and the earlier ones of this import, know about commits."""

    def __init__(self, connection: sa.Connection, incoming: Sequence[Run]) -> None:
        named = {run.commit for run in incoming if run.tool and run.commit}
        self._dates = imports.commit_dates(connection, named)
        self._short: dict[str, list[str]] = defaultdict(list)
        for commit in self._dates:
            self._short[commit[:SHORTEST_ID]].append(commit)

    def placed(self, run: Run) -> tuple[Run, list[str]]:
        """The run with its commit's full id and date, and each digest that it may be stored by."""
        if not (run.tool and run.commit):
            return run, [native.digest(run)]
        spellings = self._spellings(run.commit)
        dates = [self._dates[each] for each in spellings if each in self._dates]
        date = min(dates) if dates and run.dated_by_clock else run.date
        run = replace(run, commit=spellings[0], date=date)
        self._learn(spellings[0], date)
        return run, [native.digest(replace(run, commit=each)) for each in spellings]

    def _spellings(self, commit: str) -> list[str]:
        """Longest first. An abbreviation of two different commits stands only for itself."""
        shorter = (commit[:length] for length in imports.ABBREVIATIONS)
        found = {commit, *(each for each in shorter if each in self._dates)}
        if len(commit) < imports.WHOLE_ID:
            found.update(self._short[commit[:SHORTEST_ID]])
        related = sorted((each for each in found if same_commit(each, commit)), key=len)[::-1]
        return related if all(related[0].startswith(each) for each in related) else [commit]

    def _learn(self, commit: str, date: datetime) -> None:
        if commit not in self._dates:
            self._dates[commit] = date
            self._short[commit[:SHORTEST_ID]].append(commit)
