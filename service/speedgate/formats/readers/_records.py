"""What every reader gives: records in the file's own units, in one batch for each run."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from pydantic import Strict

from speedgate.analysis.spread import Spread
from speedgate.model import Direction, Params, Samples, Status

MAX_RESULTS = 500_000
MAX_RUN_RESULTS = 100_000
MAX_RUNS = 50_000
MAX_PARAMETERS = 100

Number = Annotated[float, Strict()]
"""In JSON, a number and neither true nor "1"."""

PERSONAL = re.compile(r"host|node|machine|user|author|committer|mail|token|secret|passw", re.I)
SYSTEMS = {"macos": "Darwin", "osx": "Darwin", "freebsd": "FreeBSD", "ios": "iOS"}


@dataclass(slots=True, kw_only=True)
class Record:
    """A measurement. Those of one case and metric in a batch are samples of one result."""

    where: str
    """The line or the JSON path, for errors."""
    suite: str
    name: str
    params: Params = field(default_factory=dict)
    metric: str | None = None
    """None names it after its unit."""
    unit: str = "s"
    value: float | None = None
    """Without it, the median of `samples`. NaN, or neither of them, is a skipped benchmark."""
    samples: Samples = ()
    spread: Spread | None = None
    """What the file says, where it has no samples."""
    status: Status = Status.OK
    message: str | None = None
    direction: Direction | None = None
    """Only where the file or the tool's definition says so."""
    exact: bool = False
    source: str | None = None
    counters: dict[str, float] = field(default_factory=dict)
    baseline: str | None = None
    """It measures this baseline of the case, and not the candidate."""
    speedup: float | None = None
    """The candidate's over this baseline, where the file states it."""


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where and when a run was measured. None is what the file does not say."""

    tool: str
    testbed: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    branch: str | None = None
    commit: str | None = None
    dirty: bool = False
    date: datetime | None = None
    """The commit's."""
    measured: datetime | None = None
    base: str | None = None
    base_date: datetime | None = None


@dataclass(frozen=True)
class Batch:
    origin: Origin
    records: list[Record]


def testbed(cpu: object, threads: object, system: object) -> str | None:
    """Worded as for speedgate's own runs, without the version that any update changes."""
    word = re.match("[A-Za-z]*", str(system or "").strip())
    name = word[0][:20] if word else ""
    threads = str(threads or "").removesuffix(".0")[:20]
    parts = (
        " ".join(str(cpu or "").split())[:200],
        f"{threads} thread{'s' * (threads != '1')}" if threads else "",
        SYSTEMS.get(name.lower(), name[:1].upper() + name[1:]),
    )
    return ", ".join(filter(None, parts)) or None


def facts(found: Mapping[str, Any]) -> dict[str, str]:
    """An environment: the plain values, without what names a person or a host."""
    return {
        key: str(value)[:200]
        for key, value in found.items()
        if isinstance(value, str | int | float) and value != ""
        if not PERSONAL.search(key) and not re.search(r"\w@[\w-]+\.[a-z]", str(value)[:300])
    }


def scalar(text: str) -> int | float | str:
    """A parameter as a number, if that spells it the same."""
    if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]{1,15})?", text):
        return text
    number = float(text) if "." in text else int(text)
    return number if str(number) == text else text


def plain(value: object) -> bool:
    """Whether a JSON value can be a parameter."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 2**63
    return value is None or (isinstance(value, str) and len(value) <= 200)


def split_name(name: str, sign: str, *, numbered: bool = False) -> tuple[str, Params]:
    """`sort/size=10/random` as `sort/random` with a size. `numbered` takes bare numbers too."""
    first, *parts = name.split("/")
    kept = [first]
    params: Params = {}
    for place, part in enumerate(parts, 1):
        key, _, value = part.partition(sign)
        if numbered and isinstance(scalar(part), int):
            key, value = f"arg{place}", part
        if key.isidentifier() and value and sign not in value and key not in params:
            params[key] = scalar(value)
        else:
            kept.append(part)
    return "/".join(kept), params
