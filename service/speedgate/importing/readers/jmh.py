"""JMH's JSON, from `-rf json`."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from speedgate.analysis.timing.spread import Spread, of_samples
from speedgate.child.naming import scalar
from speedgate.importing.parsing.names import facts
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record
from speedgate.model import Params

TOOL = "jmh"
MEMORY = "gc.alloc.rate.norm"
"""The bytes that one operation allocates, from `-prof gc`."""


@dataclass
class JmhMetric:
    score: Figure
    scoreUnit: str
    scoreError: Figure = math.nan
    rawData: tuple[tuple[Figure, ...], ...] = ()
    """For each fork, the score of each iteration."""


@dataclass
class JmhBenchmark:
    benchmark: str
    primaryMetric: JmhMetric
    secondaryMetrics: dict[str, JmhMetric] = field(default_factory=dict)
    mode: str = ""
    threads: int = 1
    params: dict[str, str | int | float] = field(default_factory=dict)
    jdkVersion: str = ""
    vmName: str = ""
    jmhVersion: str = ""


def read(source: Source) -> list[Batch] | None:
    if not any(isinstance(item, dict) and "primaryMetric" in item for item in source.items[:1]):
        return None
    batches: dict[str | None, Batch] = {}
    seen: Counter[str] = Counter()
    for number, item in enumerate(source.items, 1):
        where = f"entry {number}"
        benchmark = shaped(JmhBenchmark, item, where)
        origin = _origin(benchmark)
        batch = batches.setdefault(origin.testbed, Batch(origin, []))
        # The modes of one benchmark are one case. Only a repeat of the same mode is another.
        case = repr((benchmark.benchmark, benchmark.params, benchmark.threads, benchmark.mode))
        seen[case] += 1
        batch.records.extend(_records(where, benchmark, seen[case]))
    return list(batches.values())


def _origin(benchmark: JmhBenchmark) -> Provenance:
    """The file names no machine, only the virtual one: its maker and its feature release."""
    release = re.match(r"(?:1\.)?(\d{1,3})", benchmark.jdkVersion)
    maker = re.sub(r" 64-Bit.*| VM$", "", benchmark.vmName)[:100] or "JDK"
    versions = {"jdk": benchmark.jdkVersion, "vm": benchmark.vmName, TOOL: benchmark.jmhVersion}
    testbed = f"{maker} {release[1]}" if release else None
    return Provenance(tool=TOOL, testbed=testbed, environment=facts(versions))


def parameters(given: Mapping[str, object], threads: int, mode: str = "") -> Params:
    """The usual modes need no parameter, since a time and a throughput are different metrics."""
    params: Params = {key: scalar(str(value)) for key, value in given.items()}
    if threads != 1:
        params["jmh threads" if "threads" in params else "threads"] = threads
    if mode not in ("", "avgt", "thrpt"):
        params["jmh mode" if "mode" in params else "mode"] = mode
    return params


def _records(where: str, benchmark: JmhBenchmark, place: int) -> Iterator[Record]:
    case = functools.partial(
        Record,
        where=where,
        suite=TOOL,
        name=benchmark.benchmark,
        params=parameters(benchmark.params, benchmark.threads, benchmark.mode),
        benchmark=place,
    )
    # Older versions put a middle dot before the names of a profiler's figures.
    others = {name.lstrip("·"): each for name, each in benchmark.secondaryMetrics.items()}
    primary, memory = benchmark.primaryMetric, others.pop(MEMORY, None)
    counters = {name: each.score for name, each in others.items()}
    yield case(
        unit=primary.scoreUnit,
        value=primary.score,
        spread=_spread(primary),
        counters=counters,
    )
    if memory:
        # The profiler's own allocations add a fraction of a byte, which would look like a change.
        value = round(memory.score, 0)
        yield case(unit=memory.scoreUnit, value=value, spread=_spread(memory))


def _spread(metric: JmhMetric) -> Spread:
    """JMH's own error is a 99.9% interval that takes all iterations for independent."""
    forks = tuple(filter(None, metric.rawData))
    if forks and all(abs(each) < 1e50 for fork in forks for each in fork):
        return of_samples(forks)[1]
    return Spread(metric.scoreError)
