"""One case, set up in this process: call it, check it, time it."""

from __future__ import annotations

import gc
import inspect
import itertools
import math
import sys
from collections.abc import Iterator
from functools import partial
from time import perf_counter, process_time
from typing import Any, Callable, NamedTuple

from speedgate._benchmark import CANDIDATE, YARDSTICK, FullOnly, Variants
from speedgate.child import clock
from speedgate.child.checking import OutputMismatch, compare
from speedgate.child.outputs import fingerprint, snapshot

# A turn with at least this many calls starts with an untimed one, to warm the caches and thread
# pools that went cold while another variant ran.
WARM_FROM_LOOPS = 3


class Call(NamedTuple):
    """A variant, with the state that it consumes if it has any."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def run(self) -> Any:
        return self.function(*self.arguments)


class Trial:
    def __init__(self, built: Any, full: bool) -> None:
        if not isinstance(built, Variants):
            if not callable(built):
                raise TypeError(
                    f"the benchmark returned {type(built).__name__}: "
                    "return a callable to time, or Variants(candidate=..., baselines=...)"
                )
            built = Variants(candidate=built)
        self._variants: Variants = built
        self._calls: dict[str, Callable[..., Any]] = {CANDIDATE: built.candidate}
        for name, call in built.baselines.items():
            if not isinstance(call, FullOnly):
                self._calls[name] = call
            elif full:
                self._calls[name] = call.value
        self._outputs: dict[str, Any] = {}
        self._silent = True
        self._cpu_seconds = self._wall_seconds = 0.0

    @property
    def names(self) -> list[str]:
        return list(self._calls)

    def prepare(self, name: str) -> Call:
        setup = self._variants.setup
        return Call(self._calls[name], () if setup is None else (setup(),))

    def first_call(self, name: str) -> dict[str, float]:
        """Keep a variant's output for the check, and return its counters."""
        output = self._outputs[name] = self._output(name)
        counters = self._variants.counters
        figures = {} if counters is None else counters(output)
        return {str(key): float(value) for key, value in figures.items() if math.isfinite(value)}

    def fingerprint(self) -> str | None:
        """A digest of the candidate's output, for comparing it with another revision's."""
        checked = len(self._calls) > 1 or self._variants.check is not None
        return None if checked else fingerprint(self._outputs[CANDIDATE])

    def check(self) -> str | None:
        """Raise OutputMismatch for a wrong candidate. Return a caution for an unchecked one."""
        self._verify(self._outputs[CANDIDATE])
        if len(self._calls) > 1 and not self.checked:
            return "not checked: every variant returned None. Return the result, or pass check="
        return None

    @property
    def checked(self) -> bool:
        """Whether `check` has compared the output with anything."""
        return self._variants.check is not None or (len(self._calls) > 1 and not self._silent)

    def check_again(self) -> None:
        """Catch a candidate that is right only on its first call, which is never timed."""
        if len(self._calls) == 1 and self._variants.check is None:
            return
        try:
            self._verify(self._output(CANDIDATE))
        except OutputMismatch as mismatch:
            # If the baselines' outputs change too, as in a training step, the workload has state.
            if all(self._repeats(name) for name in self.names[1:]):
                raise OutputMismatch(
                    f"right at first, but wrong when called again: {mismatch}"
                ) from None

    @property
    def computes(self) -> bool:
        """Whether the turns so far kept a core busy, rather than mostly waiting."""
        return self._cpu_seconds > self._wall_seconds / 4

    def time(self, name: str, loops: int) -> float:
        """The cost of one call, over `loops` calls: its seconds, or what else the clock reads."""
        if name == YARDSTICK:
            return self._time(_yardstick, None, loops)
        cpu, wall = process_time(), perf_counter()
        seconds = self._seconds(name, loops)
        self._cpu_seconds += process_time() - cpu
        self._wall_seconds += perf_counter() - wall
        return seconds

    def figure(self) -> float | None:
        """The value of a case that reports its own. None if it is to be timed."""
        return None

    def peak_memory(self, name: str) -> int:
        from speedgate.child import memory  # Imported late, so that timing processes start quickly.

        return memory.peak(lambda: self.prepare(name))

    def _seconds(self, name: str, loops: int) -> float:
        return self._time(self._calls[name], self._variants.setup, loops)

    @staticmethod
    def _time(call: Callable[..., Any], setup: Callable[[], Any] | None, loops: int) -> float:
        synchronize, now = _synchronizer(), clock.current.now
        collecting = gc.isenabled()
        gc.disable()
        try:
            if setup is not None:
                return clock.mean_of_calls(lambda: _time_once(call, setup(), synchronize), loops)
            if loops >= WARM_FROM_LOOPS:
                call()
            repeats = itertools.repeat(None, loops)
            synchronize()
            start = now()
            for _ in repeats:
                call()
            synchronize()
            return (now() - start) / loops
        finally:
            if collecting:
                gc.enable()

    def _output(self, name: str) -> Any:
        call, state = self.prepare(name)
        before = snapshot(state) if self._silent else ()
        output = call(*state)
        self._silent = self._silent and output is None and _agree(state, before)
        if inspect.isawaitable(output):
            raise TypeError(f"{name} returned a coroutine that never ran: wrap it in asyncio.run()")
        if inspect.isgenerator(output) or (isinstance(output, Iterator) and len(self._calls) > 1):
            raise TypeError(f"{name} returned an iterator whose work never ran: wrap it in list()")
        # A copy, because variants may share one output buffer; in-place work shows in its state.
        return snapshot(state[0] if output is None and state else output)

    def _verify(self, actual: Any) -> None:
        check = self._variants.check
        if check is not None and _takes_one_argument(check):
            _run_check(check, actual)
            return
        if check is not None and len(self._calls) == 1 and not self._variants.baselines:
            raise TypeError("with no baselines, check takes one argument: the candidate's output")
        for name in self.names[1:]:
            try:
                self._match(actual, self._outputs[name])
            except OutputMismatch as mismatch:
                raise OutputMismatch(f"differs from {name}: {mismatch}") from None

    def _match(self, actual: Any, expected: Any) -> None:
        check = self._variants.check
        if check is None:
            compare(actual, expected)
        elif _takes_one_argument(check):
            _run_check(check, actual)
        else:
            _run_check(check, actual, expected)

    def _repeats(self, name: str) -> bool:
        try:
            self._match(self._output(name), self._outputs[name])
        except OutputMismatch:
            return False
        return True


def _agree(actual: Any, expected: Any) -> bool:
    try:
        compare(actual, expected)
    except (OutputMismatch, TypeError):
        return False
    return True


def _yardstick() -> object:
    """Fixed work that shows the machine's speed. Stored results rely on it: never edit it."""
    return sorted({str(number * 7919 % 1009): number for number in range(300)})


def _time_once(call: Callable[[Any], Any], state: Any, synchronize: Callable[[], Any]) -> float:
    now = clock.current.now
    synchronize()
    start = now()
    call(state)
    synchronize()
    return now() - start


def _takes_one_argument(check: Callable[..., Any]) -> bool:
    try:
        inspect.signature(check).bind(None)
    except (TypeError, ValueError):  # ValueError: a built-in, such as torch.equal
        return False
    return not any(
        parameter.kind is parameter.VAR_POSITIONAL
        for parameter in inspect.signature(check).parameters.values()
    )


def _run_check(check: Callable[..., Any], *outputs: Any) -> None:
    try:
        answer = check(*outputs)
        accepted = answer is None or bool(answer.all() if hasattr(answer, "all") else answer)
    except Exception as error:
        raise OutputMismatch(f"check raised {type(error).__name__}: {error}".rstrip(": ")) from None
    if not accepted:
        raise OutputMismatch("check returned False")


def _synchronizer() -> Callable[[], Any]:
    """A function that waits for the work queued on every accelerator that is in use."""
    torch: Any = sys.modules.get("torch")
    waits: list[Callable[[], Any]] = []
    for name in ("cuda", "xpu"):
        backend: Any = getattr(torch, name, None)
        if hasattr(backend, "is_initialized") and backend.is_initialized():
            # Waiting for an unused GPU would create its context, which takes much of its memory.
            in_use = getattr(getattr(torch, "_C", None), f"_{name}_hasPrimaryContext", None)
            devices = filter(in_use or (lambda _: True), range(backend.device_count()))
            waits += [partial(backend.synchronize, device) for device in devices]
    mps: Any = getattr(torch, "mps", None)
    if sys.platform == "darwin" and mps and mps.is_available() and mps.current_allocated_memory():
        waits.append(mps.synchronize)

    def wait_for_all() -> None:
        for wait in waits:
            wait()

    return wait_for_all
