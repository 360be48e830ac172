"""What was measured."""

import copy
import json
from dataclasses import dataclass, field
from enum import StrEnum

from speedgate.model.profiles import Profile

Params = dict[str, bool | int | float | str | None]

Samples = tuple[tuple[float, ...], ...]
"""One inner tuple for each process, one number for each turn in it; times are seconds per call."""

TIME = "time"
SECONDS = "s"
BYTES = "bytes"

PEAK_MEMORY = "peak_memory"
MEMORY_FLOOR = 2**20
"""The bytes under which a peak, or a difference between two, means nothing."""

_sorted_json = json.JSONEncoder(sort_keys=True).encode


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
    """How the candidate compares with a baseline; a tie while the interval holds 1."""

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
        values = ",".join(f"{key}={value}" for key, value in self.params.items())
        return f"{self.name}[{values}]" if values else self.name

    @property
    def case_id(self) -> str:
        return f"{self.suite}/{self.label}"

    @property
    def key(self) -> str:
        """Equal for equal cases, in whichever order their parameters were listed."""
        # The JSON of a list, put together by hand: imports ask for it often, and this is quicker.
        params = _sorted_json(self.params) if self.params else "{}"
        return f"[{_sorted_json(self.suite)}, {_sorted_json(self.name)}, {params}]"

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
    def is_peak_memory(self) -> bool:
        return (self.metric, self.unit) == (PEAK_MEMORY, BYTES)

    def resolution(self, value: float | None) -> float:
        """The least change from `value` that means anything, as a fraction of it."""
        return MEMORY_FLOOR / max(value or 0, MEMORY_FLOOR) if self.is_peak_memory else 0.0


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
    output_differs: bool = False
    """Each side repeats its own output, and the two are not the same."""


@dataclass(frozen=True, kw_only=True)
class Result(Quantity):
    """One case and metric in a run. Only an `ok` result has a value or baselines."""

    direction: Direction = Direction.LOWER
    exact: bool = False
    """A count that has no noise, so any difference is real."""
    status: Status
    message: str | None = None
    """Why the status is not `ok`, or a caution about a result that is."""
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
    source: str | None = None
    """A digest of the benchmark function; results with different digests are not comparable."""
    base: Base | None = None
    samples: dict[str, Samples] = field(default_factory=dict)
    """Raw samples by variant, where they were asked for."""
    profiles: dict[str, tuple[Profile, ...]] = field(default_factory=dict)
    """By variant, where they were recorded. They are read with the raw samples."""

    def without_samples(self) -> "Result":
        """And without profiles."""
        if not (self.samples or self.profiles):
            return self
        bare = copy.copy(self)  # `replace` would take a tenth of an import's time.
        vars(bare).update(samples={}, profiles={})
        return bare

    @property
    def headline(self) -> Baseline | None:
        """The fastest baseline."""
        return self.baselines[0] if self.baselines else None

    @property
    def speedup(self) -> float | None:
        """Over the fastest baseline. The ratios of a metric other than time are no speedups."""
        return self.baselines[0].speedup if self.baselines and self.metric == TIME else None

    @property
    def standing(self) -> Standing | None:
        """Against the fastest baseline, where there is a speedup."""
        return self.baselines[0].standing if self.speedup else None
