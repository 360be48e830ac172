"""What a kind of suite provides: a function `load(suite, serve)`.

`load` finds the suite's cases and passes them to `serve`, which does not return. To measure a
case, `serve` calls the case's `run`, which sets it up and passes a `Trial` to `measure`. When
`measure` returns, `run` checks the outcome and tears the case down. With these callbacks a tool
such as pytest stays in charge of its own fixtures.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

from speedgate.child.trial import Trial

MAX_CASES = 10_000

Measure = Callable[[Trial], None]


@dataclass(frozen=True)
class SuiteRequest:
    name: str
    target: str
    """A file, the top folder of `files`, or a built-in suite's module."""
    files: list[str]
    commands: list[dict[str, Any]]
    full: bool
    overrides: dict[str, list[str]]
    threads: int | None
    """The value of every case's parameter `threads`, if a run varies it."""
    scratch: str
    """An empty folder that is deleted when this process ends."""


@dataclass(frozen=True)
class LoadedCase:
    suite: str
    name: str
    params: dict[str, Any]
    source: str | None
    run: Callable[[Measure], None]
    file: str | None = None
    """Which of the request's `files` holds it."""
    unit: str | None = None
    """Set if the case reports a figure of its own, and is not timed."""

    @property
    def case_id(self) -> str:
        return f"{self.suite}/{label_of(self.name, self.params)}"


Serve = Callable[[list[LoadedCase], dict[str, str]], None]
"""Takes the cases, and the error of each file that could not be loaded."""


def label_of(name: str, params: dict[str, Any]) -> str:
    values = ",".join(f"{key}={value}" for key, value in params.items())
    return f"{name}[{values}]" if values else name
