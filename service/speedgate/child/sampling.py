"""Look at the main thread's stack a few thousand times a second, without slowing its calls."""

from __future__ import annotations

import dis
import signal
from collections import defaultdict
from time import perf_counter
from types import CodeType, FrameType

INTERVAL = 0.00025
RESUME = dis.opmap.get("RESUME")


class StackSampler:
    """Collects the seconds spent in each stack that lies above a call of `root`."""

    def __init__(self, root: CodeType) -> None:
        self.seconds: dict[tuple[CodeType, ...], float] = defaultdict(float)
        self._root, self._last, self._running = root, 0.0, False

    def __enter__(self) -> StackSampler:
        self._theirs = signal.signal(signal.SIGALRM, self._sample)
        signal.siginterrupt(signal.SIGALRM, False)
        self._running = True
        self._wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, self._theirs)

    def _wait(self) -> None:
        """The timer is set anew each time, so that samples cannot pile up."""
        self._last = perf_counter()
        if self._running:
            signal.setitimer(signal.ITIMER_REAL, INTERVAL)

    def _sample(self, _: int, frame: FrameType | None) -> None:
        # A native call delays the signal, so a sample stands for all the time since the last one.
        seconds = perf_counter() - self._last
        if frame and frame.f_code.co_code[frame.f_lasti] == RESUME:
            frame = frame.f_back  # The function has only just begun: the time was its caller's.
        stack = []
        while frame and frame.f_code is not self._root:
            stack.append(frame.f_code)
            frame = frame.f_back
        if frame and self._sample.__code__ not in stack:
            self.seconds[tuple(reversed(stack))] += seconds
        self._wait()
