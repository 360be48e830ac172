"""Our stand-in for the `benchmark` fixture of pytest-benchmark and pytest-codspeed."""

from __future__ import annotations

import math
from functools import partial
from time import perf_counter
from types import SimpleNamespace
from typing import Any, Callable

from speedgate._benchmark import Skip
from speedgate.child import clock
from speedgate.child.cases import Measure
from speedgate.child.plain import PlainTrial


class BenchmarkFixture:
    enabled, disabled, skipped = True, False, False

    def __init__(self, item: Any, measure: Measure) -> None:
        self._measure = measure
        self.name, self.fullname = item.name, item.nodeid
        self.params = item.callspec.params if hasattr(item, "callspec") else None
        marker = item.get_closest_marker("benchmark")
        self.group = marker and marker.kwargs.get("group")
        self.extra_info: dict[str, Any] = {}
        self.stats: _Stats | None = None
        self.single_call: float | None = None
        """The cost of a call that cannot be repeated within one run of the test."""

    @property
    def counters(self) -> dict[str, float]:
        return {
            str(name): float(value)
            for name, value in self.extra_info.items()
            if type(value) in (int, float) and math.isfinite(value)
        }

    def took(self, cost: float) -> None:
        self.single_call, self.stats = cost, _Stats(max(cost, 1e-9))

    def __call__(self, function_to_benchmark: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
        call = partial(function_to_benchmark, *args, **kw) if args or kw else function_to_benchmark
        return self._time(PlainTrial(call))

    def pedantic(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        def arguments() -> tuple[tuple[Any, ...], dict[str, Any]]:
            return (setup and setup()) or (args, kwargs or {})

        def timed(given: tuple[tuple[Any, ...], dict[str, Any]]) -> tuple[float, Any]:
            start = clock.now()
            output = target(*given[0], **given[1])
            seconds = clock.now() - start
            if teardown:
                teardown(*given[0], **given[1])
            return seconds, output

        if rounds == iterations == 1 and not warmup_rounds:
            seconds, output = timed(arguments())
            self.took(seconds)
            return output
        if not (setup or teardown):
            return self(target, *args, **kwargs or {})
        timer = partial(clock.mean_of_calls, lambda: timed(arguments())[0])
        return self._time(PlainTrial(lambda given: timed(given)[1], arguments, timer=timer))

    def weave(self, *_: Any, **__: Any) -> None:
        raise Skip("speedgate cannot time benchmark.weave: pass the function to benchmark()")

    patch = weave

    def _time(self, trial: PlainTrial) -> Any:
        if self.stats is not None:
            raise RuntimeError("the benchmark fixture can be used only once in a test")
        # The first call is made here, so that the test sees what it raises.
        start = perf_counter()
        trial.call()
        self.stats = _Stats(perf_counter() - start)
        trial.counters = self.counters
        self._measure(trial)
        return trial.outputs[0]


class _Stats(dict[str, Any]):
    """For tests that read `benchmark.stats`. It describes the first call alone."""

    def __init__(self, seconds: float) -> None:
        super().__init__(dict.fromkeys(("min", "max", "mean", "median", "total"), seconds))
        self.update(stddev=0.0, iqr=0.0, rounds=1, ops=1 / seconds, data=[seconds])
        self.stats = SimpleNamespace(**self)
