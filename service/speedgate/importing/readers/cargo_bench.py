"""The text of `cargo bench`: Criterion's, and libtest's, which `--output-format bencher` copies."""

import re
from collections import Counter
from dataclasses import replace

from speedgate.analysis.timing.spread import Spread
from speedgate.importing.parsing.source import Source
from speedgate.importing.records import Batch, Provenance, Record
from speedgate.model import Refused, Status
from speedgate.model.units import unit_of

TOOL = "cargo"
NUMBER = r"(-?(?:[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?|NaN|inf))"
FIGURE = rf"{NUMBER}\s+([^\s\]]+)"
# Criterion's lines about a change since its last run also say `time:`, but hold percentages.
CRITERION = re.compile(r"(?<!\S)time:\s+\[(?=\s*-?(?:[0-9][0-9.,]*|NaN|inf)(?:\s|$))")
INTERVAL = re.compile(rf"\s*{FIGURE}\s+{FIGURE}\s+{FIGURE}\]")
LIBTEST = re.compile(r"(?<!\w)bench:(?=\s+(?:[0-9][0-9,.]*|NaN|inf)(?:\s+\S+/|\s*\S{0,2}$))")
DEVIATION = re.compile(rf"\s*{FIGURE}\s+\(\+/-\s+{NUMBER}\)")
TEST = re.compile(r"\.*test (.+?) \.\.\.(?:\s(FAILED|ok|ignored)\b)?")
PROGRAM = re.compile(r"Running (?:unittests )?(\S+)(?: \(.*\))?$")
BEGUN = re.compile(r"Benchmarking (.+?): (?:Warming up|Collecting|Analyzing)")
ANNOUNCED = re.compile(r"Benchmarking (.+)")
TEST_COUNT = re.compile(r"running \d+ tests?$")
WHOLE_PROGRAM = "(program)"
NAME_COLUMN = 24
"""Criterion pads a name to this width. One that does not fit gets its own line."""
MOST_NOTES = 5
ERASE_LINE = "\x1b[2K"


def read(source: Source) -> list[Batch] | None:
    signs = (CRITERION, LIBTEST, BEGUN)
    if not any(sign.search(line) for line in source.log for sign in signs):
        return None
    output = CargoOutput()
    for number, text in enumerate(source.log, 1):
        if line := text.rpartition(ERASE_LINE)[2].strip():
            output.add(f"line {number}", line)
    output.finish()
    source.notes += output.notes[:MOST_NOTES]
    return [Batch(Provenance(tool=TOOL, cut_short=output.cut_short), output.records)]


class CargoOutput:
    """Follows the output line by line, since a benchmark may print between its name and figures."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.cut_short: str | None = None
        self.notes: list[str] = []
        self._program = self._above = self._long_line = ""
        self._silent_program: str | None = None
        """Where cargo started a program that has printed nothing since."""
        self._narrated = False
        """The output includes Criterion's standard error, which names each benchmark first."""
        self._started: Record | None = None
        self._uncounted: str | None = None
        """Where libtest announced tests whose `test result:` is yet to come."""
        self._seen: Counter[str] = Counter()

    def add(self, where: str, line: str) -> None:
        self._silent_program = None
        if program := PROGRAM.match(line):
            self._end_program()
            self._program = program[1]
            self._silent_program = where if re.search(r"[/\\]", line) else None
        elif TEST_COUNT.match(line):
            self._uncounted = where
        elif line.startswith("test result:"):
            self._uncounted = self._started = None
        elif line.startswith("error: bench failed"):
            self._fail(where, line)
        elif named := TEST.match(line) or BEGUN.match(line):
            self._started = Record(where=where, suite=TOOL, name=named[1])
            self._narrated = self._narrated or named.re is BEGUN
            if named.lastindex == 2 and named[2] == "FAILED":
                self._keep(replace(self._started, status=Status.FAILED))
            elif named.lastindex == 2:
                self._started = None
        elif self._narrated and not self._started and (named := ANNOUNCED.match(line)):
            self._started = Record(where=where, suite=TOOL, name=named[1])
        started = self._started.name if self._started else ""
        if found := CRITERION.search(line):
            name = started or self._criterion_name(where, line[: found.start()].lstrip("."))
            self._keep(_criterion(Record(where=where, suite=TOOL, name=name), line[found.end() :]))
        elif found := LIBTEST.search(line):
            self._keep(_libtest(Record(where=where, suite=TOOL, name=started), line[found.end() :]))
        elif len(line.encode()) >= NAME_COLUMN:
            self._long_line = line
        self._above = line

    def finish(self) -> None:
        self._end_program()
        if self._silent_program and not self.cut_short:
            self.cut_short = (
                f"{self._silent_program}: {self._program[:100]} began, but printed nothing. "
                "If a filter leaves it no benchmark, choose the programs with --bench"
            )

    def _criterion_name(self, where: str, before_time: str) -> str:
        """Find a name in standard output alone, where a benchmark's own output looks much alike."""
        name = before_time or self._long_line or self._above
        displaced = len(name) > NAME_COLUMN if before_time else name != self._above
        if displaced or ": " in name:
            self.notes.append(
                f"{where}: {name.strip()[:100]!r} is taken for the name, amid other output. "
                "Standard error has the exact names: add 2>&1"
            )
        return name

    def _end_program(self) -> None:
        if self._started:
            why = f"{self._started.where}: {self._started.name[:100]} began, but has no result"
            self.cut_short = self.cut_short or why
        elif self._uncounted:
            why = f"{self._uncounted}: the tests began, but no `test result:` ends them"
            self.cut_short = self.cut_short or why
        self._uncounted = self._started = None
        self._seen.clear()

    def _fail(self, where: str, message: str) -> None:
        if self._started or not any(each.status.broken for each in self.records):
            case = self._started or Record(where=where, suite=TOOL, name=WHOLE_PROGRAM)
            self._keep(replace(case, status=Status.FAILED, message=message[:500]))

    def _keep(self, record: Record) -> None:
        """A name is the same benchmark again only where cargo runs the same program again."""
        name = record.name.strip()
        self._seen[name] += 1
        self.records.append(replace(record, benchmark=(self._program, self._seen[name])))
        self._started, self._long_line = None, ""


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
