"""Store runs that were measured elsewhere."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from speedgate.db import Connection, take_turns
from speedgate.importing import directions, earlier, queries
from speedgate.importing.pytest_ids import as_in_data_js
from speedgate.importing.queries import watched
from speedgate.importing.records import ASSUMED_DIRECTIONS
from speedgate.model import Imported, Run, same_commit
from speedgate.model.commits import SHORTEST_ID, abbreviations, are_one_commit
from speedgate.runs import serialization
from speedgate.runs.queries import ancestry, ending, pending, results, runs
from speedgate.runs.service import load


def add_runs(
    connection: Connection, incoming: Sequence[Run], *, examined: bool = False
) -> Imported:
    """Store runs.

    An export's runs are already `examined` for alerts. They are examined again only if they add to
    a series that has been examined here.
    """
    take_turns(connection, "import")  # Concurrent imports could otherwise deadlock.
    commits = _Commits(connection, incoming)
    placed = [commits.placed(directions.unmarked(run)) for run in incoming]
    known = queries.ids(connection, [each for _, digests in placed for each in digests])
    new: dict[str, Run] = {}
    chosen = []
    for run, digests in placed:
        digest = next((each for each in digests if each in known or each in new), digests[0])
        chosen.append(digest)
        if digest in known:
            # The base is not part of the digest, so a repeated import may change it.
            if run.tool and run.base:
                queries.set_base(connection, known[digest], run)
        elif (examined or not run.tool) and (original := _twin(connection, run, digest)):
            known[digest] = original
        else:
            new.setdefault(digest, run)
    if not examined:
        known |= earlier.reread(connection, new)
        earlier.rename(connection, new.values())
        new = {key: as_in_data_js(connection, run) for key, run in new.items() if key not in known}
        marks = (ASSUMED_DIRECTIONS in run.environment for run in incoming)
        new = directions.as_in_history(connection, new, set(itertools.compress(chosen, marks)))
    ids = queries.insert(connection, new)
    if examined:  # An export does not say which version read its runs' files.
        old = [ids[digest] for digest, run in new.items() if run.tool in earlier.READ_DIFFERENTLY]
        queries.mark_as_old(connection, old)
    added = {digest: replace(run, id=ids[digest]) for digest, run in new.items()}
    ancestry.save(connection, {run.id: run.ancestry for run in added.values()})
    ending.store_derived(connection, results.add_all(connection, list(added.values())))
    pending.mark(connection, watched(connection, ids.values()) if examined else ids.values())
    stored = [
        added[digest].without_samples() if digest in added else load(connection, known[digest])
        for digest in chosen
    ]
    return Imported(stored, len(added))


def _twin(connection: Connection, run: Run, digest: str) -> int | None:
    """Find the same run under no digest or another one: it may have been measured here."""
    same = {name: getattr(run, name) for name in ("date", "branch", "commit", "testbed")}
    candidates = runs.created_at(connection, run.created, **same)
    originals = (load(connection, each.id) for each in candidates if each.suites == run.suites)
    return next(
        (one.id for one in originals if serialization.digest(serialization.arrived(one)) == digest),
        None,
    )


class _Commits:
    """Finds commits' full ids and dates, in stored runs and in this import's earlier runs."""

    def __init__(self, connection: Connection, incoming: Sequence[Run]) -> None:
        named = {run.commit for run in incoming if run.tool and run.commit}
        self._dates = queries.commit_dates(connection, named)
        self._short: dict[str, list[str]] = defaultdict(list)
        for commit in self._dates:
            self._short[commit[:SHORTEST_ID]].append(commit)

    def placed(self, run: Run) -> tuple[Run, list[str]]:
        """The run with its commit's full id and date, and the digests it may be stored under."""
        if not (run.tool and run.commit):
            return run, [serialization.digest(run)]
        spellings = self._spellings(run.commit)
        dates = [self._dates[each] for each in spellings if each in self._dates]
        date = min(dates) if dates and run.dated_by_clock else run.date
        run = replace(run, commit=spellings[0], date=date)
        self._learn(spellings[0], date)
        return run, [serialization.digest(replace(run, commit=each)) for each in spellings]

    def _spellings(self, commit: str) -> list[str]:
        """The commit's known ids, longest first. An ambiguous one matches only itself."""
        shorter = abbreviations(commit, queries.LONGEST_ABBREVIATION)
        found = {commit, *(each for each in shorter if each in self._dates)}
        if len(commit) < queries.WHOLE_ID:
            found.update(self._short[commit[:SHORTEST_ID]])
        related = sorted((each for each in found if same_commit(each, commit)), key=len)[::-1]
        return related if are_one_commit(related) else [commit]

    def _learn(self, commit: str, date: datetime) -> None:
        if commit not in self._dates:
            self._dates[commit] = date
            self._short[commit[:SHORTEST_ID]].append(commit)
