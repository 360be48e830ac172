"""Compare two runs, commits or branches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.geomeans import geomeans
from speedgate.db import Connection, Database
from speedgate.diff.matches import as_the_gate, of_chosen_runs
from speedgate.diff.rows import contrast
from speedgate.diff.schemas import ComparisonFilter, ComparisonQuery
from speedgate.diff.sides import SideRuns, Sides, resolve
from speedgate.gate.headline import exceptions
from speedgate.gate.queries.reports import last_policy
from speedgate.gate.tables import verdict_word
from speedgate.model import (
    Cause,
    Comparison,
    Contrast,
    Mismatch,
    Outcome,
    Policy,
    Run,
    RunStatus,
    Side,
    Unsettled,
    Verdict,
    same_commit,
)
from speedgate.operation import operation
from speedgate.render.figures import count
from speedgate.runs.queries.runs import by_id
from speedgate.runs.schemas import natural, search

PLACES = {verdict: place for place, verdict in enumerate(Verdict)}


@operation("GET", "/compare")
def diff(database: Database, query: ComparisonQuery) -> Comparison:
    return narrowed(compare(database, query), query)


def compare(database: Database, query: ComparisonQuery) -> Comparison:
    """Every row, worst first, without the query's filters."""
    with database.read() as connection:
        sides = resolve(connection, query.base, query.head, query.testbed)
        policy = _policy(connection, sides, query.threshold)
        if sides.paired or sides.against_history:
            matches = as_the_gate(connection, sides.head.runs, policy)
        else:
            matches = of_chosen_runs(connection, sides, policy)
        used = {each.old.run for each in matches.found if each.old}
        if sides.against_history and used:
            sides = replace(sides, base=replace(sides.base, runs=tuple(by_id(connection, used))))
    runs = {each.id: each for each in (*sides.base.runs, *sides.head.runs)}
    rows = sorted(
        (contrast(each, runs, policy.threshold) for each in matches.found), key=_worst_first
    )
    judged = [each.row for each in matches.found if each.row]
    complete = all(each.status is RunStatus.FINISHED for each in sides.head.runs)
    outcome = judging.outcome(judged, strict=policy.strict, complete=complete)
    chosen = not (sides.paired or sides.against_history)
    unsettled = judging.unsettled(rows)
    if outcome is Outcome.PASS and chosen and unsettled is Unsettled.EVERYTHING:
        outcome = Outcome.INCONCLUSIVE
    base = _side(sides.base, used)
    head = _side(sides.head, {row.head.run for row in rows if row.head})
    if sides.paired:
        run = sides.head.runs[0]
        base = replace(
            base, runs=head.runs, branch=None, commit=run.base, dirty=False, date=run.base_date
        )
    return Comparison(
        outcome=outcome,
        summary=_summary(rows, outcome, sides) + exceptions(judged, policy),
        unsettled=unsettled,
        base=base,
        head=head,
        paired=sides.paired,
        against_history=sides.against_history,
        testbeds=sides.testbeds,
        threshold=policy.threshold,
        total=len(rows),
        rows=tuple(rows),
        geomeans=geomeans(row for row in rows if row.cause is not Cause.SOURCE_CHANGED),
        environment=_mismatches(sides, base, head),
        notes=tuple(dict.fromkeys((*_cautions(sides), *matches.notes, *_method(sides, rows)))),
    )


def _policy(connection: Connection, sides: Sides, threshold: float | None) -> Policy:
    """The gate's question is asked under the policy that the gate last used for head."""
    gated = sides.paired or sides.against_history
    policy = last_policy(connection, sides.head.runs[0].id) if gated else Policy()
    branch = policy.base_branch if sides.paired else sides.base.runs[0].branch
    return replace(
        policy, base_branch=branch, threshold=policy.threshold if threshold is None else threshold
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


def _worst_first(row: Contrast) -> tuple[float, bool, bool, float]:
    # A row without a verdict deserves more attention than an unchanged one.
    place = PLACES[row.verdict or Verdict.NEW]
    return (
        place,
        not row.suspect,
        not row.warning,
        -abs(row.increased_performance or row.change or 0),
    )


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
    if not sides.testbeds:
        return f"the machines differ ({tally})"
    nothing = judging.unsettled(rows) is Unsettled.EVERYTHING
    return f"no case could be judged ({tally})" if nothing else tally


def _kind(row: Contrast) -> str:
    if row.accepted:
        return "accepted"
    if row.suspect:
        return "suspect"
    return verdict_word(row.verdict) + " with a warning" * row.warning


def _method(sides: Sides, rows: Sequence[Contrast]) -> list[str]:
    branch = sides.base.runs[0].branch
    if sides.against_history:
        return [f"These are the gate's verdicts. Each base figure is the recent level on {branch}."]
    if not sides.paired:
        return [
            f"This compares two chosen runs, and is not the gate's verdict. The runs of {branch} "
            "before the base only tell how noisy each row is."
        ]
    once = "This run timed its baselines once, so both speedups are over those times."
    return [once] * any(row.baseline for row in rows)


def _cautions(sides: Sides) -> list[str]:
    base, head = sides.base, sides.head
    notes = [*base.notes, *head.notes]
    if not sides.testbeds and base.runs[0].testbed and head.runs[0].testbed:
        notes.append(
            "The sides were measured on different machines, so a difference may be the machine's: "
            "it is shown, but not judged. Measure both on one machine for a verdict."
        )
    if others := [each for each in sides.testbeds if each != head.runs[0].testbed]:
        notes.append(f"Both sides have other machines to choose, too: {'; '.join(others)}.")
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
