"""Criterion's folder, target/criterion, which has one `new/estimates.json` for each benchmark."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from speedgate.analysis.timing.spread import Spread
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.readers.cargo_bench import TOOL
from speedgate.importing.records import Batch, Figure, Provenance, Record
from speedgate.model import Refused

ESTIMATES = "estimates.json"
LATEST = "new"
"""The folder of the latest run. Those beside it hold earlier runs, and the change since them."""


@dataclass
class CriterionInterval:
    lower_bound: Figure
    upper_bound: Figure


@dataclass
class CriterionEstimate:
    point_estimate: Figure
    confidence_interval: CriterionInterval


@dataclass
class CriterionEstimates:
    mean: CriterionEstimate
    slope: CriterionEstimate | None = None


@dataclass
class CriterionBenchmark:
    title: str


def keeps_its_own(folder: Path, names: Collection[str]) -> bool:
    """Whether a folder with these files is one of Criterion's runs or HTML reports."""
    return ESTIMATES in names or (folder.name == "report" and "index.html" in names)


def read(source: Source) -> list[Batch] | None:
    if not source.has("mean", "median", "median_abs_dev"):
        return None
    estimates = shaped(CriterionEstimates, source.json)
    if not (about := source.neighbour("benchmark.json")):
        raise Refused("benchmark.json is not beside it, so it has no name: import target/criterion")
    # This is the figure that Criterion prints, so its text and its folder give the same series.
    typical = estimates.slope or estimates.mean
    interval = typical.confidence_interval
    record = Record(
        where="slope" if estimates.slope else "mean",
        suite=TOOL,
        name=shaped(CriterionBenchmark, about, "benchmark.json").title,
        unit="ns",
        value=typical.point_estimate,
        spread=Spread((interval.upper_bound - interval.lower_bound) / 2),
    )
    return [Batch(Provenance(tool=TOOL), [record])]
