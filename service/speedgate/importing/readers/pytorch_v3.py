"""The records of PyTorch's benchmark database, version 3."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate.child.naming import plain
from speedgate.importing.parsing.accuracy import status_of
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import facts, testbed
from speedgate.importing.parsing.source import Source, parse_json, shaped
from speedgate.importing.records import MAX_PARAMETERS, Batch, Number, Provenance, Record
from speedgate.model import TIME, Params, Refused, Status
from speedgate.model.units import split_unit

TOOL = "pytorch"
INCIDENTAL = re.compile(
    r"(^|[_.])(id|uuid|arn|url|path|dir|file|filename|json|date|time|timestamp|commit|sha|hash"
    r"|branch|version|description|host|hostname|port|pid|user|conclusion|attempt|unit|key)$",
    re.I,
)
"""Keys of `extra_info` that change from run to run while the case stays the same."""
WORD = re.compile(r"(?!(nan|inf|infinity|n/a|null|none)$)[a-z].*", re.I | re.S)
"""Text where a value should be, unless it only says that the value is odd."""


@dataclass
class TorchBenchmark:
    name: str | None = None
    mode: str | None = None
    dtype: str | None = None
    extra_info: dict[str, Any] | None = None


@dataclass
class TorchModel:
    name: str | None = None
    backend: str | None = None


@dataclass
class TorchMetric:
    name: str
    benchmark_values: list[Number | str | None] | Number | None = None
    unit: str | None = None
    extra_info: dict[str, Any] | None = None


@dataclass
class TorchRunner:
    name: str = ""
    type: str | None = None
    cpu_info: str | None = None
    cpu_count: int | str | None = None
    gpu_info: str | None = None


@dataclass
class TorchEntry:
    metric: TorchMetric
    benchmark: TorchBenchmark = field(default_factory=TorchBenchmark)
    model: TorchModel = field(default_factory=TorchModel)
    inputs: dict[str, Any] | None = None
    runners: list[TorchRunner] | None = None
    head_branch: str | None = None
    head_sha: str | None = None
    timestamp: Number | str | None = None


def read(source: Source) -> list[Batch] | None:
    items = [each for item in source.items for each in (item if isinstance(item, list) else [item])]
    objects = [item for item in items if isinstance(item, dict)]
    if not any(isinstance(item.get("metric"), dict) or _only_about_job(item) for item in objects):
        return None
    batches: dict[object, Batch] = {}
    for number, item in enumerate(items, 1):
        if isinstance(item, dict) and not item.get("metric"):
            continue
        where = f"record {number}"
        entry = shaped(TorchEntry, item, where)
        runner = entry.runners[0] if entry.runners else TorchRunner()
        key = (entry.head_sha, entry.head_branch, _testbed(runner))
        if key not in batches:
            origin = Provenance(
                tool=TOOL,
                testbed=_testbed(runner),
                environment=facts({"cpu": runner.cpu_info, "gpu": runner.gpu_info}),
                branch=entry.head_branch,
                commit=entry.head_sha,
                measured=moment(entry.timestamp),
            )
            batches[key] = Batch(origin, [], timings=False)
        batches[key].records.extend(_records(where, entry))
    return list(batches.values()) or [Batch(Provenance(tool=TOOL), [])]


def _only_about_job(item: dict[str, Any]) -> bool:
    return "workflow_id" in item and "value" not in item


def _testbed(runner: TorchRunner) -> str | None:
    if runner.cpu_info or runner.gpu_info:
        chips = " + ".join(filter(None, (runner.cpu_info, runner.gpu_info)))
        return testbed(chips, runner.cpu_count, None)
    # A phone's name is its model. A name without a space may be a host name, so it is left out.
    return testbed(runner.name, None, runner.type) if " " in runner.name.strip() else runner.type


def _records(where: str, entry: TorchEntry) -> Iterator[Record]:
    benchmark, metric = entry.benchmark, entry.metric
    named = {"backend": entry.model.backend, "mode": benchmark.mode, "dtype": benchmark.dtype}
    params: Params = {key: value for key, value in named.items() if value}
    details = (benchmark.extra_info or {}) | (entry.inputs or {})
    for key, value in itertools.islice(_flat(details), MAX_PARAMETERS):
        params.setdefault(key, value)
    extra = metric.extra_info or {}
    name, unit = split_unit(metric.name)
    name = TIME if name.casefold() == TIME else name
    record = Record(
        where=where,
        suite=benchmark.name or TOOL,
        name=entry.model.name or benchmark.name or "",
        params=params,
        metric=f"{extra['method']} {name}" if extra.get("method") else name,
        unit=str(metric.unit or extra.get("unit") or unit),
    )
    values = metric.benchmark_values
    # A value that is not a number, such as an accuracy verdict, is in extra_info.
    given = extra.get("benchmark_values") if values is None else values
    listed = given if isinstance(given, list) else [given]
    # Other text in extra_info, such as a device's name, is no verdict.
    judged = values is not None or "accuracy" in metric.name.casefold()
    words = [each for each in listed if isinstance(each, str) and WORD.fullmatch(each)]
    verdicts = [each for each in words if judged or "fail" in each.casefold()]
    numbers = [_number(each) for each in listed if each is not None and each not in verdicts]
    failure = next((each for each in verdicts if status_of(each).broken), None)
    if failure or "FAIL" in metric.name:
        status = status_of(failure) if failure else Status.FAILED
        yield replace(record, status=status, message=failure or metric.name)
    elif values is not None:
        record.samples = (tuple(numbers),)
        yield record


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _flat(info: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The plain values, from JSON inside strings too."""
    for key, value in info.items():
        if len(key) > 100 or INCIDENTAL.search(key) or value is None or value == "":
            continue
        if isinstance(value, str) and value.startswith("{"):
            with contextlib.suppress(Refused):
                value = parse_json(value)
        if isinstance(value, dict):
            if prefix.count(".") < 3:
                yield from _flat(value, f"{prefix}{key}.")
        elif plain(shown := str(value) if isinstance(value, list) else value):
            yield prefix + key, shown
