"""Profile a case's variants in turns, once it has been checked and timed.

That takes processes of its own, since a profiler leaves its hooks and its imports behind.
"""

import contextlib
import time
from collections.abc import Callable, Mapping

from speedgate.analysis.breakdowns import Turn, condensed
from speedgate.measure.process import CaseError, Child
from speedgate.measure.turns import describe
from speedgate.model import Case, Profile, Profiler

ROUNDS = 10
FEWEST_ROUNDS = 3
BUDGET = 10.0
"""The seconds after which one profiler takes no further round of a case."""


class Stand:
    """A process with the case set up. If a profile kills it, the next gets another."""

    def __init__(self, ready: Callable[[], Child], case: Case) -> None:
        self._ready, self._case = ready, case
        self._child: Child | None = None
        self._error: CaseError | None = None
        self._releases = contextlib.ExitStack()

    def turn(self, variant: str, profiler: Profiler) -> Turn:
        child, doing = self._set_up(), f"profiling {describe(variant)}"
        turn: Turn = child.call(doing, "profile", variant=variant, profiler=profiler)
        child.pause()
        return turn

    def release(self) -> None:
        with contextlib.suppress(CaseError):
            self._releases.close()

    def _set_up(self) -> Child:
        if self._error:
            raise self._error
        if self._child is None or not self._child.alive:
            try:
                self._child = self._ready()
                self._releases.enter_context(self._child.releasing())
                self._child.call("the set-up", "set_up", label=self._case.label)
            except CaseError as error:
                self._error = error
                raise
        return self._child


Subjects = Mapping[str, tuple[Stand, str]]
"""What to profile, by the name to keep it under: a variant, and where it stands."""


def profile(subjects: Subjects) -> dict[str, tuple[Profile, ...]]:
    """A profile that cannot be had says why, and costs no other."""
    found = [_interleave(subjects, profiler) for profiler in Profiler]
    for stand, _ in subjects.values():
        stand.release()
    return {name: tuple(each[name] for each in found if name in each) for name in subjects}


def _interleave(subjects: Subjects, profiler: Profiler) -> dict[str, Profile]:
    """One after the other, the sides would differ by whatever else the machine was doing."""
    turns: dict[str, list[Turn]] = {name: [] for name in subjects}
    failed: dict[str, Profile] = {}
    start = time.monotonic()
    for number in range(1, ROUNDS + 1):
        for name in list(turns)[:: 1 if number % 2 else -1]:
            stand, variant = subjects[name]
            try:
                turns[name].append(stand.turn(variant, profiler))
            except CaseError as error:
                failed[name] = Profile(profiler=profiler, message=str(error))
            if name in failed or not turns[name][-1]:
                del turns[name]
        if number >= FEWEST_ROUNDS and time.monotonic() - start > BUDGET:
            break
    # The first turn is also the first call, with its imports and the caches that it fills.
    whole = {name: condensed(taken[1:]) for name, taken in turns.items()}
    return failed | {name: Profile(profiler=profiler, entries=each) for name, each in whole.items()}
