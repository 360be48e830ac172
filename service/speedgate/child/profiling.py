"""Where a call's time goes: by torch operator, and by Python function."""

from __future__ import annotations

import cProfile
import functools
import gc
import inspect
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from types import CodeType
from typing import Any, Callable

from speedgate._benchmark import OUTSIDE
from speedgate.child.trial import Call

TURN = 0.02
"""The seconds after which a turn ends, the profiler's own work included."""
MAX_NAME = 200

NATIVE = "(native code)"

Spent = Iterator[tuple[str, float, int]]
"""Names, each with its own seconds and its number of calls."""

# Addresses, and the counters and hashes with which torch names the code that it generates.
_ACCIDENTAL = re.compile(
    r" at 0x[0-9a-f]+|(?<=<eval_with_key>)\.\d+.*|(?<=Compiled Region): [\d/_]+"
    r"|(?<=CompiledFxGraph) \w+"
)
_BUILT_IN = re.compile(
    r"<(?:built-in (?:method|function) (?:builtins\.)?(\S+)|method '(.+)' of '(.+)' objects)>"
)


def take_turn(profiler: str, prepare: Callable[[], Call], suite: str) -> dict[str, list[float]]:
    """Each name's own seconds and its calls, in one call. Empty if that runs no operator."""
    if profiler == "operators" and "torch" not in sys.modules:
        return {}
    recorder = _operators if profiler == "operators" else functools.partial(_functions, suite=suite)
    totals: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
    done, start, collecting = 0, perf_counter(), gc.isenabled()
    gc.disable()  # The timed samples run the same way.
    try:
        while not done or (totals and perf_counter() - start < TURN):
            call = prepare()
            loops = 1 if call.arguments else max(done, 1)
            for name, seconds, calls in recorder(call, loops):
                total = totals[_tidy(name)]
                total[0] += seconds
                total[1] += calls
            done += loops
    finally:
        if collecting:
            gc.enable()
    return {
        name: [max(seconds, 0) / done, calls / done] for name, (seconds, calls) in totals.items()
    }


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


def _functions(call: Call, loops: int, suite: str) -> Spent:
    profiler = cProfile.Profile()
    profiler.runcall(_repeat, call, loops)
    for entry in profiler.getstats():
        code: Any = entry.code
        if code is _repeat.__code__:
            # cProfile sees no call of a partial, a ufunc or the like: its time lands here.
            if not inspect.isroutine(call.function):
                yield NATIVE, entry.inlinetime, loops
        elif isinstance(code, CodeType):
            module = Path(suite).stem if code.co_filename == suite else _module(code.co_filename)
            name = getattr(code, "co_qualname", code.co_name).replace(".<locals>", "")
            yield f"{module}.{name}", entry.inlinetime, entry.callcount
        elif "_lsprof.Profiler" not in code:
            yield _built_in(code), entry.inlinetime, entry.callcount


@functools.cache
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
