"""Where one variant's time goes."""

from dataclasses import dataclass
from enum import StrEnum


class Profiler(StrEnum):
    OPERATORS = "operators"
    PYTHON = "python"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An operator or a function, in one call of the variant."""

    name: str
    seconds: float
    """Its own time, without that of the entries which it calls."""
    calls: float


@dataclass(frozen=True, kw_only=True)
class Frame:
    """One box of a flame graph: a function, as called by the last frame of a lower depth."""

    depth: int
    name: str
    seconds: float
    """Its time with that of the frames which it calls."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    """One call of a variant, as one profiler saw it."""

    profiler: Profiler
    entries: tuple[Entry, ...] = ()
    """They add up to the whole call, and no two have the same name."""
    frames: tuple[Frame, ...] = ()
    """The sampled stacks, as a tree with callers first. Only Python's functions have any."""
    message: str | None = None
    """Why there are no entries."""
