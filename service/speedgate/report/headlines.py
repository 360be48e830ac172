"""The two sentences that open the gate's report: what it found, and what to do next."""

from collections import Counter
from collections.abc import Sequence

from speedgate.model import Outcome, Policy, Row, Run, RunStatus, Verdict
from speedgate.report.figures import count, percent


def headline(outcome: Outcome, rows: Sequence[Row], run: Run, policy: Policy) -> tuple[str, str]:
    blocking = [row for row in rows if row.blocks]
    if outcome is Outcome.BROKEN:
        broken = sum(row.verdict is not Verdict.REGRESSED for row in blocking)
        return (
            f"{count(broken, 'case')} gave a wrong result or did not run",
            f"Fix {blocking[0].case_id} first: a case that is not right has no speed to judge.",
        )
    if outcome is Outcome.REGRESSION:
        worst = blocking[0]
        by = f" by {percent(worst.change)}" if worst.change and not worst.message else ""
        others = f", and {count(len(blocking) - 1, 'other case')} too" if blocking[1:] else ""
        return (
            f"{worst.case_id} regressed{by}{others}",
            "Reproduce it with the command below and fix it. If the cost is intended, give the "
            "case a rule in the policy.",
        )
    if run.status is not RunStatus.FINISHED:
        reason = f" ({run.message})" if run.message else ""
        return (
            f"the run is incomplete: {run.status}{reason}",
            "Mend the cause, and measure it again.",
        )
    compared = sum(row.change is not None for row in rows)
    if not compared:
        return _nothing_judged(rows, run, policy)
    return _nothing_blocks(outcome, rows, compared)


def _nothing_judged(rows: Sequence[Row], run: Run, policy: Policy) -> tuple[str, str]:
    if not any(row.head for row in rows):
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
    kinds = Counter("with a warning" if row.warning else row.verdict.value for row in rows)
    del kinds[Verdict.UNCHANGED]
    detail = f" ({', '.join(f'{n} {kind}' for kind, n in kinds.items())})" if kinds else ""
    summary = f"no regression blocks in {count(compared, 'compared case')}{detail}"
    if outcome is Outcome.INCONCLUSIVE:
        return summary, "The policy is strict: settle the noisy, missing and warning rows below."
    if kinds.keys() - {Verdict.IMPROVED, Verdict.NEW}:
        return summary, "Nothing blocks, but look at the rows below."
    return summary, "Nothing to do."
