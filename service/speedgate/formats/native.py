"""speedgate's own JSON: the model as the API gives it, and the export format."""

import functools
import hashlib
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter, ValidationError

from speedgate.formats.problems import problems, sentence
from speedgate.model import SECONDS, Refused, Result, Run, Status

T = TypeVar("T")

MAX_BYTES = 64 * 2**20
MAX_LABEL = 250
LATER_FIELDS: dict[str, Any] = {
    "tool": None,
    "direction": "lower",
    "exact": False,
    "profile": False,
    "memory": False,
}
"""Fields that stored digests were made without. They count only where they differ from these."""


@dataclass(frozen=True)
class Export:
    format: Literal["speedgate"]
    version: Literal[1]
    runs: tuple[Run, ...]


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(value: object) -> Any:
    """A model object, or a list of them, as JSON values."""
    if isinstance(value, list):
        return [to_json(item) for item in value]
    kind: Any = type(value)
    return _adapter(kind).dump_python(value, mode="json")


def from_json(kind: type[T], value: Any) -> T:
    found: T = _adapter(kind).validate_python(value)  # type: ignore[arg-type]
    return found


def write_export(runs: Sequence[Run]) -> bytes:
    return json.dumps(to_json(Export("speedgate", 1, tuple(runs)))).encode()


def digest(run: Run) -> str:
    """Equal for two uploads of one run, whichever ids it has had, with or without its samples."""
    document = to_json(replace(run.without_samples(), id=0))
    for part in (document, *document["results"]):
        for name, default in LATER_FIELDS.items():
            if name in part and part[name] == default:
                del part[name]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def read_export(data: bytes) -> tuple[Run, ...]:
    """Read an export, or a run as `--json` prints it. A faulty file is refused whole."""
    if len(data) > MAX_BYTES:
        raise Refused(f"the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        document = json.loads(data)
        if isinstance(document, dict) and {"status", "results", "created"} <= document.keys():
            document = {"format": "speedgate", "version": 1, "runs": [document]}
        if not isinstance(document, dict) or document.get("format") != "speedgate":
            raise Refused("this is not a speedgate export, nor a run printed by --json")
        runs = from_json(Export, document).runs
        fault = next((f"runs.{i}: {why}" for i, run in enumerate(runs) for why in _faults(run)), "")
    except ValidationError as error:
        fault = sentence(problems(error.errors()))
    except (ValueError, RecursionError) as error:
        fault = f"cannot read it as JSON: {error}"
    if fault:
        raise Refused(fault)
    return tuple(replace(run, id=0, done=len(run.results)) for run in runs)


def _faults(run: Run) -> Iterator[str]:
    if not run.status.over:
        yield f"it is still {run.status}"
    if run.results and not run.testbed:
        yield "it names no testbed"
    if any(len(label or "") > MAX_LABEL for label in (run.branch, run.commit, run.testbed)):
        yield f"its branch, commit and testbed may have {MAX_LABEL} characters each"
    moments = (run.date, run.base_date, run.created, run.started, run.finished)
    if any(moment and not (moment.tzinfo and 1 < moment.year < 9999) for moment in moments):
        yield "its dates need a time zone, as in 2030-01-31T12:00:00Z"
    if not 0 <= (run.total or 0) < 2**31:
        yield "its total is no count of cases"
    if not _storable(vars(run)):
        yield "it holds NaN, an infinity, a NUL character or broken Unicode"
    repeats = Counter((each.key, each.metric) for each in run.results)
    for result in run.results:
        if repeats[result.key, result.metric] > 1:
            yield f"{result.case_id} occurs twice"
        yield from (f"{result.case_id} {why}" for why in _result_faults(result))


def _result_faults(result: Result) -> Iterator[str]:
    if (result.status is Status.OK) != (result.value is not None):
        yield "must have a value if its status is ok, and only then"
    if result.baselines and result.status is not Status.OK:
        yield f"is {result.status}, so it cannot have a speedup"
    if len({each.name for each in result.baselines}) < len(result.baselines):
        yield "names a baseline twice"
    pairs = result.base.log_ratios if result.base else ()
    if len(pairs) == 1 or any(abs(each) > 100 for each in pairs):
        yield "needs two or more log ratios, each between -100 and 100"
    figures = [each for each in (result.value, result.low, result.high) if each is not None]
    if any(abs(figure) > 1e60 for figure in figures):
        yield "has a value beyond 1e60"
    positive = [figure for figure in figures if figure and result.unit == SECONDS]
    positive += [x for b in result.baselines for x in (b.value, b.speedup, b.low, b.high)]
    if any(x is not None and not 1e-60 < x < 1e60 for x in (*positive, result.yardstick)):
        yield "has a time or a speedup that is not a positive number"


def _storable(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, str):
        return "\0" not in value and value == value.encode(errors="ignore").decode()
    if isinstance(value, dict):
        return _storable(tuple(value.items()))
    if isinstance(value, tuple):
        return all(map(_storable, value))
    return not hasattr(value, "__dataclass_fields__") or _storable(vars(value))
