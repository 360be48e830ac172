"""The text of `go test -bench`, also inside the events of `go test -json`."""

import itertools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from speedgate.child.naming import scalar
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.go_output import (
    ENDING,
    MAX_WORDS,
    NAME,
    PLACE,
    GoLine,
    GoOutput,
    procs_of,
)
from speedgate.importing.parsing.names import facts, split_name, testbed
from speedgate.importing.parsing.source import MAX_LINES, Source, limit, parse_json
from speedgate.importing.records import MAX_RESULTS, Batch, Provenance, Record
from speedgate.model import Direction, Refused, is_commit_id
from speedgate.model.units import split_unit, unit_of

TOOL = "go"
SIGNS = re.compile(
    rf"[\s.]*({NAME}\s+\d+\s+[-+.\d]|--- (FAIL|SKIP): {NAME}|goos: \w+\s*$|FAIL\t\S)"
)
EVENT = re.compile(r'\{"(Time|Action|ImportPath)": ?"')
METRICS = {"allocs/op": "allocations"}
STEADY_ALLOCATIONS = 100
"""Allocation counts up to this are exact. Larger ones vary by one or two from run to run."""
MOST_NOTES = 5

Text = list[tuple[int, str]]
"""Lines of output, each with its number in the file."""


def read_text(source: Source) -> list[Batch] | None:
    if not any(map(SIGNS.match, source.log)):
        return None
    return _batches(source, list(enumerate(source.log, 1)))


def read_events(source: Source) -> list[Batch] | None:
    if source.json is not None:
        events = list(enumerate(source.items, 1))
    elif any(EVENT.match(line) and '"Action"' in line for line in source.log):
        events = [(number, _event(number, line)) for number, line in enumerate(source.log, 1)]
    else:
        return None
    # The packages' events are interleaved, and a line may be spread over several.
    packages: dict[str, Text] = {}
    started: dict[str, int] = {}
    for number, event in events:
        if isinstance(event, dict) and event.get("Action") == "start":
            started[str(event.get("Package"))] = number
        elif isinstance(event, dict) and event.get("Action") == "output":
            own = packages.setdefault(str(event.get("Package")), [(number, "")])
            first, *others = str(event.get("Output")).split("\n", MAX_LINES)
            own[-1] = number, own[-1][1] + first
            own += [(number, line) for line in others]
    text = [line for own in packages.values() for line in own]
    if not any(SIGNS.match(line) for _, line in text):
        return None
    unended = (
        f"line {number}: the package {package[:100]} began, but no PASS, ok or FAIL ends it"
        for package, number in started.items()
        # A package without tests has only the line `?  NAME  [no test files]`.
        if not any(ENDING.match(line) or line[:1] == "?" for _, line in packages.get(package, []))
    )
    return _batches(source, text, next(unended, None))


def _event(number: int, line: str) -> Any:
    """What go prints itself, such as `go: downloading`, is no event. It may report a failure."""
    if not EVENT.match(line):
        return {"Action": "output", "Output": f"{line}\n"}
    try:
        return parse_json(line)
    except Refused as error:
        raise Refused(str(error).replace("at line 1 ", f"at line {number} ")) from None


def _batches(source: Source, text: Text, cut_short: str | None = None) -> list[Batch]:
    output = GoOutput()
    following = itertools.chain((line for _, line in text[1:]), [None])
    for (number, line), after in zip(text, following, strict=True):
        output.add(f"line {number}", line, after)
    output.finish()
    limit(sum(len(line.values) for line in output.lines), 2 * MAX_RESULTS, "values")
    declarations = (line.split(maxsplit=MAX_WORDS) for _, line in text if line.startswith("Unit "))
    units = {(words[1], pair) for words in declarations for pair in words[2:]}
    runs: dict[tuple[str | None, ...], list[GoLine]] = defaultdict(list)
    for found in output.lines:
        runs[tuple(map(found.settings.get, PLACE))].append(found)
    cut_short = output.cut_short or cut_short
    batches = [_batch(lines, units, whole=not cut_short) for lines in runs.values()]
    source.notes += [*output.notes[:MOST_NOTES], *_doubtful_settings(source, output, batches)]
    return [
        replace(each, origin=replace(each.origin, cut_short=cut_short))
        for each in batches or [Batch(Provenance(tool=TOOL), [])]
    ]


def _doubtful_settings(source: Source, output: GoOutput, batches: list[Batch]) -> Iterator[str]:
    """Before the header, what a program prints cannot be told from a setting that a script adds."""
    if "goos" not in output.set_at:
        return
    named = {key for line in output.lines for key in split_name(line.name, "=")[1]}
    params = {key for batch in batches for record in batch.records for key in record.params}
    uses = dict.fromkeys(params - named, "a parameter, since a benchmark repeats under its values")
    if not source.labels.branch:
        uses["branch"] = "the run's branch"
    commits = (batch.origin.commit for batch in batches)
    if not (source.labels.commit or all(map(is_commit_id, commits))):
        uses["commit"] = "the run's commit"
    for key, where in output.set_at.items():
        if key in uses:
            yield f"{where}: `{key}:` is taken for {uses[key]}. If the code printed it, take it out"


def _batch(lines: Sequence[GoLine], units: set[tuple[str, str]], *, whole: bool) -> Batch:
    names = [line.name for line in lines if line.values]
    threads, suffixes = _threads(names), _suffixes(names)
    seen: dict[tuple[str, str], dict[str, str]] = {}
    varied: dict[tuple[str, str], set[str]] = defaultdict(set)
    for line in lines:
        case = line.settings.get("pkg", ""), line.name
        first = seen.setdefault(case, line.settings)
        if first is not line.settings:
            varied[case] |= {key for key, _ in first.items() ^ line.settings.items()}
    records = []
    for line, benchmark in zip(lines, _benchmarks(lines, whole=whole), strict=True):
        own = _case(line, threads, suffixes, varied[line.settings.get("pkg", ""), line.name])
        own.benchmark = benchmark
        records += [measurement(own, *pair, units) for pair in line.values] or [own]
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


def _benchmarks(lines: Sequence[GoLine], *, whole: bool) -> Iterator[Hashable]:
    """For each line, what tells its benchmark from another of that name."""
    for _, section in itertools.groupby(lines, lambda line: (line.section, id(line.settings))):
        own = list(section)
        # A failure ends a benchmark's repeats early.
        regular = whole and not any(line.status.broken for line in own)
        # A skipped benchmark has one line, whatever -count says.
        names = [line.name if line.values else None for line in own]
        for line, number in zip(own, namesake_numbers(names, regular=regular), strict=True):
            number = number if line.values else 1
            if "goos" in line.settings:
                yield line.settings.get("pkg") or line.package, number
            else:  # Without go test's header, the lines may be of any number of runs.
                yield None if "pkg" in line.settings else line.package or None


def namesake_numbers(names: Sequence[Hashable], *, regular: bool = True) -> Iterator[int]:
    """For each result of one `go test`: 1, or 2 if it is of the second benchmark of its name.

    A package and its external tests may each have a BenchmarkA. With -count 2, `A A B B` is two
    benchmarks, and both `A A B B A A` and `B B A A A A` are three. The last is known only if the
    repeats are `regular`: every benchmark has run as often as -count says. None stands for a
    line without figures.
    """
    stretches = [(name, len(list(own))) for name, own in itertools.groupby(names)]
    count = min(statistics.multimode(size for name, size in stretches if name), default=1)
    seen: Counter[Hashable] = Counter()
    for name, size in stretches:
        repeats = count if regular and size % count == 0 else size
        for _ in range(size // repeats):
            seen[name] += 1
            yield from [seen[name]] * repeats


def _threads(names: Sequence[str]) -> int | None:
    """GOMAXPROCS, if every line has the same. Several, as from -cpu, become a parameter."""
    # With GOMAXPROCS=1 there is no suffix, and a name such as `size-64` only seems to have one.
    plain = {procs_of(name)[1] for name in names if "/" not in name}
    suffixes = plain if plain == {None} else {procs_of(name)[1] for name in names}
    return (suffixes.pop() or 1) if len(suffixes) == 1 else None


def _suffixes(names: Sequence[str]) -> set[int | None]:
    """The numbers at the ends of names that are values of GOMAXPROCS, and not parts of the names.

    In `BenchmarkA-8` it is GOMAXPROCS, since a function's name has no dash. In `BenchmarkA/Put-16`
    it may be either. If all names are of that kind, the numbers count as GOMAXPROCS when every
    name has the same ones, and they are a single number or look like `-cpu 1,2,4`. So `Put-16` and
    `Put-256` are two names, and `Put-2` and `Put-4` are one.
    """
    if plain := {procs_of(name)[1] for name in names if "/" not in name}:
        return plain
    by_stem: dict[str, set[int | None]] = defaultdict(set)
    for stem, procs in map(procs_of, names):
        by_stem[stem].add(procs)
    first, *others = by_stem.values() or [set()]
    alike = all(each == first for each in others)
    return first if alike and (len(first) == 1 or first & {None, 2, 4}) else set()


def _case(
    line: GoLine, threads: int | None, suffixes: Container[int | None], varied: set[str]
) -> Record:
    stem, procs = procs_of(line.name)
    # A failure's line may have a suffix that no result has.
    if procs not in suffixes and "/" in stem:
        stem, procs = line.name, None
    name, params = split_name(stem, "=")
    if threads is None and procs:
        params["procs"] = procs
    params |= {key: scalar(line.settings[key]) for key in sorted(varied & line.settings.keys())}
    return Record(
        where=line.where,
        suite=line.settings.get("pkg") or TOOL,
        name=name,
        params=params,
        status=line.status,
        message=line.message,
    )


def measurement(
    case: Record, value: float | None, unit: str, units: Container[tuple[str, str]] = ()
) -> Record:
    """One value of a case. `units` has what the `Unit` lines declare."""
    stated = [each for each in Direction if (unit, f"better={each}") in units]
    # A prefix says what was measured, as in p99-ns and peak-RSS-bytes.
    inner = split_unit(unit)[1] if "-" in unit else ""
    steady = unit == "allocs/op" and value is not None and value <= STEADY_ALLOCATIONS
    return replace(
        case,
        metric=unit if unit_of(inner).known else METRICS.get(unit),
        unit=inner if unit_of(inner).known else unit,
        value=value,
        direction=stated[0] if stated else None,
        exact=steady or (unit, "assume=exact") in units,
    )
