"""pyperf scripts. They run as `__main__`, with our own `pyperf.Runner` in place of the real one.

As in pyperf's own workers, the whole script runs again for each case.
"""

from __future__ import annotations

import argparse
import sys
import textwrap
from functools import partial
from time import perf_counter
from types import ModuleType
from typing import Any, Callable

from speedgate.child import clock
from speedgate.child.cases import LoadedCase, Measure, Serve, SuiteRequest
from speedgate.child.loading import digest, import_suite
from speedgate.child.plain import PlainTrial, in_batches, self_timed

Found = Callable[[str, Any, Callable[[], PlainTrial]], None]
"""Hears of each benchmark: its name, its function, and how to make its trial."""

TIMEIT = """
def time_batch(_loops, _clock=_clock):
{setup}
    _start = _clock()
    for _ in range(_loops):
{statement}
    _seconds = _clock() - _start
{teardown}
    return _seconds
"""


def load(suite: SuiteRequest, serve: Serve) -> None:
    cases: list[LoadedCase] = []

    def run(wanted: str, measure: Measure) -> None:
        pending = [wanted]

        def found(name: str, _: Any, trial: Callable[[], PlainTrial]) -> None:
            if name in pending:
                pending.clear()
                measure(trial())

        _run_script(suite.target, found)
        if pending:
            raise LookupError(f"the script did not reach {wanted} this time")

    def listed(name: str, function: Any, _: Any) -> None:
        cases.append(LoadedCase("pyperf", name, {}, digest(function), partial(run, name)))

    _run_script(suite.target, listed)
    if not cases:
        raise LookupError("the script ran no benchmark: it must call a method of pyperf.Runner")
    serve(cases, {})


def _run_script(path: str, found: Found) -> None:
    if "pyperf" not in sys.modules:
        try:
            __import__("pyperf")
        except ImportError:
            sys.modules["pyperf"] = ModuleType("pyperf")
            vars(sys.modules["pyperf"])["perf_counter"] = perf_counter
    vars(sys.modules["pyperf"])["Runner"] = Runner
    Runner.found = staticmethod(found)
    sys.argv[:] = [path]
    try:
        import_suite(path, "__main__")
    except SystemExit as end:
        if end.code:
            raise


class Runner:
    """The methods of `pyperf.Runner`. Options that only steer pyperf's sampling are ignored."""

    found: Any

    def __init__(self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        self.metadata = dict(metadata or {})
        self.argparser = argparse.ArgumentParser()
        self.argparser.set_defaults(worker=True, verbose=False, quiet=False, fast=False)
        self.argparser.set_defaults(rigorous=False, debug_single_value=False, loops=0)
        self.args: argparse.Namespace | None = None

    def parse_args(self, args: list[str] | None = None) -> argparse.Namespace:
        self.args = self.args or self.argparser.parse_known_args(args or [])[0]
        return self.args

    def bench_func(self, name: str, func: Callable[..., Any], *args: Any, **options: Any) -> None:
        call = partial(func, *args) if args else func
        inner_loops = options.get("inner_loops") or 1
        self.found(name, func, lambda: PlainTrial(call, inner_loops=inner_loops))

    def bench_time_func(
        self, name: str, time_func: Callable[..., float], *args: Any, **options: Any
    ) -> None:
        def whole(loops: int) -> float:
            start = clock.now()
            time_func(loops, *args)
            return clock.now() - start

        def time_batch(loops: int) -> float:
            # The function reads the wall clock. For another clock, the difference between two
            # batches leaves its set-up out.
            return time_func(loops, *args) if clock.is_wall() else whole(2 * loops) - whole(loops)

        self._batched(name, time_func, time_batch, options)

    def bench_async_func(
        self, name: str, func: Callable[..., Any], *args: Any, **options: Any
    ) -> None:
        import asyncio  # Slow to import, and seldom needed.

        async def awaited(loops: int) -> float:
            start = clock.now()
            for _ in range(loops):
                await func(*args)
            return clock.now() - start

        def time_batch(loops: int) -> float:
            loop = (options.get("loop_factory") or asyncio.new_event_loop)()
            asyncio.set_event_loop(loop)
            try:
                return loop.run_until_complete(awaited(loops))
            finally:
                asyncio.set_event_loop(None)
                loop.close()

        self._batched(name, func, time_batch, options)

    def timeit(
        self, name: str, stmt: Any = None, setup: Any = "pass", teardown: Any = "pass", **more: Any
    ) -> None:
        duplicate = more.get("duplicate") or 1
        code = TIMEIT.format(
            setup=_block(setup, 4),
            statement="\n".join([_block(stmt or name, 8)] * duplicate),
            teardown=_block(teardown, 4),
        )
        names = more.get("globals") or {}
        defined: dict[str, Any] = {"_clock": clock.current.now}
        exec(compile(code, f"<{name}>", "exec"), names, defined)
        options = {"inner_loops": duplicate * (more.get("inner_loops") or 1)}
        self._batched(name, None, defined["time_batch"], options)

    def bench_command(self, name: str, command: list[str]) -> None:
        self.found(name, None, lambda: self_timed(partial(clock.current.of_program, command)))

    def _batched(
        self, name: str, function: Any, time_batch: Callable[[int], float], options: dict[str, Any]
    ) -> None:
        def once() -> None:
            time_batch(1)

        timer, inner_loops = in_batches(time_batch), options.get("inner_loops") or 1
        self.found(name, function, lambda: PlainTrial(once, timer=timer, inner_loops=inner_loops))


def _block(code: Any, indent: int) -> str:
    """`code` is a string, or a sequence of lines."""
    text = code if isinstance(code, str) else "\n".join(code)
    return textwrap.indent(textwrap.dedent(text).strip() or "pass", " " * indent)
