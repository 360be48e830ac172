"""Pick the results out of the output of `go test -bench`, where the benchmarks print too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from speedgate.importing.records import NotANumber
from speedgate.model import Refused, Status

NAME = r"Benchmark(?![a-z])\S*"
NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|Inf)|NaN", re.A)
# go test pads a name and ends it with a tab, so a name can be found after output with no line end.
PADDED_NAME = re.compile(r"(Benchmark(?![a-z])\S{0,500}) *\t")
LOOSE_NAME = re.compile(rf"[\s.]*({NAME})(?=\s|$)")
"""As `go test -v` announces a benchmark, and as other programs write Go's format."""
FIGURES = re.compile(r"(?<!\d)\d+\t *(?:[-+.\dNI]\S* \S|\S+ ns/op)")
"""As go test writes them: the count of iterations, a tab, and a value with its unit."""
RUN_INTO = re.compile(r"( (?:ns|B|allocs)/op)[^-/_\s][^\t]*$")
"""Other output that came before the line end, as in `900 ns/opdone`."""
VERDICT = re.compile(rf"--- (FAIL|SKIP): ({NAME})")
# Where tabs have become spaces, only the rest of a package's line tells it from `ok 200`.
ENDING = re.compile(
    r"\.*(?:(PASS|FAIL)$|(ok|FAIL)(?: *\t| +(?=\S+ +(?:\d+\.\d{3}s$|\[\w+ failed\])))(\S+))"
)
SETTING = re.compile(r"([a-z][^\sA-Z:]{0,100}):(?:\s+(.*))?")
PLACE = ("goos", "goarch", "cpu", "commit", "branch", "commit-time")
"""The settings that distinguish one run from another."""
USUAL_UNITS = ("ns/op", "B/op", "allocs/op", "MB/s")
WHOLE_PACKAGE = "(package)"
MAX_SETTINGS = 20
MAX_WORDS = 1000


@dataclass
class GoLine:
    where: str
    name: str
    settings: dict[str, str]
    values: list[tuple[float, str]] = field(default_factory=list)
    status: Status = Status.OK
    message: str | None = None
    package: str = ""
    """As the line that ends its package names it. Old versions of Go print no `pkg:`."""
    section: int = 0
    """How many packages ended before it."""


class GoOutput:
    """Follows the output line by line. `lines` has the results, failures and skips."""

    def __init__(self) -> None:
        self.lines: list[GoLine] = []
        self.cut_short: str | None = None
        self.notes: list[str] = []
        self.set_at: dict[str, str] = {}
        """The line that first gave each setting."""
        self._settings: dict[str, str] = {}
        self._unended = 0
        """The index of the first line of the current package."""
        self._section = 0
        self._header: str | None = None
        """Where go test's own output began, while its PASS or FAIL is yet to come."""
        self._begun = 0
        """How many lines came before that header."""
        self._started: str | None = None
        """A benchmark that prints has its name on one line and its figures on a later one."""
        self._awaited: str | None = None
        """Where go test itself wrote that name, so that figures or a verdict must follow."""
        self._panic: GoLine | None = None
        """A panic counts only if no result and no PASS follows it: it may have been recovered."""
        self._failed: list[str] = []

    def add(self, where: str, line: str, following: str | None) -> None:
        """`following` is the next line, or None if this one has no line end."""
        if verdict := VERDICT.search(line):
            self._verdict(where, verdict[1], verdict[2], following or "")
        elif ending := ENDING.match(line.rstrip()):
            self._end(where, (ending[1] or ending[2]) == "FAIL", ending[3])
        elif line.startswith(("panic: ", "fatal error: ")):
            name = self._started or WHOLE_PACKAGE
            self._panic = GoLine(where, name, self._settings, [], Status.FAILED, line[:500])
        elif named := PADDED_NAME.search(line):
            self._note_missing_figures()
            self._started, self._awaited = named[1], where
            if self._section and not self._header:  # What looked like the ending was not the last.
                self._header, self._begun = where, len(self.lines)
            self._figures(where, line[named.end() :], following, beside_name=True)
        elif self._awaited and not line.startswith("goos: "):
            self._figures(where, line, following, beside_name=False)
        elif named := LOOSE_NAME.match(line):
            # A benchmark's own output may begin with its name.
            if procs_of(self._started or "")[0] != named[1] or _counts(line[named.end() :]):
                self._started = named[1]
            self._figures(where, line[named.end() :], following, beside_name=True)
        elif setting := SETTING.fullmatch(line.rstrip()):
            self._set(where, setting[1], (setting[2] or "")[:250])
        elif self._started and "/" in line:
            self._figures(where, line, following, beside_name=False)

    def finish(self) -> None:
        if self._panic:
            self.lines.append(self._panic)
        else:
            self._note_missing_figures()
        self._note_missing_ending()

    def _verdict(self, where: str, word: str, name: str, following: str) -> None:
        status = Status.FAILED if word == "FAIL" else Status.SKIPPED
        # A parent fails with its child.
        if not (self._failed and self._failed[-1].startswith(f"{name}/")):
            told = following.strip()[:500] if following[:1].isspace() else None
            self.lines.append(GoLine(where, name, self._settings, [], status, told or None))
        self._failed += [name] * status.broken
        self._started = self._awaited = self._panic = None

    def _end(self, where: str, failed: bool, package: str | None) -> None:
        if failed and self._panic:
            self._awaited = None
            self.lines.append(self._panic)
            self._failed.append(self._panic.name)
        elif failed and package and not self._failed:
            why = "go test failed: the package did not build, or a test failed"
            name, settings = self._started or WHOLE_PACKAGE, self._settings | {"pkg": package}
            self.lines.append(GoLine(where, name, settings, [], Status.FAILED, why))
            self._awaited = None
        self._panic = None
        if self._awaited and not package:
            return  # The benchmark printed this word, since its figures have not come yet.
        self._header = None
        self._section += 1
        if package:
            self._note_missing_figures()
            for line in self.lines[self._unended :]:
                line.package = package
            self._unended, self._started, self._failed = len(self.lines), None, []

    def _set(self, where: str, key: str, value: str) -> None:
        if key == "goos":
            self._note_missing_figures()
            if len(self.lines) > self._begun:
                self._note_missing_ending()
            self._header, self._started, self._begun = where, None, len(self.lines)
        # Between go test's header and its ending, only a benchmark can have printed such a line.
        running = self._started or len(self.lines) > self._begun
        printed = self._header and key != "pkg" and (running or key not in PLACE)
        room = len(self._settings) < MAX_SETTINGS or key in (*self._settings, *PLACE, "pkg")
        if room and not printed:
            self._settings = self._settings | {key: value}
            self.set_at.setdefault(key, where)

    def _figures(self, where: str, text: str, following: str | None, *, beside_name: bool) -> None:
        if found := FIGURES.search(text):
            text = self._without_other_output(where, text[found.start() :], following or "")
        elif not (_counts(text) and self._may_lack_tabs(text, beside_name=beside_name)):
            return
        words = text.lstrip(". \t").split(maxsplit=MAX_WORDS)
        values = pairs(words[1:])
        if following is None and (not values or _is_cut(values[-1][1]) or self._header):
            self.cut_short = f"{where}: the output ends in the middle of a result"
        elif values:
            assert self._started is not None
            line = GoLine(where, self._started, self._settings, values, section=self._section)
            self.lines.append(line)
            self._started = self._awaited = self._panic = None
        elif any(word.endswith("/op") for word in words):
            shown = " ".join(words)[:80]
            raise Refused(f"{where}: {shown!r} is not a count with pairs of a number and a unit")

    def _may_lack_tabs(self, text: str, *, beside_name: bool) -> bool:
        """Tell `100 20 ns/op` in Go's format from a benchmark's own `200 1500.5 req/s`."""
        return "ns/op" in text.split() or (beside_name and not self._awaited)

    def _without_other_output(self, where: str, figures: str, following: str) -> str:
        found = RUN_INTO.search(figures)
        if found is None or f"{found[1]}\t" in figures:
            return figures
        self.notes.append(f"{where}: what follows{found[1]} is taken for other output")
        # If that output ended the line, the figures of -benchmem are on the next one.
        return figures[: found.end(1)] + (following if re.match(r"\t +\d", following) else "")

    def _note_missing_figures(self) -> None:
        if self._awaited and not self.cut_short:
            name = (self._started or "")[:100]
            self.cut_short = f"{self._awaited}: {name} began, but has no result"
        self._awaited = None

    def _note_missing_ending(self) -> None:
        if self._header and not self.cut_short:
            self.cut_short = f"{self._header}: go test began, but no PASS, ok or FAIL ends it"


def pairs(words: Sequence[str]) -> list[tuple[float, str]]:
    """The values and their units. Empty if the words are anything else.

    Beside one of Go's own units a value may be odd, as in `20 ns/op n/a hits/op`.
    """
    texts, units = words[::2], words[1::2]
    numbers = [float(each) if NUMBER.fullmatch(each) else NotANumber(each) for each in texts]
    odd = any(isinstance(each, NotANumber) for each in numbers)
    if len(numbers) != len(units) or (odd and set(units).isdisjoint(USUAL_UNITS)):
        return []
    return list(zip(numbers, units, strict=True))


def procs_of(name: str) -> tuple[str, int | None]:
    """The name without what may be GOMAXPROCS, and that number."""
    found = re.fullmatch(r"(.+)-([1-9][0-9]{0,3})", name)
    return (found[1], int(found[2])) if found else (name, None)


def _counts(text: str) -> bool:
    """Whether the text begins with a count of iterations, perhaps after progress dots."""
    return re.match(r"[.\s]*[0-9]+(\s|$)", text) is not None


def _is_cut(unit: str) -> bool:
    return unit not in ("ns", "B", "MB") and any(each[:-1].startswith(unit) for each in USUAL_UNITS)
