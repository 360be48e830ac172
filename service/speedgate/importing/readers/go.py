"""The text of `go test -bench`, also inside the events of `go test -json`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from speedgate.child.naming import scalar
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import facts, split_name, testbed
from speedgate.importing.parsing.source import MAX_LINES, Source, limit
from speedgate.importing.records import MAX_RESULTS, Batch, Provenance, Record
from speedgate.model import Direction, Refused, Status
from speedgate.model.units import split_unit, unit_of

TOOL = "go"
NAME = r"Benchmark(?![a-z])\S*"
NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|Inf)|NaN", re.A)
SIGNS = re.compile(rf"\s*({NAME}\s+\d+\s+[-+.\d]|--- (FAIL|SKIP): {NAME}|goos: \w+\s*$|FAIL\t\S)")
VERDICT = re.compile(rf"--- (FAIL|SKIP): ({NAME})")
SETTING = re.compile(r"([a-z][^\sA-Z:]{0,100}):(?:\s+(.*))?")
WHOLE_PACKAGE = "(package)"
PLACE = ("goos", "goarch", "cpu", "commit", "branch", "commit-time")
"""The header lines that distinguish one run from another."""
METRICS = {"allocs/op": "allocations"}
STEADY_ALLOCATIONS = 100
"""Allocation counts up to this are exact. Larger ones vary by one or two from run to run."""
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


def read(source: Source) -> list[Batch] | None:
    text = source.lines or _events(source)
    if not any(map(SIGNS.match, text)):
        return None
    units = {
        (words[1], pair)
        for words in (line.split(maxsplit=MAX_WORDS) for line in text if line.startswith("Unit "))
        for pair in words[2:]
    }
    runs: dict[tuple[str | None, ...], list[GoLine]] = defaultdict(list)
    values = 0
    for line in _lines(text):
        limit(values := values + len(line.values), 2 * MAX_RESULTS, "values")
        runs[tuple(map(line.settings.get, PLACE))].append(line)
    return [_batch(lines, units) for lines in runs.values()] or [Batch(Provenance(tool=TOOL), [])]


def _events(source: Source) -> list[str]:
    packages: dict[str, list[str]] = defaultdict(list)
    for event in source.items:
        if isinstance(event, dict) and event.get("Action") == "output":
            packages[str(event.get("Package"))].append(str(event.get("Output")))
    return "".join(text for each in packages.values() for text in each).split("\n", MAX_LINES)


def _lines(text: Sequence[str]) -> Iterator[GoLine]:
    settings: dict[str, str] = {}
    # A benchmark that prints leaves its name on one line and its figures on a later one.
    started: str | None = None
    failed: list[str] = []
    for number, line in enumerate(text, 1):
        where, words = f"line {number}", line.split(maxsplit=MAX_WORDS)
        if verdict := VERDICT.search(line):
            status = Status.FAILED if verdict[1] == "FAIL" else Status.SKIPPED
            name, started = verdict[2], None
            # A parent fails with its child.
            if not (failed and failed[-1].startswith(f"{name}/")):
                told = "".join(each for each in text[number : number + 1] if each[:1].isspace())
                yield GoLine(where, name, settings, [], status, told.strip()[:500] or None)
            failed += [name] * status.broken
        elif words and re.fullmatch(NAME, words[0]):
            values = _values(where, words[1:], last=number == len(text))
            if values:
                yield GoLine(where, words[0], settings, values)
                started = None
            # A benchmark's own output may begin with its name.
            elif _procs(started or "")[0] != words[0]:
                started = words[0]
        elif started and words[2:] and "/" in line and (values := _values(where, words)):
            yield GoLine(where, started, settings, values)
            started = None
        elif words[:1] in (["ok"], ["FAIL"]) and words[1:]:
            if words[0] == "FAIL" and not failed:
                why = "go test failed: the package did not build, or a test failed"
                package = settings | {"pkg": words[1]}
                yield GoLine(where, started or WHOLE_PACKAGE, package, [], Status.FAILED, why)
            started, failed = None, []
        elif line.startswith(("panic: ", "fatal error: ")) and not failed:
            failed.append(started or WHOLE_PACKAGE)
            yield GoLine(where, failed[-1], settings, [], Status.FAILED, line[:500])
        elif (setting := SETTING.fullmatch(line.rstrip())) and (
            len(settings) < MAX_SETTINGS or setting[1] in (*settings, *PLACE, "pkg")
        ):
            settings = settings | {setting[1]: (setting[2] or "")[:250]}


def _values(where: str, words: Sequence[str], *, last: bool = False) -> list[tuple[float, str]]:
    """The value and unit pairs after the iteration count. Empty if the line is other output."""
    if not (words and words[0].isdecimal()):
        return []
    numbers, units = words[1::2], words[2::2]
    if numbers and len(numbers) == len(units) and all(map(NUMBER.fullmatch, numbers)):
        return list(zip(map(float, numbers), units, strict=True))
    if last or any(word.endswith("/op") for word in words):
        shown = " ".join(words)[:80]
        raise Refused(f"{where}: {shown!r} is not a count with pairs of a number and a unit")
    return []


def _batch(lines: Sequence[GoLine], units: set[tuple[str, str]]) -> Batch:
    threads = _threads([line.name for line in lines if line.values])
    seen: dict[tuple[str, str], dict[str, str]] = {}
    varied: dict[tuple[str, str], set[str]] = defaultdict(set)
    for line in lines:
        case = line.settings.get("pkg", ""), line.name
        first = seen.setdefault(case, line.settings)
        if first is not line.settings:
            varied[case] |= {key for key, _ in first.items() ^ line.settings.items()}
    records = [
        record
        for line in lines
        for record in _records(
            line, threads, varied[line.settings.get("pkg", ""), line.name], units
        )
    ]
    settings = lines[0].settings
    changing = {key for line in lines for key, _ in settings.items() ^ line.settings.items()}
    hidden = changing | {"pkg", "commit", "branch", "commit-time"}
    origin = Provenance(
        tool=TOOL,
        testbed=testbed(
            settings.get("cpu") or settings.get("goarch"), threads, settings.get("goos")
        ),
        environment=facts({key: settings[key] for key in settings if key not in hidden}),
        branch=settings.get("branch"),
        commit=settings.get("commit"),
        date=moment(settings.get("commit-time")),
    )
    return Batch(origin, records)


def _threads(names: Sequence[str]) -> int | None:
    """GOMAXPROCS, if every line has the same. Several, as from -cpu, become a parameter."""
    # With GOMAXPROCS=1 there is no suffix, and a name such as `size-64` only seems to have one.
    plain = {_procs(name)[1] for name in names if "/" not in name}
    suffixes = plain if plain == {None} else {_procs(name)[1] for name in names}
    return (suffixes.pop() or 1) if len(suffixes) == 1 else None


def _procs(name: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.+)-([1-9][0-9]{0,3})", name)
    return (found[1], int(found[2])) if found else (name, None)


def _records(
    line: GoLine, threads: int | None, varied: set[str], units: set[tuple[str, str]]
) -> Iterator[Record]:
    stem, procs = _procs(line.name)
    name, params = split_name(stem if threads in (None, procs) else line.name, "=")
    if threads is None and procs:
        params["procs"] = procs
    params |= {key: scalar(line.settings[key]) for key in sorted(varied & line.settings.keys())}
    suite = line.settings.get("pkg") or TOOL
    if not line.values:
        status, message = line.status, line.message
        yield Record(
            where=line.where, suite=suite, name=name, params=params, status=status, message=message
        )
    for value, unit in line.values:
        stated = [each for each in Direction if (unit, f"better={each}") in units]
        # A prefix says what was measured, as in p99-ns and peak-RSS-bytes.
        inner = split_unit(unit)[1] if "-" in unit else ""
        yield Record(
            where=line.where,
            suite=suite,
            name=name,
            params=params,
            metric=unit if unit_of(inner).known else METRICS.get(unit),
            unit=inner if unit_of(inner).known else unit,
            value=value,
            direction=stated[0] if stated else None,
            exact=(unit, "assume=exact") in units
            or (unit == "allocs/op" and value <= STEADY_ALLOCATIONS),
        )
