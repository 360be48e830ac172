"""What every reader gives: records in the file's own units, in one batch for each run."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from pydantic import PlainValidator, Strict

from speedgate.analysis.timing.spread import Spread
from speedgate.model import Ancestry, Direction, Params, Samples, Status

MAX_RESULTS = 500_000
MAX_RUN_RESULTS = 100_000
MAX_RUNS = 50_000
MAX_PARAMETERS = 100
ASSUMED_DIRECTIONS = "(directions)"
"""The key in the environment of a run, until it is stored, if nothing stated a direction."""

Number = Annotated[float, Strict()]
"""A JSON number. Neither true nor "1" is accepted."""


class NotANumber(float):
    """NaN in place of something that is no number. It keeps the text, for the note."""

    text: str

    def __new__(cls, given: object) -> "NotANumber":
        made = super().__new__(cls, math.nan)
        made.text = repr(given)[:50]
        return made


def figure(value: Any) -> float:
    is_number = type(value) is float or (type(value) is int and abs(value) < 1e300)
    return float(value) if is_number else NotANumber(value)


Figure = Annotated[float, PlainValidator(figure)]
"""A measured value. Anything but a number becomes NaN, so that the rest of the file is read."""


@dataclass(slots=True, kw_only=True)
class Record:
    """One measurement. Records of the same case and metric in a batch are samples of one result."""

    where: str
    """The line or the JSON path, for errors."""
    suite: str
    name: str
    params: Params = field(default_factory=dict)
    benchmark: Hashable = None
    """What tells two benchmarks of one name apart, such as their places in the file.

    With None the file does not say, and records of one name are taken for samples, with a note.
    """
    metric: str | None = None
    """If None, the metric is named after the unit."""
    unit: str = "s"
    value: float | None = None
    """Defaults to the median of `samples`. With neither, the benchmark was skipped."""
    samples: Samples = ()
    spread: Spread | None = None
    """The spread that the file states, for a record without samples."""
    status: Status = Status.OK
    message: str | None = None
    direction: Direction | None = None
    """Set only if the file or the tool's documentation says which is better."""
    exact: bool = False
    source: str | None = None
    counters: dict[str, float] = field(default_factory=dict)
    baseline: str | None = None
    """If set, the record measures this baseline and not the candidate."""
    speedup: float | None = None
    """The candidate's speedup over this baseline, if the file states it."""


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where and when a run was measured. None means that the file does not say."""

    tool: str
    testbed: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    branch: str | None = None
    commit: str | None = None
    dirty: bool = False
    date: datetime | None = None
    """The commit's date."""
    dated_by_user: bool = False
    """`date` was given as a label. Any other gives way to the date that the checkout has."""
    measured: datetime | None = None
    base: str | None = None
    base_date: datetime | None = None
    ancestry: Ancestry | None = None
    cut_short: str | None = None
    """Set if the output lacks its tool's ending. It says what is missing."""


@dataclass(frozen=True)
class Batch:
    origin: Provenance
    records: list[Record]
    suite: str | None = None
    """One suite for all the records, as --suite gives."""
    timings: bool = True
    """Its times are how long code took, so lower is better whatever --direction says.

    In a format for any kind of figure, a time may be an uptime.
    """
