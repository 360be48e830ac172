"""The JSON that pytest-codspeed writes to .codspeed/ in its walltime mode."""

from dataclasses import dataclass, field
from typing import Any

from speedgate.analysis.timing.spread import of_quartiles
from speedgate.importing.parsing.names import details, facts, split_test, testbed
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record
from speedgate.model import Refused

TOOL = "pytest-codspeed"


@dataclass
class CodspeedStats:
    median_ns: Figure
    mean_ns: Figure = 0
    stdev_ns: Figure = 0
    q1_ns: Figure = 0
    q3_ns: Figure = 0
    rounds: int = 0


@dataclass
class CodspeedBenchmark:
    uri: str
    stats: CodspeedStats


@dataclass
class CodspeedPython:
    sysconfig: dict[str, Any] = field(default_factory=dict)


@dataclass
class CodspeedReport:
    creator: dict[str, Any]
    benchmarks: list[CodspeedBenchmark] | None = None
    python: CodspeedPython = field(default_factory=CodspeedPython)


def read(source: Source) -> list[Batch] | None:
    if not source.has("creator", "instrument"):
        return None
    report = shaped(CodspeedReport, source.json)
    if report.benchmarks is None:
        raise Refused("it holds no figures: only --codspeed-mode walltime writes them to this file")
    build = report.python.sysconfig
    # The file names no CPU, only the platform that Python was built for.
    processor = str(build.get("HOST_GNU_TYPE", "")).partition("-")[0]
    environment = facts(
        {
            "python": build.get("py_version"),
            "implementation": "PyPy" if "pypy" in str(build.get("SOABI")) else "CPython",
            "abiflags": build.get("abiflags"),
            TOOL: report.creator.get("version"),
        }
    )
    origin = Provenance(
        tool=TOOL,
        testbed=testbed(processor, None, build.get("MACHDEP"), *details(environment)),
        environment=environment,
    )
    records = [_record(f"benchmarks.{i}", each) for i, each in enumerate(report.benchmarks)]
    return [Batch(origin, records)]


def _record(where: str, benchmark: CodspeedBenchmark) -> Record:
    suite, name, params = split_test(benchmark.uri, TOOL, {})
    stats = benchmark.stats
    rsd = stats.stdev_ns / stats.mean_ns if stats.mean_ns else None
    return Record(
        where=where,
        suite=suite,
        name=name,
        params=params,
        benchmark=where,
        unit="ns",
        value=stats.median_ns,
        spread=of_quartiles(stats.q1_ns, stats.q3_ns, min(stats.rounds, 10**9), rsd),
    )
