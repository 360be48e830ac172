"""Profiles, kept apart so that reading a run does not read them."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.schema import profile as table
from speedgate.db.schema import result, series
from speedgate.model import Case, Entry, Frame, Profile, Profiler

ByVariant = dict[str, tuple[Profile, ...]]


def cases(connection: Connection, run_id: int) -> dict[int, Case]:
    """The run's cases that have profiles, by their results' ids, in the order measured."""
    query = (
        sa.select(result.c.id, *series.c["suite", "name", "params"])
        .select_from(result.join(table).join(series))
        .where(result.c.run_id == run_id)
        .order_by(result.c.id)
    )
    return {
        owner: Case(suite=suite, name=name, params=params)
        for owner, suite, name, params in connection.execute(query)
    }


def where(connection: Connection, chosen: sa.ColumnElement[bool]) -> dict[int, ByVariant]:
    """The profiles of the chosen results, by their ids."""
    rows = connection.execute(table.select().join(result).where(chosen))
    return {
        owner: {variant: tuple(map(_profile, stored)) for variant, stored in variants.items()}
        for owner, variants in rows
    }


def packed(profiles: Mapping[str, Sequence[Profile]]) -> dict[str, Any]:
    return {
        variant: [
            [
                each.profiler,
                each.message,
                [[e.name, e.seconds, e.calls] for e in each.entries],
                [[f.depth, f.name, f.seconds] for f in each.frames],
            ]
            for each in theirs
        ]
        for variant, theirs in profiles.items()
    }


def _profile(stored: list[Any]) -> Profile:
    profiler, message, rows, *later = stored  # Older profiles have no frames.
    frames = tuple(Frame(depth=d, name=n, seconds=s) for tree in later for d, n, s in tree)
    entries = tuple(Entry(name=name, seconds=seconds, calls=calls) for name, seconds, calls in rows)
    return Profile(profiler=Profiler(profiler), entries=entries, frames=frames, message=message)
