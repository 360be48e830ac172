"""The two sentences that open the gate's report: what it found, and what to do next."""

from collections import Counter
from collections.abc import Sequence

from speedgate.gate.commands import accept_command
from speedgate.model import Cause, Outcome, Policy, Row, Run, RunStatus, Verdict
from speedgate.render.figures import amount, count, percent


def headline(
    outcome: Outcome, rows: Sequence[Row], run: Run, policy: Policy, project: str
) -> tuple[str, str]:
    blocking = [row for row in rows if row.blocks]
    if outcome is Outcome.BROKEN:
        broken = sum(row.verdict is not Verdict.REGRESSED for row in blocking)
        return (
            f"{count(broken, 'case')} gave a wrong result or did not run",
            f"Fix {blocking[0].title} first: a case that is not right has no speed to judge.",
        )
    if outcome is Outcome.REGRESSION:
        worst = blocking[0]
        others = f", and {count(len(blocking) - 1, 'other case')} too" if blocking[1:] else ""
        again = "Reproduce it with the command below" if worst.reproduce else "Measure it again"
        return (
            f"{worst.title} regressed{_extent(worst)}{others}",
            f"{again} and fix it. If the cost is intended: {accept_command(run.id, project)}",
        )
    if run.status is not RunStatus.FINISHED:
        reason = f" ({run.message})" if run.message else ""
        return (
            f"the run is incomplete: {run.status}{reason}",
            "Mend the cause, and measure it again.",
        )
    compared = sum(row.compared for row in rows)
    if not (compared or any(row.accepted for row in rows)):
        return _nothing_judged(rows, run, policy)
    return _nothing_blocks(outcome, rows, compared)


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
        f"Run the same suites on the branch {policy.base_branch} on this testbed, then gate again. "
        "If your base branch has another name, set --base-branch.",
    )


def _nothing_blocks(outcome: Outcome, rows: Sequence[Row], compared: int) -> tuple[str, str]:
    kinds = Counter(
        "accepted" if row.accepted else "with a warning" if row.warning else row.verdict.value
        for row in rows
    )
    del kinds[Verdict.UNCHANGED]
    detail = f" ({', '.join(f'{n} {kind}' for kind, n in kinds.items())})" if kinds else ""
    summary = f"no regression blocks in {count(compared, 'compared case')}{detail}"
    if outcome is Outcome.INCONCLUSIVE:
        return summary, "The policy is strict: settle the noisy, missing and warning rows below."
    if kinds.keys() - {Verdict.IMPROVED, Verdict.NEW, "accepted"}:
        return summary, "Nothing blocks, but look at the rows below."
    return summary, "Nothing to do."
