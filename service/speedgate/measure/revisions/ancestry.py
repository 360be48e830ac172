"""A commit's ancestors, and a date for it that keeps it after all of them."""

import contextlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from speedgate.measure.revisions import git
from speedgate.model import Ancestry, Refused, abbreviated
from speedgate.model.commits import SHORTEST_ID

MOST_ANCESTORS = 1_000
SKEW = 24 * 3600
"""Ancestors from up to this many seconds before a commit may move its date."""
NO_FETCH = {"GIT_NO_LAZY_FETCH": "1"}
"""A partial clone would otherwise ask its remote for each commit that it lacks."""


def of_commit(folder: Path, commit: str) -> Ancestry:
    listed = _walk(folder, f"--max-count={MOST_ANCESTORS}", commit)
    cut = git.is_shallow(folder)
    ends = [
        seconds
        for seconds, parents in listed.values()
        if (cut and not parents) or any(each not in listed for each in parents)
    ]
    return Ancestry(
        commits=tuple(abbreviated(each, for_command=True) for each in listed),
        since=datetime.fromtimestamp(max(ends) + 1, UTC) if ends else None,
    )


def date_of(folder: Path, commit: str) -> datetime:
    return dates_of(folder, [commit])[commit]


def dates_of(folder: Path, ids: Sequence[str]) -> dict[str, datetime]:
    """The dates of those commit ids, whole or abbreviated, that the repository has.

    Runs are ordered by date, and a rebase gives several commits the same second. So a commit's date
    is its committer's, or a microsecond after its parents' if that is later.
    """
    dates: dict[str, datetime] = {}
    for start in range(0, len(ids), 500):
        some = ids[start : start + 500]
        with contextlib.suppress(Refused):
            found = _walk(folder, "--no-walk", "--ignore-missing", *some)
            ordered = _ordered(folder, {each: seconds for each, (seconds, _) in found.items()})
            by_start = {whole[:SHORTEST_ID]: whole for whole in found}
            for each in some:
                whole = each if each in found else by_start.get(each[:SHORTEST_ID], "")
                if whole.startswith(each):
                    dates[each] = ordered[whole]
    return dates


def _ordered(folder: Path, commits: dict[str, int]) -> dict[str, datetime]:
    dates = {each: datetime.fromtimestamp(seconds, UTC) for each, seconds in commits.items()}
    if commits:
        oldest = f"--max-age={max(0, min(commits.values()) - SKEW)}"
        listed = _walk(folder, "--topo-order", "--reverse", oldest, *commits)
        for commit, (seconds, parents) in listed.items():
            after = [dates[each] + timedelta(microseconds=1) for each in parents if each in dates]
            dates[commit] = max([datetime.fromtimestamp(seconds, UTC), *after])
    return dates


def _walk(folder: Path, *arguments: str) -> dict[str, tuple[int, list[str]]]:
    """Each listed commit's time and parents."""
    text = git.run(folder, "rev-list", "--timestamp", "--parents", *arguments, "--", env=NO_FETCH)
    lines = map(str.split, text.splitlines())
    return {commit: (int(seconds), parents) for seconds, commit, *parents in lines}
