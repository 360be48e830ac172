"""The Bencher Metric Format (BMF), in versions 0 and 1."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from speedgate.analysis.timing.spread import Spread
from speedgate.child.naming import plain
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record
from speedgate.model import BYTES, TIME, Params, Refused
from speedgate.model.units import split_unit

TOOL = "bencher"
BUILT_IN = {
    "latency": (TIME, "ns"),
    "cpu-time": ("cpu_time", "ns"),
    "throughput": ("throughput", "ops/s"),
    "bytes-throughput": ("bandwidth", f"{BYTES}/s"),
    "build-time": ("build-time", "s"),
    "file-size": ("file-size", BYTES),
    "allocated": ("memory", BYTES),
}
"""The file has no units. These are the metrics and units of Bencher's built-in measures."""
CENTRES = ("value", "median", "typical", "mean")


@dataclass
class BencherVariant:
    measures: dict[str, dict[str, Figure | None]]
    parameters: dict[str, Any] = field(default_factory=dict)


def read(source: Source) -> list[Batch] | None:
    if not (isinstance(source.json, dict) and any(map(_is_benchmark, source.json.values()))):
        return None
    # A parser keeps only the last value of a key, which would lose a benchmark without a word.
    names = Counter(name for name, _ in json.loads(source.text, object_pairs_hook=list))
    if twice := [name for name, count in names.items() if count > 1]:
        source.notes.append(f"benchmarks share a name, so only the last is read: {twice[0][:100]}")
    records = [
        record
        for name, given in source.json.items()
        for place, variant in enumerate(_variants(name, given))
        for record in _records(name, place, variant, source.labels.unit)
    ]
    return [Batch(Provenance(tool=TOOL), records, timings=False)]


def _is_benchmark(given: Any) -> bool:
    if isinstance(given, list):
        return any(isinstance(each, dict) and "measures" in each for each in given[:1])
    measures = given.values() if isinstance(given, dict) else ()
    return bool(measures) and all(isinstance(each, dict) and "value" in each for each in measures)


def _variants(name: str, given: Any) -> list[BencherVariant]:
    """In version 0, a benchmark is the measures of its only variant."""
    if isinstance(given, list):
        return shaped(list[BencherVariant], given, name[:100])
    return [BencherVariant(shaped(dict[str, dict[str, Figure | None]], given, name[:100]))]


def _records(name: str, place: int, variant: BencherVariant, unit: str | None) -> Iterator[Record]:
    params: Params = {key: value for key, value in variant.parameters.items() if plain(value)}
    for measure, figures in variant.measures.items():
        where = f"{name[:100]}.{measure[:100]}"
        centre = next((key for key in CENTRES if key in figures), None)
        if centre is None:
            raise Refused(f"{where}: it has none of {', '.join(CENTRES)}")
        slug = measure.casefold().replace(" ", "-")
        metric, own_unit = BUILT_IN.get(slug) or (measure, split_unit(measure)[1])
        low, high = figures.get("lower_value"), figures.get("upper_value")
        yield Record(
            where=where,
            suite=TOOL,
            name=name,
            params=params,
            benchmark=place,
            metric=metric,
            unit=own_unit or unit or "",
            value=figures[centre],
            spread=None if low is None or high is None else Spread((high - low) / 2),
        )
