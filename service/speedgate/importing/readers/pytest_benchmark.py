"""pytest-benchmark's JSON."""

import re
from dataclasses import dataclass, field
from typing import Any

from speedgate.analysis.timing.spread import of_quartiles
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import CPU_DETAIL, details, facts, split_test, testbed
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record

TOOL = "pytest-benchmark"


@dataclass
class PytestStats:
    median: Figure
    mean: Figure = 0
    stddev: Figure = 0
    q1: Figure | None = None
    q3: Figure | None = None
    rounds: int = 0
    data: list[Any] | None = None


@dataclass
class PytestBenchmark:
    stats: PytestStats
    name: str = ""
    fullname: str = ""
    params: dict[str, Any] | None = None


@dataclass
class PytestCommit:
    id: str | None = None
    time: str | None = None
    dirty: bool | None = None
    branch: str | None = None


@dataclass
class PytestReport:
    benchmarks: list[PytestBenchmark]
    machine_info: dict[str, Any] = field(default_factory=dict)
    commit_info: PytestCommit | None = None
    datetime: str | None = None
    version: str | None = None


def read(source: Source) -> list[Batch] | None:
    if not source.has("benchmarks"):
        return None
    if not (source.has("machine_info") or source.first_has("benchmarks", "stats")):
        return None
    report = shaped(PytestReport, source.json)
    machine, commit = report.machine_info, report.commit_info or PytestCommit()
    cpu = found if isinstance(found := machine.get("cpu"), dict) else {}
    model = cpu.get("brand_raw") or cpu.get("brand")
    model = machine.get("machine") if model in (None, "", "unknown") else model
    # Hypervisors give several generations of CPU one name without a number.
    vague = "family" in cpu and not re.search(r"\d{3}", str(model))
    environment = facts(
        {
            "cpu": model,
            CPU_DETAIL: f"family {cpu['family']} model {cpu.get('model')}" if vague else None,
            "threads": cpu.get("count"),
            "os": f"{machine.get('system', '')} {machine.get('release', '')}".strip(),
            "python": machine.get("python_version"),
            "implementation": machine.get("python_implementation"),
            TOOL: report.version,
        }
    )
    origin = Provenance(
        tool=TOOL,
        testbed=testbed(model, cpu.get("count"), machine.get("system"), *details(environment)),
        environment=environment,
        branch=commit.branch,
        commit=None if commit.id in ("unversioned", "unknown") else commit.id,
        dirty=bool(commit.dirty),
        date=moment(commit.time),
        measured=moment(report.datetime),
    )
    records = [_record(f"benchmarks.{i}", each) for i, each in enumerate(report.benchmarks)]
    return [Batch(origin, records)]


def _record(where: str, benchmark: PytestBenchmark) -> Record:
    node = benchmark.fullname or benchmark.name
    suite, name, params = split_test(node, TOOL, benchmark.params or {})
    stats = benchmark.stats
    data = stats.data or []
    whole = len(data) == stats.rounds and all(type(each) in (float, int) for each in data)
    spread = None
    if stats.q1 is not None and stats.q3 is not None and stats.rounds < 2**63:
        rsd = stats.stddev / stats.mean if stats.mean else None
        spread = of_quartiles(stats.q1, stats.q3, stats.rounds, rsd)
    return Record(
        where=where,
        suite=suite,
        name=name,
        params=params,
        benchmark=where,
        value=stats.median,
        samples=(tuple(shaped(list[Figure], data, where)),) if whole else (),
        spread=spread,
    )
