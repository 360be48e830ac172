"""Commit ids, which tools and people abbreviate."""

import re
from collections.abc import Iterable

SHORTEST_ID = 7
"""A shorter label is not taken for an abbreviation: 1000 and 10001 may number two builds."""
TYPED_ID = re.compile("[0-9a-f]{4,64}")
"""A person may type as few digits as git allows."""


def is_commit_id(text: str | None) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{SHORTEST_ID},64}}", text or ""))


def abbreviated(commit: str | None, *, for_command: bool = False) -> str:
    """The id as we show it. A command gets more digits, since git must resolve it."""
    return (commit or "")[: 12 if for_command else 10]


def abbreviations(commit: str, longest: int = 64) -> list[str]:
    """The shorter ids under which a tool may have recorded this commit."""
    return [commit[:size] for size in range(SHORTEST_ID, min(len(commit), longest + 1))]


def same_commit(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    short, long = sorted((one, other), key=len)
    return short == long or (long.startswith(short) and is_commit_id(short) and is_commit_id(long))


def names_commit(typed: str, commit: str | None) -> bool:
    """Whether what a person typed is this commit, or the start of it."""
    starts = TYPED_ID.fullmatch(typed.lower()) and (commit or "").startswith(typed.lower())
    return bool(starts) or same_commit(typed, commit)


def are_one_commit(ids: Iterable[str]) -> bool:
    """Whether each id is the start of the longest one."""
    by_length = sorted((each.lower() for each in ids), key=len)
    return all(by_length[-1].startswith(each) for each in by_length)
