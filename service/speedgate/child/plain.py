"""A case of another tool: one callable, without baselines to compare its output with."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Callable

from speedgate._benchmark import CANDIDATE, Variants
from speedgate.child.clock import mean_of_calls
from speedgate.child.outputs import fingerprint
from speedgate.child.trial import Trial

SHORTEST_BATCH = 0.001

SelfTimer = Callable[[int], float]
"""For code that reads the clock itself: the cost of one call, over about this many calls."""


class PlainTrial(Trial):
    def __init__(
        self,
        call: Callable[..., Any],
        setup: Callable[[], Any] | None = None,
        *,
        timer: SelfTimer | None = None,
        inner_loops: int = 1,
    ) -> None:
        """`inner_loops` says how many times one call does the work that is to be reported."""
        super().__init__(Variants(candidate=call, setup=setup), full=False)
        self._timer, self._inner_loops = timer, inner_loops
        self.counters: Mapping[str, float] = {}
        self.asserts = False
        """The suite's own code checks the output."""
        self.outputs: list[Any] = []
        """The latest output, once there is one."""

    def call(self) -> Any:
        self.outputs = [self.prepare(CANDIDATE).run()]
        return self.outputs[0]

    def first_call(self, name: str) -> dict[str, float]:
        if not self.outputs:
            self.call()
        return dict(self.counters)

    def fingerprint(self) -> str | None:
        return fingerprint(self.outputs[0])

    def check(self) -> None:
        """The suite's own code checks the output, by raising."""

    @property
    def checked(self) -> bool:
        return self.asserts

    def check_again(self) -> None:
        self.call()

    def _seconds(self, name: str, loops: int) -> float:
        seconds = self._timer(loops) if self._timer else super()._seconds(name, loops)
        return seconds / self._inner_loops


def self_timed(time_once: Callable[[], float]) -> PlainTrial:
    """A trial of a function that returns the seconds of one call, and has no other output."""

    def call() -> None:
        time_once()

    return PlainTrial(call, timer=partial(mean_of_calls, time_once))


def in_batches(time_batch: Callable[[int], float]) -> SelfTimer:
    """`time_batch` returns the total time of so many calls.

    Its set-up may take far longer than the calls, which would make speedgate ask for too few.
    """
    least = 0

    def timer(loops: int) -> float:
        nonlocal least
        if not least:
            least = 1
            while time_batch(least) < SHORTEST_BATCH and least < 2**20:
                least *= 4
        loops = max(loops, least)
        return float(time_batch(loops)) / loops

    return timer
