"""Compare two runs, commits or branches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.verdicts.geomeans import geomeans
from speedgate.db import Database
from speedgate.diff.rows import contrast
from speedgate.diff.schemas import ComparisonFilter, ComparisonQuery
from speedgate.diff.sides import SideRuns, Sides, resolve
from speedgate.model import (
    Cause,
    Comparison,
    Contrast,
    Mismatch,
    Outcome,
    Run,
    RunStatus,
    Side,
    Verdict,
    same_commit,
)
from speedgate.operation import operation
from speedgate.render.figures import count
from speedgate.runs.schemas import natural, search

PLACES = {verdict: place for place, verdict in enumerate(Verdict)}


@operation("GET", "/compare")
def diff(database: Database, query: ComparisonQuery) -> Comparison:
    return narrowed(compare(database, query), query)


def compare(database: Database, query: ComparisonQuery) -> Comparison:
    """Every row, worst first, without the query's filters."""
    with database.read() as connection:
        sides = resolve(connection, query.base, query.head, query.testbed)
        found = contrast(connection, sides, query.threshold)
    rows = sorted(found.rows, key=_worst_first)
    base = _side(sides.base, {row.base.run for row in rows if row.base})
    head = _side(sides.head, {row.head.run for row in rows if row.head})
    if sides.paired:
        run = sides.head.runs[0]
        base = replace(
            base, runs=head.runs, branch=None, commit=run.base, dirty=False, date=run.base_date
        )
    return Comparison(
        outcome=found.outcome,
        summary=_summary(rows, found.outcome, sides),
        base=base,
        head=head,
        paired=sides.paired,
        testbeds=sides.testbeds,
        threshold=query.threshold,
        total=len(rows),
        rows=tuple(rows),
        geomeans=geomeans(row for row in rows if row.cause is not Cause.SOURCE_CHANGED),
        environment=_mismatches(sides, base, head),
        notes=tuple(dict.fromkeys((*_cautions(sides), *found.notes))),
    )


def narrowed(comparison: Comparison, to: ComparisonFilter) -> Comparison:
    matches = search(to.q)
    rows = [
        row
        for row in comparison.rows
        if to.suite in (None, row.suite)
        and to.metric in (None, row.metric)
        and (to.verdict is None or to.verdict is row.verdict)
        and (not to.q or matches(row.title))
    ]
    if to.sort:
        name, sign = to.sort.removeprefix("-"), -1 if to.sort.startswith("-") else 1
        if name == "case":
            rows.sort(key=natural, reverse=sign < 0)
        else:
            rows.sort(
                key=lambda row: (getattr(row, name) is None, sign * (getattr(row, name) or 0))
            )
    return replace(comparison, rows=tuple(rows))


def _worst_first(row: Contrast) -> tuple[float, bool, float]:
    # A row without a verdict deserves more attention than an unchanged one.
    place = PLACES[row.verdict or Verdict.NEW]
    return place, not row.warning, -abs(row.increased_performance or row.change or 0)


def _side(selection: SideRuns, used: set[int]) -> Side:
    runs = [each for each in selection.runs if each.id in used] or selection.runs[:1]
    one_commit = all(same_commit(each.commit, runs[0].commit) for each in runs)
    return Side(
        name=selection.name,
        kind=selection.kind,
        runs=tuple(each.id for each in reversed(runs)),
        branch=runs[0].branch,
        commit=runs[0].commit if one_commit else None,
        dirty=any(each.dirty for each in runs),
        date=runs[0].date,
        testbed=runs[0].testbed,
    )


def _summary(rows: Sequence[Contrast], outcome: Outcome, sides: Sides) -> str:
    if not rows:
        return "neither side has a result"
    kinds = Counter(_kind(row) for row in rows)
    tally = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
    if outcome is not Outcome.INCONCLUSIVE:
        return tally
    if any(each.status is not RunStatus.FINISHED for each in sides.head.runs):
        return f"head is incomplete ({tally})"
    if not any(row.base and row.head for row in rows):
        return f"the sides share no case ({tally})"
    return tally if sides.testbeds else f"the testbeds differ ({tally})"


def _kind(row: Contrast) -> str:
    if row.verdict is None:
        return "not judged"
    if row.accepted:
        return "accepted"
    return f"{row.verdict} with a warning" if row.warning else row.verdict


def _cautions(sides: Sides) -> list[str]:
    base, head = sides.base, sides.head
    notes = [*base.notes, *head.notes]
    if not sides.testbeds and base.runs[0].testbed and head.runs[0].testbed:
        notes.append(
            "The sides were measured on different testbeds, so a difference may be the machine's: "
            "it is shown, but not judged. Measure both on one testbed for a verdict."
        )
    if others := [each for each in sides.testbeds if each != head.runs[0].testbed]:
        notes.append(f"Both sides have other testbeds to choose, too: {'; '.join(others)}.")
    if base.runs == head.runs and not sides.paired:
        notes.append(f"Both sides are the same {'runs' if head.runs[1:] else 'run'}.")
    notes += [
        f"Run {run.id} is incomplete ({run.status}), with {count(run.done, 'result')}."
        for run in (*base.runs, *head.runs)
        if run.status is not RunStatus.FINISHED
    ]
    return notes


def _mismatches(sides: Sides, base: Side, head: Side) -> tuple[Mismatch, ...]:
    if base.testbed is None or head.testbed is None:  # It has not started.
        return ()
    old = _facts([each for each in sides.base.runs if each.id in base.runs], of_base=sides.paired)
    new = _facts([each for each in sides.head.runs if each.id in head.runs], of_base=False)
    return tuple(
        Mismatch(name=name, base=old.get(name), head=new.get(name))
        for name in new | old
        if old.get(name) != new.get(name)
    )


def _facts(runs: Sequence[Run], *, of_base: bool) -> dict[str, str]:
    """The environment of a side's runs. Where they disagree, all their values are listed."""
    values: dict[str, set[str]] = {}
    for run in runs:
        how = {"testbed": run.testbed, "tool": run.tool, "preset": None if run.tool else run.preset}
        environment = run.environment | run.base_environment if of_base else run.environment
        for name, value in (*how.items(), *environment.items()):
            if value is not None:
                values.setdefault(name, set()).add(value)
    return {name: ", ".join(sorted(each)) for name, each in values.items()}
