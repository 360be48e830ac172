"""One result file of airspeed velocity, in version 1 or 2."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate.analysis.timing.spread import of_quartiles
from speedgate.child.naming import asv_values
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import facts, testbed
from speedgate.importing.parsing.source import Source, limit, shaped
from speedgate.importing.records import (
    MAX_PARAMETERS,
    MAX_RUN_RESULTS,
    Batch,
    Figure,
    Number,
    Provenance,
    Record,
)
from speedgate.model import Params, Refused, Status
from speedgate.runs.serialization import MAX_LABEL

TOOL = "asv"
ENVIRONMENT = "asv_environment"
CREDENTIAL = re.compile(r"(^|_)(token|secret|password|passwd|key|credentials?)$", re.I)
MACHINE = ("arch", "cpu", "num_cpu", "os", "ram")


@dataclass
class AsvFile:
    commit_hash: str
    results: dict[str, Any]
    date: Number | None = None
    params: dict[str, Any] = field(default_factory=dict)
    python: str | None = None
    requirements: dict[str, Any] = field(default_factory=dict)
    env_vars: dict[str, Any] = field(default_factory=dict)
    result_columns: list[str] | None = None
    benchmark_version: dict[str, str | None] = field(default_factory=dict)
    started_at: dict[str, Number | None] = field(default_factory=dict)


@dataclass
class AsvRow:
    """The columns of version 2. Each list has one item for each combination of parameters."""

    result: list[Figure | None] | None = None
    params: list[list[str]] | None = None
    version: str | None = None
    started_at: Number | None = None
    stats_q_25: list[Number | None] | None = None
    stats_q_75: list[Number | None] | None = None
    stats_repeat: list[Number | None] | None = None
    samples: list[tuple[Figure, ...] | None] | None = None


@dataclass
class AsvBenchmark:
    unit: str = ""
    """asv writes the word `unit` if the benchmark names none."""
    param_names: list[str] = field(default_factory=list)


def read(source: Source) -> list[Batch] | None:
    if not source.has("commit_hash", "results") or isinstance(source.json["results"], list):
        return None
    file = shaped(AsvFile, source.json)
    definitions = source.neighbour("benchmarks.json")
    if not definitions:
        source.notes.append(
            "benchmarks.json is not beside or above it, so parameters are numbered, not named, "
            "and units follow from the benchmarks' names"
        )
    rows = {name: _row(name, file) for name in file.results}
    axes = [row.params or [] for row in rows.values()]
    limit(max(map(len, axes), default=0), MAX_PARAMETERS, "parameters in a benchmark")
    cases = sum(math.prod(map(len, own)) for own in axes)
    limit(cases, MAX_RUN_RESULTS, "results in one run")
    machine = file.params
    if "cpu" not in machine:
        machine = source.neighbour("machine.json") | machine
    known = facts({key: machine.get(key) for key in MACHINE})
    starts = [row.started_at for row in rows.values() if row.started_at]
    # A credential changes nothing that is measured, and is replaced from time to time.
    file.env_vars = {key: each for key, each in file.env_vars.items() if not CREDENTIAL.search(key)}
    suite = _suite(file)
    origin = Provenance(
        tool=TOOL,
        testbed=testbed(
            known.get("cpu") or known.get("arch"), known.get("num_cpu"), known.get("os")
        ),
        environment=known
        | facts({"python": file.python} | file.requirements | file.env_vars)
        | {ENVIRONMENT: suite},
        commit=file.commit_hash,
        date=moment(file.date),
        measured=moment(min(starts, default=None)),
    )
    records = [
        record
        for name, row in rows.items()
        for record in _records(suite, name, row, _definition(name, definitions))
    ]
    return [Batch(origin, records)]


def _suite(file: AsvFile) -> str:
    """The suite's name spells out the whole environment, so that a matrix gives separate series."""
    python = file.python or ""
    if python and not re.fullmatch(r"[\w.]+", python):  # An existing environment gives its path.
        python = f"#{_digest(python)}"
    # An empty version is an unpinned requirement, and None is one that is not installed.
    parts = {name: str(each) for name, each in file.requirements.items() if each is not None}
    parts |= {name: _shown(name, each) for name, each in file.env_vars.items() if each is not None}
    named = (name + value[:200] for name, value in sorted(parts.items()))
    name = "-".join([TOOL, *[f"py{python}"] * bool(python), *named])
    return name if len(name) <= MAX_LABEL else f"{name[: MAX_LABEL - 9]}#{_digest(name)}"


def _shown(name: str, value: object) -> str:
    """A variable's value, or a digest of it if it may name a person or a host."""
    return str(value) if value == "" or facts({name: value}) else f"#{_digest(str(value))}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _definition(name: str, definitions: dict[str, Any]) -> AsvBenchmark:
    found = definitions.get(name)
    return shaped(AsvBenchmark, found if isinstance(found, dict) else {}, f"benchmarks.json.{name}")


def _row(name: str, file: AsvFile) -> AsvRow:
    given, where = file.results[name], f"results.{name}"
    if file.result_columns is not None:
        cells = shaped(list[Any], given or [], where)
        return shaped(AsvRow, dict(zip(file.result_columns, cells, strict=False)), where)
    columns = dict(given) if isinstance(given, dict) else {"result": given}
    if columns.get("result") is not None and not isinstance(columns["result"], list):
        columns["result"] = [columns["result"]]
    stats = shaped(list[dict[str, Any] | None], columns.get("stats") or [], f"{where}.stats")
    for key in ("q_25", "q_75", "repeat"):
        columns[f"stats_{key}"] = [(each or {}).get(key) for each in stats]
    extras = {"version": file.benchmark_version.get(name), "started_at": file.started_at.get(name)}
    return shaped(AsvRow, columns | extras, where)


def _records(suite: str, name: str, row: AsvRow, definition: AsvBenchmark) -> Iterator[Record]:
    where, axes = f"results.{name}", [asv_values(values) for values in row.params or ()]
    combinations = list(itertools.product(*axes))
    if row.result is not None and len(row.result) != len(combinations):
        raise Refused(
            f"{where}: it has {len(row.result)} values for {len(combinations)} sets of parameters"
        )
    keys = definition.param_names
    if len(set(keys)) != len(axes) or len(keys) != len(axes):
        keys = [f"param{number}" for number in range(1, len(axes) + 1)]
    unit = _unit(name) if definition.unit in ("", "unit") else definition.unit
    columns = (row.result, row.stats_q_25, row.stats_q_75, row.stats_repeat)
    for index, combination in enumerate(combinations):
        params: Params = dict(zip(keys, combination, strict=True))
        case = Record(
            where=where, suite=suite, name=name, params=params, unit=unit, source=row.version
        )
        value, first, third, count = (_at(column, index) for column in columns)
        if value is None:
            yield replace(case, status=Status.FAILED, message="asv recorded a failure")
            continue
        if not math.isnan(value):  # That is how asv marks a skipped case.
            case.value, case.samples = value, (_at(row.samples, index) or (),)
        if first is not None and third is not None:
            case.spread = of_quartiles(first, third, int(count) if count and count < 1e9 else 2)
        yield case


def _at(column: list[Any] | None, index: int) -> Any:
    return column[index] if column and index < len(column) else None


def _unit(name: str) -> str:
    """asv tells the kinds of benchmark by their prefixes."""
    function = name.rpartition(".")[2].lower()
    if function.startswith("time"):
        return "s"
    return "bytes" if function.startswith(("mem", "peakmem")) else ""
