"""The two sentences that open the gate's report: what it found, and what to do next."""

from collections import Counter
from collections.abc import Sequence

from speedgate.analysis.verdicts.judging import doubtful, unsettled
from speedgate.gate.commands import run_command
from speedgate.gate.tables import verdict_word
from speedgate.model import (
    TIME,
    Cause,
    Outcome,
    Policy,
    Row,
    Run,
    RunShift,
    RunStatus,
    Verdict,
    threshold_text,
)
from speedgate.render.figures import amount, count, percent

NAMED = 3
IF_INTENDED = " If the cost is intended: "


def headline(
    outcome: Outcome,
    rows: Sequence[Row],
    shift: RunShift | None,
    run: Run,
    policy: Policy,
    project: str,
    *,
    was_rerun: bool,
) -> tuple[str, str]:
    blocking = [row for row in rows if row.blocks]
    if outcome is Outcome.BROKEN:
        return _broken([row for row in blocking if row.verdict is not Verdict.REGRESSED])
    if outcome is Outcome.REGRESSION:
        worst = blocking[0]
        more = _cases(blocking) - 1
        others = f", and {count(more, 'other case')} too" if more else ""
        again = "Reproduce it with the command below" if worst.reproduce else "Measure it again"
        found = f"{worst.title} regressed{_extent(worst)}{others}"
        if shift and shift.verdict is Verdict.REGRESSED:
            cases = count(_cases(blocking), "case")
            found = f"all the benchmarks together got {percent(shift.change)} slower ({cases})"
        accept = f'{run_command("accept", run.id, project)} --reason "WHY"'
        return found + _other_outputs(rows, ", and "), f"{again} and fix it.{IF_INTENDED}{accept}"
    if run.status is not RunStatus.FINISHED:
        reason = f" ({run.message})" if run.message else ""
        return (
            f"the run is incomplete: {run.status}{reason}",
            "Fix the cause, and measure it again.",
        )
    compared = sum(row.compared for row in rows)
    if not (compared or any(row.accepted for row in rows)):
        return _nothing_judged(rows, run, policy)
    if suspects := [row for row in rows if row.suspect]:
        found = _suspects(suspects, shift, _thresholds(rows, policy))
        return found, _how_to_settle(shift, run, project, was_rerun)
    return _nothing_blocks(outcome, rows, policy)


def _cases(rows: Sequence[Row]) -> int:
    """A case has a row for each of its metrics."""
    return len({row.key for row in rows})


def _broken(rows: Sequence[Row]) -> tuple[str, str]:
    old = _cases([row for row in rows if row.cause is Cause.BROKEN_BEFORE])
    first = min(rows, key=lambda row: row.cause is Cause.BROKEN_BEFORE)
    already = ""
    if old:
        which = "" if old == _cases(rows) else f"{old} of them "
        already = f" ({which}broken on the base too)"
    return (
        f"{count(_cases(rows), 'case')} gave a wrong result or did not run{already}",
        f"Fix {first.title} first: a case that is not right has no speed to judge.",
    )


def _suspects(rows: Sequence[Row], shift: RunShift | None, bar: str) -> str:
    if shift and shift.suspect:
        return (
            f"all the benchmarks together look {percent(shift.change)} slower{bar}, "
            f"which may be the machine: {_named(rows)}"
        )
    return f"{count(len(rows), 'benchmark')} may have got slower{bar}: {_named(rows)}"


def _how_to_settle(shift: RunShift | None, run: Run, project: str, was_rerun: bool) -> str:
    if shift and shift.cause is Cause.SAME_MACHINE:
        return "To settle it, rerun the job, so that another machine measures this commit."
    if was_rerun:
        return (
            "The runs of this commit have not settled it. Rerun the job, or measure both revisions "
            "side by side with `speedgate compare`."
        )
    how = (
        "add --rerun 'COMMAND' to `speedgate gate`"
        if run.tool
        else f"`{run_command('gate', run.id, project)} --confirm`"
    )
    return f"One run cannot tell this from noise. Measure the commit again to settle it: {how}."


def _named(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - NAMED:,} more" if len(rows) > NAMED else ""
    return ", ".join(row.title for row in rows[:NAMED]) + more


def exceptions(rows: Sequence[Row], policy: Policy) -> str:
    """What a summary of the verdicts must add, so that it does not mislead."""
    joint = ", and " if any(row.blocks for row in rows) else ", but "
    return _thresholds(rows, policy) + _other_outputs(rows, joint)


def _other_outputs(rows: Sequence[Row], prefix: str) -> str:
    differing = [row for row in rows if row.cause is Cause.OUTPUT_DIFFERS]
    return f"{prefix}the output differs from the base's in {_named(differing)}" if differing else ""


def _thresholds(rows: Sequence[Row], policy: Policy) -> str:
    """The thresholds that were applied, unless that is just the default one."""
    used = sorted({policy.threshold_for(row) for row in rows if row.compared})
    if used in ([], [Policy.threshold]):
        return ""
    low, high = threshold_text(used[0]), threshold_text(used[-1])
    return f" at a threshold of {low}" if low == high else f" at thresholds from {low} to {high}"


def _extent(row: Row) -> str:
    if row.cause is Cause.SPEEDUP_FLOOR or row.base is None or row.head is None:
        return ""
    if row.change is None or row.low is None:
        return f" from {amount(row.base, row.unit)} to {amount(row.head, row.unit)}"
    return f" by {percent(abs(row.change))}"


def _nothing_judged(rows: Sequence[Row], run: Run, policy: Policy) -> tuple[str, str]:
    if not any(row.head is not None for row in rows):
        return "no case was measured", "Check the suite, the filter and the policy's rules."
    if run.paired:
        return (
            "the base could run no case",
            "The rows say why. If the suite needs code that the base lacks, import that inside the "
            "benchmarks that use it.",
        )
    return (
        "there is nothing to compare with",
        f"Run the same suites on the branch {policy.base_branch} on this machine, then judge this "
        "run again. If your base branch has another name, judge it against that one "
        "(--base-branch).",
    )


def _kind(row: Row) -> str:
    if row.accepted:
        return "accepted"
    if row.warning:
        return "with a warning"
    return "cleared by a rerun" if row.cause is Cause.CLEARED else verdict_word(row.verdict)


def _none_slower(rows: Sequence[Row], policy: Policy) -> str:
    compared = [row for row in rows if row.compared or row.accepted]
    number = _cases(compared)
    if any(row.verdict is Verdict.REGRESSED for row in rows):
        among = count(number, "benchmark")
        return f"every slowdown in the {among} is allowed{_thresholds(rows, policy)}"
    bars = sorted({policy.threshold_for(row) for row in compared})
    bar = " to ".join(dict.fromkeys(map(threshold_text, (bars[0], bars[-1]))))
    worse = "slower" if all(row.metric == TIME for row in compared) else "worse"
    got = "is proven" if any(row.verdict is Verdict.NOISY for row in compared) else "got"
    none = "no benchmark" if number == 1 else f"none of the {number:,} benchmarks"
    return f"{none} {got} {worse} by {bar} or more"


def _nothing_blocks(outcome: Outcome, rows: Sequence[Row], policy: Policy) -> tuple[str, str]:
    kinds = Counter(map(_kind, rows))
    del kinds[Verdict.UNCHANGED]
    detail = f" ({', '.join(f'{n} {kind}' for kind, n in kinds.items())})" if kinds else ""
    summary = _none_slower(rows, policy) + detail + _other_outputs(rows, ", but ")
    if any(row.cause is Cause.OUTPUT_DIFFERS for row in rows):
        return (
            summary,
            "Check that the new output is right. To block on this, set same_output = true.",
        )
    if outcome is Outcome.INCONCLUSIVE:
        return (
            summary,
            "The policy is strict: a row that is too noisy, missing or doubtful stops a pass.",
        )
    if any(map(doubtful, rows)):
        return summary, "Nothing fails the check, but look at the rows below."
    if unsettled(rows):
        return (
            summary,
            "Every case was too noisy to judge: measure again, or on a quieter machine.",
        )
    return summary, "Nothing to do."
