"""Compare a run's profiles with those of its baselines, its base or another run."""

from collections.abc import Collection, Iterator, Sequence

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.estimates import bounded_exp, estimate
from speedgate.analysis.timing.profiles import frame_changes, scaled, views
from speedgate.db import Connection, Database
from speedgate.model import (
    BASE,
    TIME,
    Breakdown,
    Case,
    Contender,
    Explanation,
    NotFound,
    Profile,
    Refused,
    Result,
    Row,
    Run,
    Status,
    Verdict,
)
from speedgate.operation import operation
from speedgate.profiles.tables import BRIEF_LINES, shortened
from speedgate.render.figures import count
from speedgate.runs.queries import profiles, results
from speedgate.runs.service import find

MAX_CASES = 10
REPORTED_ROWS = 5


def profiled_cases(database: Database, run_id: int) -> list[str]:
    """The ids of the cases that have profiles. It reads none of them."""
    with database.read() as connection:
        find(connection, run_id)
        return [case.case_id for case in profiles.cases(connection, run_id).values()]


@operation("GET", "/runs/{id}/why")
def explain(
    database: Database,
    run_id: int,
    *,
    case: str | None = None,
    baseline: str | None = None,
    against: int | None = None,
    among: Collection[str] | None = None,
    limit: int = MAX_CASES,
) -> Explanation:
    """Break down the case whose id is `case`, or else those whose ids contain it.

    If `among` is given, only cases with those keys are included.
    """
    if baseline is not None and against is not None:
        raise Refused("compare with a baseline or with another run, not with both", "baseline")
    with database.read() as connection:
        run = find(connection, run_id)
        other = None if against is None else find(connection, against)
        listed = profiles.cases(connection, run.id)
        ids = [i for i in _selected(listed, case) if among is None or listed[i].key in among]
        chosen = list(results.by_id(connection, ids[:limit], samples=True).values())
        if other is not None:
            found = _between_runs(connection, other, run, chosen)
        else:
            _check_baseline(chosen, baseline)
            found = [_within_run(r, name) for r in chosen for name in _befores(r, baseline)]
        notes = [] if ids else _why_none(connection, run, case)
    if len(ids) > limit:
        notes.append(
            f"These are the first {limit} of {count(len(ids), 'profiled case')}. "
            "Name another to see it."
        )
    return Explanation(
        run=run.id,
        against=against,
        cases=tuple(each.case_id for each in listed.values()),
        breakdowns=tuple(found),
        notes=tuple(notes),
    )


def of_regressions(connection: Connection, run: Run, rows: Sequence[Row]) -> tuple[Breakdown, ...]:
    """Base against head in brief, for the first rows of a paired run whose time regressed."""
    if not (run.paired and run.profile):
        return ()
    ids = {case.key: owner for owner, case in profiles.cases(connection, run.id).items()}
    slower = [row for row in rows if row.verdict is Verdict.REGRESSED and row.metric == TIME]
    wanted = [ids[row.key] for row in slower if row.key in ids][:REPORTED_ROWS]
    found = results.by_id(connection, wanted, samples=True)
    return tuple(against_base(found[owner]) for owner in wanted)


def against_base(result: Result) -> Breakdown:
    """The profiles of a paired result, in brief."""
    return shortened(_within_run(result, None), BRIEF_LINES, kinds=1)


def _selected(cases: dict[int, Case], text: str | None) -> list[int]:
    exact = [owner for owner, case in cases.items() if case.case_id == text]
    return exact or [owner for owner, case in cases.items() if case.matches(text)]


def _why_none(connection: Connection, run: Run, text: str | None) -> list[str]:
    if not run.profile:
        return [f"Run {run.id} recorded no profiles: measure it again, and ask for a profile."]
    meant = [each for each in results.of_run(connection, run.id) if each.matches(text)]
    if text and not meant and run.status.over:
        raise NotFound(f"run {run.id} has no case whose id contains {text!r}", "case")
    reasons = [
        f"{each.case_id} has no profile: its status is {each.status}."
        for each in meant
        if each.status is not Status.OK
    ]
    return reasons[:MAX_CASES] or [f"Run {run.id} has no profiles{' yet' * (not run.status.over)}."]


def _contenders(result: Result) -> dict[str, Contender]:
    """The variants that the candidate can be compared with, the default first."""
    found = {}
    if result.base and result.base.log_ratios and result.value is not None:
        seconds = result.value / bounded_exp(estimate(result.base.log_ratios).mean)
        found[BASE] = Contender(name="base", seconds=seconds)
    found |= {each.name: Contender(name=each.name, seconds=each.value) for each in result.baselines}
    return {variant: each for variant, each in found.items() if variant in result.profiles}


def _befores(result: Result, baseline: str | None) -> Sequence[str | None]:
    """The variants to compare with. By default all baselines, since any may be the one replaced."""
    known = list(_contenders(result))
    return known if baseline is None and known and BASE not in known else [baseline]


def _check_baseline(chosen: Sequence[Result], baseline: str | None) -> None:
    known = dict.fromkeys(variant for each in chosen for variant in _contenders(each))
    if chosen and baseline is not None and baseline not in known:
        choice = f"choose from {', '.join(known)}" if known else "compare with another run instead"
        raise Refused(f"there is no baseline {baseline!r} here: {choice}", "baseline")


def _within_run(result: Result, baseline: str | None) -> Breakdown:
    contenders = _contenders(result)
    variant = baseline if baseline in contenders else next(iter(contenders), None)
    notes = []
    if result.base and BASE not in contenders:
        notes.append(f"The base has no profile: its status is {result.base.status}.")
    if variant == BASE and result.base and result.base.output_differs:
        notes.append("Head returns another value than the base does: check that it is still right.")
    if variant is None:
        return _breakdown(None, (), CANDIDATE, result, notes)
    after = "head" if variant == BASE else CANDIDATE
    return _breakdown(contenders[variant], result.profiles[variant], after, result, notes)


def _between_runs(
    connection: Connection, other: Run, run: Run, chosen: Sequence[Result]
) -> list[Breakdown]:
    keys = {each.key for each in chosen}
    ids = [
        owner for owner, case in profiles.cases(connection, other.id).items() if case.key in keys
    ]
    theirs = {each.key: each for each in results.by_id(connection, ids, samples=True).values()}
    found = []
    for result in chosen:
        old, after = theirs.get(result.key), f"run {run.id}"
        if old is None or old.value is None:
            note = f"Run {other.id} has no profile of this case, or no right result."
            found.append(_breakdown(None, (), after, result, [note]))
            continue
        notes = []
        if other.testbed != run.testbed:
            notes.append(f"The machines differ: {other.testbed} → {run.testbed}.")
        if old.source != result.source:
            notes.append("The benchmark's source changed, so the two may do different work.")
        before = Contender(name=f"run {other.id}", seconds=old.value)
        found.append(_breakdown(before, old.profiles.get(CANDIDATE, ()), after, result, notes))
    return found


def _breakdown(
    before: Contender | None,
    theirs: Sequence[Profile],
    after: str,
    result: Result,
    notes: Sequence[str],
) -> Breakdown:
    assert result.value is not None
    ours = scaled(result.profiles.get(CANDIDATE, ()), result.value)
    theirs = scaled(theirs, before.seconds) if before else ()
    return Breakdown(
        **result.case_fields,
        before=before,
        after=Contender(name=after, seconds=result.value),
        views=views(theirs, ours),
        frames=frame_changes(theirs, ours),
        baselines=tuple(_contenders(result)),
        notes=(*notes, *_failures(before.name if before else "", theirs), *_failures(after, ours)),
    )


def _failures(side: str, recorded: Sequence[Profile]) -> Iterator[str]:
    for each in recorded:
        if each.message:
            yield f"The {each.profiler} profile of {side} is lacking: {each.message}"
