"""The text of `go test -bench`, also inside the events of `go test -json`."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from speedgate.child.naming import scalar
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.go_output import MAX_WORDS, NAME, PLACE, GoLine, GoOutput, procs_of
from speedgate.importing.parsing.names import facts, split_name, testbed
from speedgate.importing.parsing.source import MAX_LINES, Source, limit, parse_json
from speedgate.importing.records import MAX_RESULTS, Batch, Provenance, Record
from speedgate.model import Direction, Refused
from speedgate.model.units import split_unit, unit_of

TOOL = "go"
SIGNS = re.compile(
    rf"[\s.]*({NAME}\s+\d+\s+[-+.\d]|--- (FAIL|SKIP): {NAME}|goos: \w+\s*$|FAIL\t\S)"
)
EVENT = re.compile(r'\{"(Time|Action|ImportPath)": ?"')
METRICS = {"allocs/op": "allocations"}
STEADY_ALLOCATIONS = 100
"""Allocation counts up to this are exact. Larger ones vary by one or two from run to run."""

Text = list[tuple[int, str]]
"""Lines of output, each with its number in the file."""


def read_text(source: Source) -> list[Batch] | None:
    return _batches(list(enumerate(source.log, 1))) if any(map(SIGNS.match, source.log)) else None


def read_events(source: Source) -> list[Batch] | None:
    if source.json is not None:
        events = list(enumerate(source.items, 1))
    elif any(EVENT.match(line) and '"Action"' in line for line in source.log):
        events = [(number, _event(number, line)) for number, line in enumerate(source.log, 1)]
    else:
        return None
    # The packages' events are interleaved, and a line may be spread over several.
    packages: dict[str, Text] = {}
    for number, event in events:
        if isinstance(event, dict) and event.get("Action") == "output":
            own = packages.setdefault(str(event.get("Package")), [(number, "")])
            first, *others = str(event.get("Output")).split("\n", MAX_LINES)
            own[-1] = number, own[-1][1] + first
            own += [(number, line) for line in others]
    text = [line for own in packages.values() for line in own]
    return _batches(text) if any(SIGNS.match(line) for _, line in text) else None


def _event(number: int, line: str) -> Any:
    """What go prints itself, such as `go: downloading`, is no event. It may report a failure."""
    if not EVENT.match(line):
        return {"Action": "output", "Output": f"{line}\n"}
    try:
        return parse_json(line)
    except Refused as error:
        raise Refused(str(error).replace("at line 1 ", f"at line {number} ")) from None


def _batches(text: Text) -> list[Batch]:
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
    batches = [_batch(lines, units) for lines in runs.values()] or [
        Batch(Provenance(tool=TOOL), [])
    ]
    return [
        replace(each, origin=replace(each.origin, cut_short=output.cut_short)) for each in batches
    ]


def _batch(lines: Sequence[GoLine], units: set[tuple[str, str]]) -> Batch:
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
    for line, benchmark in zip(lines, _benchmarks(lines), strict=True):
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


def _benchmarks(lines: Sequence[GoLine]) -> Iterator[Hashable]:
    """For each line, what tells its benchmark from another of that name.

    -count repeats a benchmark at once. So a name that comes back after others is another function,
    from the package's external tests, unless every name comes back: then it is another round.
    """
    for _, section in itertools.groupby(lines, lambda line: (line.section, id(line.settings))):
        stretches = [list(own) for _, own in itertools.groupby(section, lambda line: line.name)]
        rounds = min(Counter(own[0].name for own in stretches).values()) > 1
        places: Counter[str] = Counter()
        for own in stretches:
            places[own[0].name] += 1
            for line in own:
                place = 1 if rounds or "goos" not in line.settings else places[line.name]
                yield line.settings.get("pkg") or line.package, place


def _threads(names: Sequence[str]) -> int | None:
    """GOMAXPROCS, if every line has the same. Several, as from -cpu, become a parameter."""
    # With GOMAXPROCS=1 there is no suffix, and a name such as `size-64` only seems to have one.
    plain = {procs_of(name)[1] for name in names if "/" not in name}
    suffixes = plain if plain == {None} else {procs_of(name)[1] for name in names}
    return (suffixes.pop() or 1) if len(suffixes) == 1 else None


def _suffixes(names: Sequence[str]) -> set[int | None]:
    """The numbers at the ends of names that are values of GOMAXPROCS, and not parts of the names.

    A function's own name has no dash. Where there are only sub-benchmarks, -cpu gives every one of
    them the same numbers, and one of those is small.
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
