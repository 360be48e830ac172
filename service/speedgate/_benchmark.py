"""What a suite imports. It needs the standard library alone, so any interpreter can load it."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Callable, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])

PARAMETERS = "_speedgate_parameters"
"""The attribute that marks a function as a benchmark and holds its parameters' values."""

CANDIDATE = "candidate"
YARDSTICK = "(yardstick)"
OUTSIDE = "(outside operators)"
"""The entry of an operator profile that holds the rest of the call."""


class Skip(Exception):
    """Raise it in a benchmark's set-up to record the case as skipped, with this reason."""


@dataclass(frozen=True)
class FullOnly:
    """Wraps a parameter value or a baseline that is too slow for the quick preset."""

    value: Any


@dataclass(frozen=True)
class Variants:
    """The calls to time for one case."""

    candidate: Callable[..., Any]
    baselines: Mapping[str, Callable[..., Any] | FullOnly] = field(default_factory=dict)
    check: Callable[..., Any] | None = None
    """Replaces the built-in comparison: `check(actual, expected)` for each baseline's output, or
    `check(actual)` alone. It rejects the candidate by raising or by returning False."""
    setup: Callable[[], Any] | None = None
    """Builds, outside the clock, the one argument of each call: state that a call consumes."""
    counters: Callable[[Any], Mapping[str, float]] | None = None
    """Turns a variant's output into figures to show beside its time, such as nodes removed."""

    def __post_init__(self) -> None:
        if not isinstance(self.baselines, Mapping):
            raise TypeError('baselines must map names to callables, as in {"sorted": function}')
        for name in self.baselines:
            if not isinstance(name, str) or name in ("", CANDIDATE, YARDSTICK):
                raise ValueError(f"{name!r} cannot name a baseline: choose another string")
        for name, call in {CANDIDATE: self.candidate, **self.baselines}.items():
            if not callable(call.value if isinstance(call, FullOnly) else call):
                raise TypeError(
                    f"{name} must be callable, but is {type(call).__name__}: "
                    "pass `lambda: work(data)`, not `work(data)`"
                )


@overload
def benchmark(function: Function, /) -> Function: ...
@overload
def benchmark(**parameters: Any) -> Callable[[Function], Function]: ...
def benchmark(function: Any = None, /, **parameters: Any) -> Any:
    """Mark a function that sets up inputs and returns what to time: `Variants` or one callable.

    Each keyword lists the values of one of the function's parameters; every combination is a case.
    """

    def mark(target: Function) -> Function:
        if not inspect.isfunction(target):
            raise TypeError("@benchmark takes parameters by keyword, as in @benchmark(n=[10, 100])")
        try:
            inspect.signature(target).bind(**parameters)
        except TypeError as error:
            raise TypeError(f"@benchmark does not fit {target.__name__}(): {error}") from None
        values = {key: _values(key, given) for key, given in parameters.items()}
        setattr(target, PARAMETERS, values)
        return target

    return mark if function is None else mark(function)


def _values(key: str, given: Any) -> list[Any]:
    if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
        return [given]
    values = list(given)
    if not values:
        raise ValueError(f"the parameter {key} lists no values")
    return values
