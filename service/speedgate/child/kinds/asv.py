"""Suites of airspeed velocity, discovered and set up as its documentation describes."""

from __future__ import annotations

import contextlib
import gc
import inspect
import itertools
import math
import os
import pickle
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Callable

from speedgate._benchmark import CANDIDATE, Skip
from speedgate.child import clock
from speedgate.child.cases import MAX_CASES, LoadedCase, Measure, Serve, SuiteRequest
from speedgate.child.errors import describe_error
from speedgate.child.loading import digest, import_suite, parameter_values
from speedgate.child.naming import ASV_BENCHMARK, asv_values
from speedgate.child.plain import PlainTrial, self_timed

TIMERAW = (
    "import sys, timeit; _, code, setup, number, answer = sys.argv; "
    "open(answer, 'w').write(repr(timeit.timeit(code, setup, number=int(number))))"
)

_caches: dict[Any, tuple[str, bytes]] = {}
"""For each `setup_cache` that has run: its folder, and its result as a pickle."""


def load(suite: SuiteRequest, serve: Serve) -> None:
    cases: list[LoadedCase] = []
    errors = {}
    for file in suite.files:
        try:
            module = import_suite(file)
            parts = Path(file).relative_to(suite.target).with_suffix("").parts
            prefix = [part for part in parts if part != "__init__"]
            found = {each.name: each for each in _discover(module, prefix)}  # Without aliases.
            cases += [case for each in found.values() for case in each.cases(suite, file)]
        except Exception as error:
            errors[file] = describe_error(error)
    if not (cases or errors):
        raise LookupError("asv would find no benchmark here: its name must begin with time_")
    serve(cases, errors)


def _discover(module: ModuleType, prefix: list[str]) -> Iterator[_Benchmark]:
    for name, value in list(vars(module).items()):
        if name.startswith("_") or inspect.isabstract(value):
            continue
        owner = value if inspect.isclass(value) else None
        members = inspect.getmembers(owner) if owner else [(name, value)]
        for attribute, function in members:
            if not (inspect.isfunction(function) or inspect.ismethod(function)):
                continue
            path = [*prefix, *([owner.__name__] if owner else []), attribute]
            whole = getattr(function, "benchmark_name", None) or ".".join(path)
            if kind := ASV_BENCHMARK.match(whole.rpartition(".")[2]):
                yield _Benchmark(whole, (kind[1] or kind[2]).lower(), module, owner, attribute)


@dataclass
class _Benchmark:
    name: str
    kind: str
    module: ModuleType
    owner: type | None
    attribute: str

    def cases(self, suite: SuiteRequest, file: str) -> Iterator[LoadedCase]:
        sources = self._sources()
        axes = list(_first(sources, "params", []))
        if axes and not isinstance(axes[0], (list, tuple)):
            axes = [axes]
        keys = [*map(str, _first(sources, "param_names", []))][: len(axes)]
        keys += [f"param{number}" for number in range(len(keys) + 1, len(axes) + 1)]
        axes = [
            parameter_values(key, list(values), True, suite.overrides.get(key))
            for key, values in zip(keys, axes)
        ]
        if math.prod(map(len, axes)) > MAX_CASES:
            raise ValueError(f"{self.name} is past the limit of {MAX_CASES:,} cases")
        named = [zip(values, asv_values(list(map(repr, values)))) for values in axes]
        unit = str(_first(sources, "unit", ""))
        units = {"mem": "bytes", "peakmem": "bytes", "track": "" if unit == "unit" else unit}
        source = digest(sources[0])
        for combination in itertools.product(*named):
            params = {key: text for key, (_, text) in zip(keys, combination)}
            run = partial(self._run, tuple(value for value, _ in combination), suite.scratch)
            yield LoadedCase("asv", self.name, params, source, run, file, units.get(self.kind))

    def _sources(self) -> list[Any]:
        """Where attributes are looked up: the function, a new instance, and then the module."""
        if self.owner is None:
            return [getattr(self.module, self.attribute), self.module]
        instance = self.owner()
        return [getattr(instance, self.attribute), instance, self.module]

    def _run(self, values: tuple[Any, ...], scratch: str, measure: Measure) -> None:
        sources = self._sources()
        function = sources[0]
        skipped = _first(sources, "skip_params", ())
        if _first(sources, "skip_benchmark", False) or values in skipped:
            raise Skip("the suite skips it")
        if self.kind == "peakmem":
            Path("/proc/self/clear_refs").write_text("5")  # Forget the peaks of earlier cases.
        os.chdir(scratch)
        try:
            arguments = (*_cached(sources, scratch), *values)
            set_up = partial(_call_all, sources[::-1], "setup", arguments)
            set_up()
        except NotImplementedError as error:
            raise Skip(str(error) or "its setup raised NotImplementedError") from None
        tear_down = partial(_call_all, sources, "teardown", arguments)

        def renew() -> None:
            tear_down()
            set_up()

        try:
            call = partial(function, *arguments) if arguments else function
            trial = self._trial(call, _first(sources, "number", 0), renew, scratch)
            trial.first_call(CANDIDATE)
            measure(trial)
        except NotImplementedError as error:
            if type(error).__name__ == "SkipNotImplemented":
                raise Skip(str(error)) from None
            raise
        finally:
            tear_down()

    def _trial(
        self, call: Callable[[], Any], number: int, renew: Callable[[], None], scratch: str
    ) -> PlainTrial:
        if self.kind == "timeraw":
            return self_timed(partial(_time_in_new_process, call(), number or 1, scratch))
        if self.kind != "time":
            read = {"mem": _deep_size, "peakmem": _peak_rss, "track": _tracked}[self.kind]
            return _Figure(lambda: read(call()))
        if not number:
            call()
            # If the second call raises, the benchmark uses up what its `setup` made.
            with contextlib.suppress(Exception):
                (trial := PlainTrial(call)).call()
                return trial
            number = 1

        def calls(_: None) -> None:
            for _ in itertools.repeat(None, number):
                call()

        return PlainTrial(calls, renew, inner_loops=number)


class _Figure(PlainTrial):
    """A benchmark that asv calls once, for a value."""

    def figure(self) -> float:
        if not math.isfinite(self.outputs[0]):
            raise Skip(f"it returned {self.outputs[0]}")
        return float(self.outputs[0])

    def fingerprint(self) -> None:
        """The value may differ between revisions: that is what is measured."""

    def check_again(self) -> None:
        """A second call may need a new set-up."""


def _first(sources: list[Any], name: str, default: Any) -> Any:
    found = (getattr(source, name, None) for source in sources)
    return next((each for each in found if each is not None), default)


def _call_all(sources: list[Any], name: str, arguments: tuple[Any, ...]) -> None:
    """asv ignores the letter case of `setup` and `teardown`, so that unittest's names work."""
    for source in sources:
        for attribute in dir(source):
            if attribute.lower() == name and callable(step := getattr(source, attribute)):
                step(*arguments)


def _cached(sources: list[Any], scratch: str) -> tuple[Any, ...]:
    """Run `setup_cache` once, enter its folder, and return a copy of its result as arguments."""
    setup_cache = _first(sources, "setup_cache", None)
    if setup_cache is None:
        return ()
    key = getattr(setup_cache, "__func__", setup_cache)
    if key not in _caches:
        os.chdir(folder := tempfile.mkdtemp(dir=scratch))
        module_setup = getattr(sources[-1], "setup", None)
        if callable(module_setup) and not inspect.signature(module_setup).parameters:
            module_setup()
        _caches[key] = folder, pickle.dumps(setup_cache())
    folder, pickled = _caches[key]
    os.chdir(folder)
    value = pickle.loads(pickled)
    return () if value is None else (value,)


def _time_in_new_process(returned: Any, number: int, scratch: str) -> float:
    code, setup = map(textwrap.dedent, (returned, "") if isinstance(returned, str) else returned)
    answer = Path(scratch, "seconds")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}

    def whole(calls: int) -> float:
        command = [sys.executable, "-c", TIMERAW, code, setup, str(calls), str(answer)]
        try:
            return clock.current.of_program(command, env)
        except ChildProcessError as error:
            raise ChildProcessError(f"its code failed in a new interpreter: it {error}") from None

    cost = whole(number)
    # The program itself reads only the wall clock. For another, take off what it costs to start.
    return (float(answer.read_text()) if clock.is_wall() else cost - whole(0)) / number


def _deep_size(value: Any) -> float:
    """The bytes of an object and of all that it holds, without classes, modules and functions."""
    seen, pending = {}, [value]
    while pending:
        each = pending.pop()
        if id(each) not in seen and not isinstance(each, (type, ModuleType, FunctionType)):
            seen[id(each)] = each
            pending += gc.get_referents(each) + (list(each) if isinstance(each, dict) else [])
    return sum(map(sys.getsizeof, seen.values()))


def _tracked(value: Any) -> float:
    return math.nan if value is None else float(value)


def _peak_rss(_: Any) -> float:
    from speedgate.child.memory import process_status

    return process_status("VmHWM")
