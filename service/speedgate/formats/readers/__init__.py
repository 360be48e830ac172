"""Read any tool's results. docs/formats.md says what is taken from each format.

A reader takes a `Source` and gives `Batch`es of `Record`s, or None if the file is not its own.
"""

from collections.abc import Callable, Iterator

from speedgate.formats import native
from speedgate.formats.archives import Archive
from speedgate.formats.readers import (
    asv,
    data_js,
    dynamo,
    go,
    google_benchmark,
    hyperfine,
    pr_time,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    table,
)
from speedgate.formats.readers._archives import read_archive
from speedgate.formats.readers._assembly import Draft, drafts
from speedgate.formats.readers._columns import why_not
from speedgate.formats.readers._records import Batch, Origin
from speedgate.formats.readers._source import Beside, Source, Unrecognised
from speedgate.formats.requests import Labels
from speedgate.model import Refused, Run

__all__ = ["NO_RESULTS", "Beside", "Draft", "Origin", "Reading", "Unrecognised", "runs_of"]

READERS: tuple[Callable[[Source], list[Batch] | None], ...] = (
    data_js.read,
    pytest_benchmark.read,
    pyperf.read,
    google_benchmark.read_json,
    asv.read,
    hyperfine.read,
    pytorch_v3.read,
    google_benchmark.read_csv,
    dynamo.read,
    table.read,
    go.read,
    pr_time.read,
)
NO_RESULTS = "it holds no results"
UNKNOWN = (
    "it is in no format that speedgate reads: its own JSON, pytest-benchmark, Google Benchmark, "
    "asv, pyperf, hyperfine, Go, PyTorch, github-action-benchmark, or a table with the columns "
    "name, value and unit"
)


class Reading:
    """One file: speedgate's own `runs`, or another tool's `drafts`. A faulty one is refused."""

    def __init__(self, data: bytes, labels: Labels, beside: Beside | None = None) -> None:
        source = Source(data, labels, beside)
        self.notes = source.notes
        """What was assumed, and the option that says otherwise."""
        self.runs: list[Run] = []
        self.drafts: list[Draft] = []
        self.archive: Archive | None = None
        if native.holds_runs(source.json):
            self.runs = [labels.applied(run) for run in native.read_runs(source.json)]
            self.archive = read_archive(source.json, self.runs, labels)
            return
        for reader in READERS:
            if (batches := reader(source)) is not None:
                self.drafts = drafts(batches, source)
                return
        raise Unrecognised(why_not(source) or UNKNOWN)

    @property
    def empty(self) -> bool:
        return bool(self.drafts) and not any(draft.results for draft in self.drafts)

    @property
    def whole(self) -> bool:
        """It is a project's export, and its `parts` hold more than the runs."""
        return self.archive is not None

    def parts(self) -> Iterator[Archive]:
        return iter([self.archive] if self.archive else [])

    def plain_runs(self) -> list[Run]:
        """For a file about whose surroundings nothing is known."""
        if self.empty:
            raise Refused(NO_RESULTS)
        return self.runs + [draft.run() for draft in self.drafts]


def runs_of(data: bytes, labels: Labels) -> list[Run]:
    return Reading(data, labels).plain_runs()
