"""Read one result file, in speedgate's own format or in another tool's."""

from dataclasses import dataclass, field
from typing import IO, Any

from speedgate.importing.assembly import Draft, drafts
from speedgate.importing.parsing.columns import why_not
from speedgate.importing.parsing.source import Beside, Source, Unrecognised
from speedgate.importing.readers import READERS
from speedgate.model import Refused, Result, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

NO_RESULTS = "it holds no results"
UNKNOWN = (
    "it is in no format that speedgate reads: its own JSON, pytest-benchmark, Google Benchmark, "
    "asv, pyperf, hyperfine, Go, Criterion, libtest, PyTorch, github-action-benchmark, or a table "
    "with the columns name, value and unit"
)


@dataclass(kw_only=True)
class ResultFile:
    """What one file holds: speedgate's own `runs`, or `drafts` of another tool's."""

    runs: list[Run] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What had to be assumed, and the option that overrides each assumption."""
    document: Any = None
    """The parsed JSON of speedgate's own file. An export has more in it than runs."""

    @property
    def empty(self) -> bool:
        return bool(self.drafts) and not any(draft.results for draft in self.drafts)

    def plain_runs(self) -> list[Run]:
        """The runs as the file gives them, with nothing added from CI or from a checkout."""
        if self.empty:
            raise Refused(NO_RESULTS)
        return self.runs + [draft.run() for draft in self.drafts]


def read_bytes(data: bytes, labels: Labels, beside: Beside | None = None) -> ResultFile:
    """Find the file's format and read it. A file with any fault is refused whole."""
    source = Source(data, labels, beside)
    if serialization.holds_runs(source.json):
        runs = [labels.applied(run) for run in serialization.read_runs(source.json)]
        return ResultFile(runs=runs, document=source.json)
    for reader in READERS:
        if (batches := reader(source)) is not None:
            return ResultFile(drafts=drafts(batches, source), notes=source.notes)
    raise Unrecognised(why_not(source) or UNKNOWN)


def read_file(file: IO[bytes], labels: Labels, beside: Beside | None = None) -> ResultFile:
    return read_bytes(file.read(serialization.MAX_BYTES + 1), labels, beside)


def read_results(data: bytes) -> list[Result]:
    """The results in what a benchmark program has printed."""
    return [result for run in read_bytes(data, Labels()).plain_runs() for result in run.results]
