"""The text of `cargo bench`: Criterion's, and libtest's, which `--output-format bencher` copies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from speedgate.analysis.timing.spread import Spread
from speedgate.importing.parsing.source import Source
from speedgate.importing.records import Batch, Provenance, Record
from speedgate.model import Refused, Status
from speedgate.model.units import unit_of

TOOL = "cargo"
NUMBER = r"([0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?)"
FIGURE = rf"{NUMBER}\s+([^\s\]]+)"
# Criterion's lines about a change since its last run also say `time:`, but hold percentages.
CRITERION = re.compile(r"(?<!\S)time:\s+\[(?=\s*[0-9][0-9.,]*(?:\s|$))")
INTERVAL = re.compile(rf"\s*{FIGURE}\s+{FIGURE}\s+{FIGURE}\]")
LIBTEST = re.compile(r"(?:^|\.\.\.\s)bench:(?=\s+[0-9])")
DEVIATION = re.compile(rf"\s*{FIGURE}\s+\(\+/-\s+{NUMBER}\)")
TEST = re.compile(r"test (.+?) \.\.\.(\sFAILED$)?")
ERASE_LINE = "\x1b[2K"


def read(source: Source) -> list[Batch] | None:
    if not any(CRITERION.search(line) or LIBTEST.search(line) for line in source.lines):
        return None
    return [Batch(Provenance(tool=TOOL), list(_records(source.lines)))]


def _records(lines: Sequence[str]) -> Iterator[Record]:
    # Criterion gives a long name its own line. A benchmark that prints comes between the name of
    # a test and its figures.
    above = started = ""
    for number, text in enumerate(lines, 1):
        where, line = f"line {number}", text.rpartition(ERASE_LINE)[2].strip()
        if test := TEST.match(line):
            started = test[1]
        if found := CRITERION.search(line):
            name = line[: found.start()] or above
            yield _criterion(Record(where=where, suite=TOOL, name=name), line[found.end() :])
        elif found := LIBTEST.search(line):
            yield _libtest(Record(where=where, suite=TOOL, name=started), line[found.end() :])
            started = ""
        elif test and test[2]:
            yield Record(where=where, suite=TOOL, name=started, status=Status.FAILED)
        above = line or above


def _criterion(case: Record, figures: str) -> Record:
    found = INTERVAL.match(figures)
    if found is None:
        raise Refused(f"{case.where}: {figures[:80]!r} is not three figures with their units")
    # Each has its own unit, as in [999.1 ns 1.002 µs 1.004 µs].
    low, high = (unit_of(found[at + 1]).convert(_number(found[at])) for at in (1, 5))
    margin = (high - low) / 2 / unit_of(found[4]).convert(1)
    return replace(case, value=_number(found[3]), unit=found[4], spread=Spread(margin))


def _libtest(case: Record, figures: str) -> Record:
    found = DEVIATION.match(figures)
    if found is None:
        raise Refused(f"{case.where}: {figures.strip()[:80]!r} is not like '12 ns/iter (+/- 3)'")
    return replace(case, value=_number(found[1]), unit=found[2], spread=Spread(_number(found[3])))


def _number(text: str) -> float:
    return float(text.replace(",", ""))
