"""Commit ids, which tools abbreviate."""

import re

SHORTEST_ID = 7


def is_commit_id(text: str | None) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{SHORTEST_ID},64}}", text or ""))


def same_commit(one: str | None, other: str | None) -> bool:
    if not (one and other):
        return False
    short, long = sorted((one, other), key=len)
    return short == long or (long.startswith(short) and is_commit_id(short) and is_commit_id(long))
