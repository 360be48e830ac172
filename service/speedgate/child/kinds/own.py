"""Suites of `@benchmark` functions."""

from __future__ import annotations

import inspect
import itertools
import math
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any, Callable

from speedgate._benchmark import PARAMETERS
from speedgate.child.cases import MAX_CASES, LoadedCase, Measure, Serve, SuiteRequest, label_of
from speedgate.child.loading import digest, import_suite, parameter_values, shown
from speedgate.child.trial import Trial


@dataclass(frozen=True)
class BenchmarkCase:
    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]
    source: str | None

    @property
    def params(self) -> dict[str, Any]:
        return {key: shown(value) for key, value in self.arguments.items()}

    def build(self) -> Any:
        return self.function(**self.arguments)


def load(suite: SuiteRequest, serve: Serve) -> None:
    def run(case: BenchmarkCase, measure: Measure) -> None:
        measure(Trial(case.build(), suite.full))

    cases = list_cases(import_suite(suite.target), suite.full, suite.overrides).values()
    serve([LoadedCase(suite.name, c.name, c.params, c.source, partial(run, c)) for c in cases], {})


def list_cases(
    module: ModuleType, full: bool, overrides: dict[str, list[str]]
) -> dict[str, BenchmarkCase]:
    """The module's cases in the preset, by label."""
    benchmarks = {
        name: value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and hasattr(value, PARAMETERS)
    }
    if not benchmarks:
        raise LookupError(
            "the suite has no benchmark: mark a function with @benchmark, or name a suite of "
            "pytest-benchmark, CodSpeed, asv or pyperf. For a program, use --command or --harness"
        )
    cases: dict[str, BenchmarkCase] = {}
    for name, function in benchmarks.items():
        axes = {
            key: parameter_values(key, declared, full, overrides.get(key))
            for key, declared in getattr(function, PARAMETERS).items()
        }
        if len(cases) + math.prod(map(len, axes.values())) > MAX_CASES:
            raise ValueError(f"{name} takes the suite past the limit of {MAX_CASES:,} cases")
        source = digest(function)
        for values in itertools.product(*axes.values()):
            case = BenchmarkCase(name, function, dict(zip(axes, values)), source)
            label = label_of(name, case.params)
            if cases.setdefault(label, case) is not case:
                raise ValueError(f"two cases are called {label}: give them different values")
    return cases
