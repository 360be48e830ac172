"""Where a call's time goes: by torch operator, and by Python function."""

from __future__ import annotations

import cProfile
import gc
import inspect
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from time import perf_counter
from types import CodeType
from typing import Any, Callable

from speedgate._benchmark import OUTSIDE
from speedgate.child.sampling import StackSampler
from speedgate.child.trial import Call

TURN = 0.02
"""The seconds after which a turn ends, the profiler's own work included."""
SAMPLED_TURN = 0.06
MAX_NAME = 200
MAX_DEPTH = 80
UNSEEN_DEPTH = 2

NATIVE = "(native code)"

Spent = Iterator[tuple[str, float, int]]
"""Names, each with its own seconds and its number of calls."""
Turn = dict[str, list[float]]

# Addresses, and the counters and hashes with which torch names the code that it generates.
_ACCIDENTAL = re.compile(
    r" at 0x[0-9a-f]+|(?<=<eval_with_key>)\.\d+.*|(?<=Compiled Region): [\d/_]+"
    r"|(?<=CompiledFxGraph) \w+"
)
_BUILT_IN = re.compile(
    r"<(?:built-in (?:method|function) (?:builtins\.)?(\S+)|method '(.+)' of '(.+)' objects)>"
)


def take_turn(profiler: str, prepare: Callable[[], Call], suite: str) -> Turn:
    """Each name's own seconds and its calls, in one call. Empty if that runs no operator."""
    collecting = gc.isenabled()
    gc.disable()  # The timed samples run the same way.
    try:
        return _by_operator(prepare) if profiler == "operators" else _by_stack(prepare, suite)
    finally:
        if collecting:
            gc.enable()


def _batches(prepare: Callable[[], Call], seconds: float) -> Iterator[tuple[Call, int]]:
    """Calls, each with how often to repeat it, until the time is up."""
    done, start = 0, perf_counter()
    while not done or perf_counter() - start < seconds:
        call = prepare()
        loops = 1 if call.arguments else max(done // 2, 1)
        yield call, loops
        done += loops


def _by_operator(prepare: Callable[[], Call]) -> Turn:
    totals: Turn = defaultdict(lambda: [0.0, 0])
    done = 0
    for call, loops in _batches(prepare, TURN) if "torch" in sys.modules else ():
        for name, seconds, calls in _operators(call, loops):
            totals[_tidy(name)][0] += seconds
            totals[_tidy(name)][1] += calls
        done += loops
        if not totals:
            break
    return {
        name: [max(seconds, 0) / done, calls / done] for name, (seconds, calls) in totals.items()
    }


def _by_stack(prepare: Callable[[], Call], suite: str) -> Turn:
    """The times come from samples of the stack, and the numbers of calls from cProfile."""
    tracer, traced, sampled = cProfile.Profile(), 0, 0
    for call, loops in _batches(prepare, TURN):
        tracer.runcall(_repeat, call, loops)
        traced += loops
    native = not inspect.isroutine(call.function)
    with StackSampler(_repeat.__code__) as sampler:
        for call, loops in _batches(prepare, SAMPLED_TURN):
            _repeat(call, loops)
            sampled += loops
    stats = {each.code: each for each in tracer.getstats() if "_lsprof." not in str(each.code)}
    turn: Turn = defaultdict(lambda: [0.0, 0])
    for stack, seconds in _with_unseen_callees(sampler.seconds, stats, native=native):
        names = [_name(code, suite) for code in stack[:MAX_DEPTH][:-1] + stack[-1:]]
        turn["\n".join(names) or NATIVE][0] += seconds / sampled
    for code in stats.keys() - {_repeat.__code__}:
        turn[_name(code, suite)][1] += stats[code].callcount / traced
    if native:
        turn[NATIVE][1] = 1
    return turn


def _with_unseen_callees(
    sampled: dict[tuple[CodeType, ...], float], stats: dict[Any, Any], *, native: bool
) -> Iterator[tuple[tuple[Any, ...], float]]:
    """Divide a stack's time with the functions below it that a sample cannot land in.

    Python handles a signal only after a built-in's call, or as a loop or a function begins. So the
    time of a built-in, or of a function without loops and calls, is charged to a caller further up.
    cProfile tells their shares. It sees no call of a `native` callable, such as a partial.
    """
    seen = {code for stack in sampled for code in stack}

    def calls(code: Any) -> list[Any]:
        return (code in stats and stats[code].calls) or []

    @cache
    def last_calls(code: Any, depth: int) -> dict[tuple[Any, ...], float]:
        """The unseen functions in which a call of `code` may end, with the time of one call."""
        found: dict[tuple[Any, ...], float] = {}
        for each in calls(code) if depth else ():
            if isinstance(each.code, CodeType):
                found |= below(each, 1, depth - 1)
        return found

    def below(callee: Any, times: int, depth: int) -> dict[tuple[Any, ...], float]:
        found = dict(last_calls(callee.code, depth))
        if callee.code not in seen:
            found[()] = callee.inlinetime / callee.callcount
        return {(callee.code, *path): seconds * times for path, seconds in found.items()}

    for stack, seconds in sampled.items():
        code = stack[-1] if stack else _repeat.__code__
        shares: dict[tuple[Any, ...], float] = {}
        for each in calls(code):
            shares |= below(each, each.callcount, UNSEEN_DEPTH)
        if stack or native:
            shares[()] = (code in stats and stats[code].inlinetime) or 1e-12
        else:  # Between two calls: the time was spent as the first one ended.
            shares |= {(each.code,): each.inlinetime for each in calls(code)}
        whole = sum(shares.values()) or 1
        for path, share in shares.items():
            yield (*stack, *path), seconds * share / whole


def _tidy(name: str) -> str:
    text = _ACCIDENTAL.sub("", name)
    return (text if text.isprintable() else repr(text)[1:-1])[:MAX_NAME]


def _repeat(call: Call, loops: int) -> None:
    function, arguments = call
    for _ in itertools.repeat(None, loops):
        function(*arguments)


def _operators(call: Call, loops: int) -> Spent:
    profiler = sys.modules["torch"].profiler
    with profiler.profile(activities=[profiler.ProfilerActivity.CPU]) as recording:
        start = perf_counter()
        _repeat(call, loops)
        outside = perf_counter() - start
    operators = recording.key_averages()
    for each in operators:
        outside -= each.self_cpu_time_total / 1e6
        yield each.key, each.self_cpu_time_total / 1e6, each.count
    if operators:
        # The time in Python and in extensions that bypass the dispatcher. Omitted, it would look
        # free.
        yield OUTSIDE, outside, loops


@cache
def _name(code: CodeType | str, suite: str) -> str:
    if isinstance(code, str):
        return _tidy(_built_in(code))
    module = Path(suite).stem if code.co_filename == suite else _module(code.co_filename)
    return _tidy(f"{module}.{getattr(code, 'co_qualname', code.co_name).replace('.<locals>', '')}")


@cache
def _module(file: str) -> str:
    """A name for the file that is the same on every machine and in every revision."""
    if file.startswith("<"):
        return re.sub(r"^<frozen (.+)>$", r"\1", _tidy(file))
    for name, module in list(sys.modules.items()):
        attributes = getattr(module, "__dict__", {})
        if attributes.get("__file__") == file:
            return str(attributes.get("__name__", name))
    return Path(file).stem


def _built_in(label: str) -> str:
    match = _BUILT_IN.fullmatch(label)
    return label if match is None else match[1] or f"{match[3]}.{match[2]}"
