"""What was measured."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from speedgate.model.metrics import EXTRA_METRICS, SECONDS, TIME, Metric
from speedgate.model.profiles import Profile

HEAD, BASE = "(head)", "(base)"
WHOLE_SUITE = "(import)"
"""The name of the result that stands for a suite which could not be imported."""
OTHER_OUTPUT = "returns another value than the base does: check that it is still right"
Params = dict[str, bool | int | float | str | None]

Samples = tuple[tuple[float, ...], ...]
"""One inner tuple for each process, one number for each turn in it; times are seconds per call."""


_sorted_json = json.JSONEncoder(sort_keys=True).encode
_quoted = json.encoder.encode_basestring_ascii


class Status(StrEnum):
    OK = "ok"
    INCORRECT = "incorrect"
    FAILED = "failed"
    SKIPPED = "skipped"

    @property
    def broken(self) -> bool:
        return self in (Status.INCORRECT, Status.FAILED)


class Direction(StrEnum):
    """Which values of a metric are better."""

    LOWER = "lower"
    HIGHER = "higher"


class Standing(StrEnum):
    """How the candidate compares with a baseline. It is a tie if the interval includes 1."""

    FASTER = "faster"
    TIE = "tie"
    SLOWER = "slower"


@dataclass(frozen=True, kw_only=True)
class Case:
    """A benchmark with one value for each parameter."""

    suite: str
    name: str
    params: Params = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The id without its suite."""
        values = ",".join([f"{key}={value}" for key, value in self.params.items()])
        return f"{self.name}[{values}]" if values else self.name

    @property
    def case_id(self) -> str:
        return f"{self.suite}/{self.label}"

    @property
    def key(self) -> str:
        """Equal for equal cases, in whichever order their parameters were listed."""
        # Builds the JSON of a list by hand, for speed: imports call this very often.
        params = _sorted_json(self.params) if self.params else "{}"
        return f"[{_quoted(self.suite)}, {_quoted(self.name)}, {params}]"

    @property
    def case_fields(self) -> dict[str, Any]:
        """For building another kind of record about the same case."""
        return {"suite": self.suite, "name": self.name, "params": self.params}

    def matches(self, text: str | None) -> bool:
        """Whether the filter `text` selects this case."""
        return not text or text.casefold() in self.case_id.casefold()


@dataclass(frozen=True, kw_only=True)
class Quantity(Case):
    """One metric of a case."""

    metric: str = TIME
    unit: str = SECONDS

    @property
    def title(self) -> str:
        """The case's id, with the metric unless that is its time."""
        return self.case_id if self.metric == TIME else f"{self.case_id} ({self.metric})"

    @property
    def quantity_key(self) -> str:
        """Equal for the results of one series, whatever their testbeds."""
        return f"{self.key}\n{self.metric}\n{self.unit}"

    @property
    def quantity_fields(self) -> dict[str, Any]:
        return self.case_fields | {"metric": self.metric, "unit": self.unit}

    @property
    def extra_metric(self) -> Metric | None:
        """None for a time, and for a metric that only other tools measure."""
        known = EXTRA_METRICS.get(self.metric)
        return known if known and known.unit == self.unit else None

    @property
    def floor(self) -> float:
        return metric.floor if (metric := self.extra_metric) else 0.0

    def resolution(self, value: float | None) -> float:
        """The smallest change from `value` that means anything, as a fraction of it."""
        return self.floor and self.floor / max(value or 0, self.floor)


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """One baseline's median, and the candidate's speedup over it with a 95% interval."""

    name: str
    value: float
    speedup: float
    low: float
    high: float
    rsd: float | None = None
    counters: dict[str, float] = field(default_factory=dict)

    @property
    def standing(self) -> Standing:
        if self.low > 1:
            return Standing.FASTER
        return Standing.SLOWER if self.high < 1 else Standing.TIE


@dataclass(frozen=True, kw_only=True)
class Base:
    """The base revision's side of a case in a paired run."""

    status: Status
    message: str | None = None
    log_ratios: tuple[float, ...] = ()
    """log(head time / base time), one for each pair of processes."""
    value: float | None = None
    """The base's median. It is kept only if a side had a value that gives no ratio, such as 0."""
    rsd: float | None = None
    output_differs: bool = False
    """Each side's output is repeatable, and the two outputs differ."""


@dataclass(frozen=True, kw_only=True)
class Result(Quantity):
    """One case and metric in a run. Only an `ok` result has a value or baselines."""

    direction: Direction = Direction.LOWER
    exact: bool = False
    """A count that has no noise, so any difference is real."""
    status: Status
    message: str | None = None
    """Why the status is not `ok`, or a caution about a result that is."""
    checked: bool | None = None
    """Whether a baseline, a check or an assert vouches for the output.

    None if that is not known, as for another tool's file.
    """
    value: float | None = None
    """The candidate's median; low <= value <= high is its 95% interval."""
    low: float | None = None
    high: float | None = None
    rsd: float | None = None
    """The samples' standard deviation over their mean."""
    counters: dict[str, float] = field(default_factory=dict)
    baselines: tuple[Baseline, ...] = ()
    """Fastest first, so the first one gives the headline speedup."""
    yardstick: float | None = None
    """For CPU-bound work without baselines: the time of fixed work that was interleaved with it."""
    waiting: float | None = None
    """The share of its time that it waited for a CPU, if other work made that matter."""
    source: str | None = None
    """A digest of the benchmark function; results with different digests are not comparable."""
    base: Base | None = None
    samples: dict[str, Samples] = field(default_factory=dict)
    """Raw samples by variant, where they were asked for."""
    profiles: dict[str, tuple[Profile, ...]] = field(default_factory=dict)
    """By variant, where they were recorded. They are read with the raw samples."""

    def without_samples(self) -> "Result":
        """A copy without raw samples and profiles."""
        if not (self.samples or self.profiles):
            return self
        bare = object.__new__(type(self))  # `replace` would take a tenth of an import's time.
        vars(bare).update(vars(self), samples={}, profiles={})
        return bare

    @property
    def output_differs(self) -> bool:
        return self.base is not None and self.base.output_differs

    @property
    def headline(self) -> Baseline | None:
        """The fastest baseline."""
        return self.baselines[0] if self.baselines else None

    @property
    def speedup(self) -> float | None:
        """The speedup over the fastest baseline. Only a time has one."""
        return self.baselines[0].speedup if self.baselines and self.metric == TIME else None

    @property
    def standing(self) -> Standing | None:
        """Against the fastest baseline, where there is a speedup."""
        return self.baselines[0].standing if self.speedup else None


def waiting_text(share: float) -> str:
    return f"other work on the machine made it wait for a CPU for {share:.0%} of its time"


def was_checked(said: bool | None, *, has_baseline: bool, message: str | None) -> bool:
    """For a result that speedgate measured. An older one does not say, but its baselines tell."""
    if said is not None:
        return said
    return has_baseline and not (message or "").startswith("not checked:")
