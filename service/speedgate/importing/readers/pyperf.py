"""pyperf's JSON, which pyperformance writes too."""

from collections import ChainMap
from dataclasses import dataclass, field
from typing import Any

from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import details, facts, testbed
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record

TOOL = "pyperf"
FACTS = {
    "cpu": "cpu_model_name",
    "threads": "cpu_count",
    "os": "platform",
    "python": "python_version",
    "implementation": "python_implementation",
    "compiler": "python_compiler",
    TOOL: "perf_version",
}


@dataclass
class PyperfProcess:
    metadata: dict[str, Any] = field(default_factory=dict)
    values: tuple[Figure, ...] = ()
    """A calibration run has none."""
    samples: tuple[Figure, ...] = ()
    """What `values` were called before version 6."""


@dataclass
class PyperfBenchmark:
    runs: list[PyperfProcess]
    metadata: dict[str, Any] = field(default_factory=dict)
    common_metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class PyperfSuite:
    benchmarks: list[PyperfBenchmark]
    metadata: dict[str, Any] = field(default_factory=dict)


def read(source: Source) -> list[Batch] | None:
    if not source.first_has("benchmarks", "runs"):
        return None
    suite = shaped(PyperfSuite, source.json)
    records, layered = [], []
    for index, benchmark in enumerate(suite.benchmarks):
        own = [run.metadata for run in benchmark.runs[:1]]
        metadata = ChainMap(*own, benchmark.metadata, benchmark.common_metadata, suite.metadata)
        layered.append(metadata)
        unit = str(metadata.get("unit", "second"))
        records.append(
            Record(
                where=f"benchmarks.{index}",
                suite=TOOL,
                name=str(metadata.get("name", "")),
                benchmark=index,
                unit="" if unit == "integer" else unit,
                samples=tuple(run.values or run.samples for run in benchmark.runs),
            )
        )
    first = {key: str(value) for key, value in layered[0].items() if value is not None}
    environment = facts({fact: first.get(key) for fact, key in FACTS.items()})
    cpu, threads, system = map(environment.get, ("cpu", "threads", "os"))
    origin = Provenance(
        tool=TOOL,
        testbed=testbed(cpu, threads, system, *details(environment)),
        environment=environment,
        branch=first.get("commit_branch"),
        commit=first.get("commit_id"),
        date=moment(first.get("commit_date")),
        measured=moment(first.get("date")),
    )
    return [Batch(origin, records)]
