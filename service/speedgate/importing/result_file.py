"""Read one result file, in speedgate's own format or in another tool's."""

import itertools
import re
from dataclasses import dataclass, field
from typing import IO, Any

from speedgate.importing.assembly import Draft, drafts
from speedgate.importing.parsing import logs
from speedgate.importing.parsing.columns import why_not
from speedgate.importing.parsing.go_output import FIGURES, PADDED_NAME
from speedgate.importing.parsing.source import MAX_VALUES, Beside, Source, Unrecognised
from speedgate.importing.readers import READERS
from speedgate.importing.records import Batch
from speedgate.model import Refused, Result, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

FILLED = re.compile(r"\S")
FIRST_KEY = re.compile(r'[\[\s]*\{\s*"([^"\n]*)"')
NO_RESULTS = "it holds no results"
UNKNOWN = (
    "it is in no format that speedgate reads: its own JSON, pytest-benchmark, Google Benchmark, "
    "pytest-codspeed, asv, pyperf, hyperfine, Go, Criterion, libtest, JMH, PyTorch, Bencher's BMF, "
    "github-action-benchmark, or a table with the columns name, value and unit"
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

    @property
    def is_stored_as_it_is(self) -> bool:
        """True for a project's export that `import` reads in parts, which nothing relabels."""
        return not self.drafts and self.document is None

    @property
    def cut_short(self) -> str | None:
        return next(filter(None, (draft.origin.cut_short for draft in self.drafts)), None)

    def plain_runs(self) -> list[Run]:
        """The runs as the file gives them, with nothing added from CI or from a checkout."""
        if self.empty:
            raise Refused(NO_RESULTS)
        return self.runs + [draft.run() for draft in self.drafts]


def read_bytes(data: bytes, labels: Labels, beside: Beside | None = None) -> ResultFile:
    """Find the file's format and read it. A file with any fault is refused whole."""
    source = Source.of(data, labels, beside)
    if serialization.holds_runs(source.json):
        runs = [labels.applied(run) for run in serialization.read_runs(source.json)]
        return ResultFile(runs=runs, document=source.json)
    batches = _batches(source)
    if batches is None:
        bare = source.with_text(logs.unprefixed(source.text))
        batches = (bare.text != source.text and _batches(bare)) or _amid_other_output(bare)
        batches = batches or _behind_other_prefix(bare)
    if batches is None:
        raise source.fault or Unrecognised(why_not(source) or _go_line(source) or UNKNOWN)
    return ResultFile(drafts=drafts(batches, source), notes=source.notes)


def _batches(source: Source) -> list[Batch] | None:
    return next((found for reader in READERS if (found := reader(source)) is not None), None)


def _behind_other_prefix(source: Source) -> list[Batch] | None:
    """Read a log whose lines have a prefix that we do not know, such as `[bench] `."""
    for prefix, text in logs.without_shared_prefix(source.text) if source.json is None else ():
        bare = source.with_text(text)
        if batches := _batches(bare) or _amid_other_output(bare):
            source.notes.append(f"the lines are read without prefixes like {prefix!r}")
            return batches
    return None


def _go_line(source: Source) -> str | None:
    """Name a result of Go's that was not read because too few lines share its prefix."""
    for number, line in enumerate(source.log, 1):
        if (name := PADDED_NAME.search(line)) and FIGURES.search(line):
            prefix = line[: name.start()][:100]
            return f"line {number}: a Go result follows the prefix {prefix!r}: take that off"
    return None


def _amid_other_output(source: Source) -> list[Batch] | None:
    """Read the JSON in a log, which may have a banner before it and log lines around it."""
    text = source.text
    if source.json is not None and "\n" not in text.strip():
        return None
    broken: list[logs.Span] = []
    try:
        if sum(map(text.count, ",[{")) > MAX_VALUES:
            return None
        documents = list(logs.documents(text, broken_lines=broken))
    except Refused as error:
        raise (source.fault or error) from None
    parts = [text[each.start : each.end] for each in documents]
    if len(parts) > 1 and not any("\n" in part for part in parts):
        batches = _batches(source.with_text("\n".join(parts)))  # JSON Lines
        if batches is not None:
            _refuse_lost_results(source, broken, documents)
            _note_other_output(source, documents)
            return batches
    read = (
        (each, _batches(source.with_text(part)))
        for each, part in zip(documents, parts, strict=True)
    )
    results = list(itertools.islice((pair for pair in read if pair[1] is not None), 2))
    if len(results) > 1:
        line = logs.line_of(text, results[1][0].start)
        raise Refused(f"line {line}: a second JSON document begins: save each in its own file")
    _refuse_lost_results(source, broken, [each for each, _ in results])
    if not results:
        return None
    _note_other_output(source, [results[0][0]])
    return results[0][1]


def _refuse_lost_results(source: Source, broken: list[logs.Span], read: list[logs.Span]) -> None:
    """A line of broken JSON is a log line, unless it begins with a key that the results have."""
    values = (each.value if isinstance(each.value, list) else [each.value] for each in read)
    keys = {key for own in values for item in own if isinstance(item, dict) for key in item}
    for line in broken:
        first = FIRST_KEY.match(source.text, line.start)
        if not (read and first) or first[1] in keys:
            raise source.fault or line.value


def _note_other_output(source: Source, read: list[logs.Span]) -> None:
    text = source.text
    edges = [0, *(edge for each in read for edge in (each.start, each.end)), len(text)]
    gaps = (FILLED.search(text, *gap) for gap in zip(edges[::2], edges[1::2], strict=True))
    for found in itertools.islice(filter(None, gaps), 3):
        line = logs.line_of(text, found.start())
        source.notes.append(f"line {line}: the output around the results is passed over")


def read_file(file: IO[bytes], labels: Labels, beside: Beside | None = None) -> ResultFile:
    return read_bytes(file.read(serialization.MAX_BYTES + 1), labels, beside)


def read_results(data: bytes) -> list[Result]:
    """The results in what a benchmark program has printed."""
    file = read_bytes(data, Labels())
    results = [result for run in file.plain_runs() for result in run.results]
    if file.cut_short and not any(result.status.broken for result in results):
        raise Refused(file.cut_short)
    return results
