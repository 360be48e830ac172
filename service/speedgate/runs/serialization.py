"""speedgate's own JSON: the model as the API gives it, and the export format."""

import functools
import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, TypeGuard, TypeVar

import pydantic_core
from pydantic import TypeAdapter, ValidationError

from speedgate.model import SECONDS, TIME, Frame, Refused, Result, Run, RunStatus, Status
from speedgate.model.metrics import PEAK_MEMORY
from speedgate.model.names import one_line
from speedgate.model.runs import MAX_THREADS
from speedgate.model.validation import problems, sentence

T = TypeVar("T")

ENVELOPE: dict[str, object] = {"format": "speedgate", "version": 1}
MAX_BYTES = 64 * 2**20
MAX_RECORD_BYTES = 2**30
"""One run or record of an export. A run may be made of many files."""
MAX_LABEL = 250
UPLOAD_VALUES = 1_000_000
"""The size of one upload: about 20,000 results, which a service stores in a few seconds."""
NEW_RUNS_HEADER = "Speedgate-New-Runs"
MAX_ENTRIES = 200
MAX_FRAMES = 1_000
UNZONED = "its dates need a time zone, as in 2030-01-31T12:00:00Z"
UNSTORABLE = "it holds NaN, an infinity, a NUL character or broken Unicode"
LATER_FIELDS: dict[str, Any] = {
    "tool": None,
    "direction": "lower",
    "exact": False,
    "profile": False,
    "memory": False,
    "profiles": {},
    "unserved": False,
    "cases": [],
    "rerun_of": None,
    "ancestry": None,
    "checked": None,
    "threads": [],
    "budget": None,
    "python": None,
    "base_python": None,
    "load": None,
    "progress": None,
    "waiting": None,
    "watched": False,
    "hidden": False,
    "url": None,
}
"""Fields that are newer than some stored digests. A digest omits them at these defaults."""


@dataclass(frozen=True)
class _Export:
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


def write_export(runs: Sequence[Run], **sections: object) -> bytes:
    """An export of these runs. `sections` adds the other members of a project's export."""
    return pydantic_core.to_json(ENVELOPE | {"runs": runs} | sections, inf_nan_mode="null")


def write_runs(runs: Sequence[Run]) -> bytes:
    """A JSON list. Each run is written by a call of its own, so that other threads get a turn."""
    return b"[" + b",".join(map(_adapter(Run).dump_json, runs)) + b"]"


def upload_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Split runs into groups that are each well within the limits of an import."""
    groups: list[list[Run]] = [[]]
    room = UPLOAD_VALUES
    for run in runs:
        samples = (turns for each in run.results for own in each.samples.values() for turns in own)
        size = 50 * (1 + len(run.results)) + sum(len(turns) + 1 for turns in samples)
        profiles = (one for each in run.results for own in each.profiles.values() for one in own)
        size += sum(4 * (len(profile.entries) + len(profile.frames)) for profile in profiles)
        size += len(run.ancestry.commits) if run.ancestry else 0
        if size > room and groups[-1]:
            groups.append([])
            room = UPLOAD_VALUES
        groups[-1].append(run)
        room -= size
    return groups


def digest(run: Run) -> str:
    """A digest that recognises a repeated upload. It ignores the id, the samples and hiding."""
    if run.tool:
        return _digest_of_import(run)
    document = to_json(replace(run.without_samples(), id=0, hidden=False))
    if set(run.metrics) <= {PEAK_MEMORY.name}:  # Older digests have only `memory`.
        del document["metrics"]
    for base in filter(None, (each["base"] for each in document["results"])):
        for name in ("value", "rsd"):  # Older digests lack these fields.
            if base[name] is None:
                del base[name]
    for part in (document, *document["results"]):
        for name, default in LATER_FIELDS.items():
            if name in part and part[name] == default:
                del part[name]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _digest_of_import(run: Run) -> str:
    """The digest of another tool's file. It does not depend on who imports the file, or when."""
    moments = (run.started, run.finished, None if run.commit or run.dated_by_clock else run.date)
    results = sorted(
        f"{each.quantity_key} {each.status} {each.value} {each.rsd or 0:.6g} {each.direction} "
        f"{each.source} {sorted((other.name, other.value) for other in each.baselines)}"
        for each in run.results
    )
    place: list[object] = [run.tool, run.branch, run.commit, run.testbed, run.environment]
    if run.status is not RunStatus.FINISHED:  # The output was cut short.
        place.append(run.status)
    if run.rerun_of:  # A rerun is a run of its own, even if it gives the very same figures.
        place += [run.rerun_of.timestamp(), run.created.timestamp()]
    document = [place, [moment and moment.timestamp() for moment in moments], results]
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def holds_runs(document: Any) -> bool:
    """Whether JSON is an export, a run as `--json` prints it, or a list of either."""
    first = document[0] if isinstance(document, list) and document else document
    return is_export(first) or _is_run(first)


def is_export(document: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(document, dict) and document.get("format") == "speedgate"


def _is_run(document: Any) -> bool:
    return isinstance(document, dict) and {"status", "results", "created"} <= document.keys()


def _is_summary(run: dict[str, Any]) -> bool:
    return bool(run.get("done") and not run["results"])


def read_runs(document: Any) -> list[Run]:
    """The runs of a document that `holds_runs`. A faulty one is refused whole."""
    parts = document if isinstance(document, list) else [document]
    if not any(map(is_export, parts)):
        if isinstance(document, list) and any(
            _is_run(each) and _is_summary(each) for each in parts
        ):
            raise Refused("it lists runs without their results: save each with `show RUN --json`")
        parts = [ENVELOPE | {"runs": parts}]
    try:
        runs = [arrived(run) for part in parts for run in from_json(_Export, part).runs]
    except ValidationError as error:
        raise Refused(sentence(problems(error.errors()))) from None
    if fault := next((f"runs.{i}: {why}" for i, run in enumerate(runs) for why in faults(run)), ""):
        raise Refused(fault)
    return runs


def arrived(run: Run) -> Run:
    """The run without what is particular to one database, such as its id."""
    cases = sum(each.extra_metric not in run.extra_metrics for each in run.results)
    return replace(_with_plain_labels(run), id=0, done=cases, unserved=False, url=None)


def _with_plain_labels(run: Run) -> Run:
    labels = (run.branch, run.testbed or "", *run.suites, *{each.suite for each in run.results})
    if all(map(str.isprintable, labels)):
        return run
    return replace(
        run,
        branch=one_line(run.branch),
        testbed=run.testbed and one_line(run.testbed),
        suites=tuple(map(one_line, run.suites)),
        results=tuple(replace(each, suite=one_line(each.suite)) for each in run.results),
    )


def faults(run: Run) -> Iterator[str]:
    """Why a run cannot be stored."""
    if not run.status.over:
        yield f"it is still {run.status}"
    if run.results and not run.testbed:
        yield "it names no testbed"
    if any(len(label or "") > MAX_LABEL for label in (run.branch, run.commit, run.testbed)):
        yield f"its branch, commit and testbed may have {MAX_LABEL} characters each"
    moments: tuple[datetime | None, ...] = (
        run.date,
        run.base_date,
        run.created,
        run.started,
        run.finished,
        run.rerun_of,
    )
    moments += (run.ancestry.since if run.ancestry else None,)
    if not all(map(is_zoned, filter(None, moments))):
        yield UNZONED
    if not 0 <= (run.total or 0) < 2**31:
        yield "its total is not a count of cases"
    if not all(1 <= count <= MAX_THREADS for count in run.threads):
        yield f"its thread counts must be from 1 to {MAX_THREADS:,}"
    if not storable(run):
        yield UNSTORABLE
    seen = set()
    for result in run.results:
        if (quantity := (result.key, result.metric)) in seen:
            yield f"{result.case_id} occurs twice"
        seen.add(quantity)
        for why in (*_result_faults(result), *_profile_faults(result)):
            yield f"{result.case_id} {why}"


def _result_faults(result: Result) -> Iterator[str]:
    if (result.status is Status.OK) != (result.value is not None):
        yield "must have a value if its status is ok, and only then"
    if result.baselines and result.status is not Status.OK:
        yield f"is {result.status}, so it cannot have a speedup"
    if result.baselines and len({each.name for each in result.baselines}) < len(result.baselines):
        yield "names a baseline twice"
    if not 0 <= (result.waiting or 0) <= 1:
        yield "must have a share of waiting from 0 to 1"
    pairs = result.base.log_ratios if result.base else ()
    if pairs and (len(pairs) == 1 or any(abs(each) > 100 for each in pairs)):
        yield "needs two or more log ratios, each between -100 and 100"
    figures = list(filter(None, (result.value, result.low, result.high)))
    if figures and max(map(abs, figures)) > 1e60:
        yield "has a value beyond 1e60"
    positive = figures if result.unit == SECONDS else []
    for each in result.baselines:
        positive += (each.value, each.speedup, each.low, each.high)
    if result.yardstick is not None:
        positive.append(result.yardstick)
    if positive and not 1e-60 < min(positive) <= max(positive) < 1e60:
        yield "has a time or a speedup that is not a positive number"


def _profile_faults(result: Result) -> Iterator[str]:
    if result.profiles and (result.status is not Status.OK or result.metric != TIME):
        yield "has profiles, which only a time whose status is ok may have"
    for profiles in result.profiles.values():
        entries = [(each.profiler, entry) for each in profiles for entry in each.entries]
        if len(entries) > MAX_ENTRIES:
            yield f"has a variant whose profiles exceed the limit of {MAX_ENTRIES} entries"
        if len({(profiler, entry.name) for profiler, entry in entries}) < len(entries):
            yield "has a profile that names an entry twice"
        figures = [figure for _, entry in entries for figure in (entry.seconds, entry.calls)]
        figures += [frame.seconds for each in profiles for frame in each.frames]
        if not all(_is_tree(each.frames) for each in profiles):
            yield f"has a profile whose frames are no tree of at most {MAX_FRAMES:,}"
        if any(figure and not 1e-60 < figure < 1e60 for figure in figures):
            yield "has a profile with a time or a count that is negative or out of range"


def _is_tree(frames: Sequence[Frame]) -> bool:
    depths = itertools.pairwise([-1, *(each.depth for each in frames)])
    return len(frames) <= MAX_FRAMES and all(0 <= depth <= above + 1 for above, depth in depths)


def is_zoned(moment: datetime) -> bool:
    return moment.tzinfo is not None and 1 < moment.year < 9999


def storable(record: object) -> bool:
    return not _suspect(record) or _storable(record)


def _suspect(record: object) -> bool:
    """Whether the JSON may hold an unstorable value. This is ten times faster than a full check."""
    try:
        text = pydantic_core.to_json(record, inf_nan_mode="constants")
    except pydantic_core.PydanticSerializationError:
        return True
    return any(mark in text for mark in (b"NaN", b"Infinity", b"\\u0000"))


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
