"""Regressions that somebody has decided to live with."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from speedgate.model.results import Direction, Quantity

LIFETIME = timedelta(days=30)
"""How long an acceptance reaches beyond its own run."""


@dataclass(frozen=True, kw_only=True)
class Acceptance(Quantity):
    """One regressed row of a run, accepted at that size for the run's branch."""

    id: int = 0
    """0 until it is stored."""
    run: int
    branch: str
    commit: str | None
    testbed: str
    reason: str
    created: datetime
    direction: Direction
    base: float | None
    """None if the row had nothing to compare with, and only fell under a speedup floor."""
    head: float
    change: float | None
    """head / base - 1, unless the base is None or 0."""
    speedup: float | None
    """The speedup, if that was under the policy's floor."""
