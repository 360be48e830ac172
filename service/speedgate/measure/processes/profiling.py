"""Profile a case's variants in turns, once it has been checked and timed.

That takes processes of its own, since a profiler leaves its hooks and its imports behind.
"""

import contextlib
import time
from collections.abc import Callable, Mapping

from speedgate.analysis.timing.profiles import Turn, condensed
from speedgate.measure.processes.process import CaseError, ChildProcess
from speedgate.measure.processes.turns import describe
from speedgate.model import Case, Profile, Profiler

ROUNDS = 10
FEWEST_ROUNDS = 3
BUDGET = 10.0
"""The seconds after which one profiler takes no further round of a case."""


class ProfilingProcess:
    """A process with the case set up. If profiling kills it, a new one is started."""

    def __init__(self, ready: Callable[[], ChildProcess], case: Case) -> None:
        self._ready, self._case = ready, case
        self._child: ChildProcess | None = None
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

    def _set_up(self) -> ChildProcess:
        if self._error:
            raise self._error
        if self._child is None or not self._child.alive:
            try:
                self._child = self._ready()
                self._releases.enter_context(self._child.releasing())
                self._child.set_up(self._case)
            except CaseError as error:
                self._error = error
                raise
        return self._child


Subjects = Mapping[str, tuple[ProfilingProcess, str]]
"""What to profile: for each name, a process and the variant to run in it."""


def profile(subjects: Subjects) -> dict[str, tuple[Profile, ...]]:
    """Run every profiler. A failed profile holds the reason, and does not affect the others."""
    found = [_interleave(subjects, profiler) for profiler in Profiler]
    for process, _ in subjects.values():
        process.release()
    return {name: tuple(each[name] for each in found if name in each) for name in subjects}


def _interleave(subjects: Subjects, profiler: Profiler) -> dict[str, Profile]:
    """Profile the subjects in turns, so that other load on the machine affects all alike."""
    turns: dict[str, list[Turn]] = {name: [] for name in subjects}
    failed: dict[str, Profile] = {}
    start = time.monotonic()
    for number in range(1, ROUNDS + 1):
        for name in list(turns)[:: 1 if number % 2 else -1]:
            process, variant = subjects[name]
            try:
                turns[name].append(process.turn(variant, profiler))
            except CaseError as error:
                failed[name] = Profile(profiler=profiler, message=str(error))
            if name in failed or not turns[name][-1]:
                del turns[name]
        if number >= FEWEST_ROUNDS and time.monotonic() - start > BUDGET:
            break
    # Drop the first turn, which includes imports and cold caches.
    return failed | {name: condensed(profiler, taken[1:]) for name, taken in turns.items()}
