"""One report for the several runs that one CI step brought."""

from collections.abc import Sequence
from dataclasses import replace

from speedgate.model import Outcome, Report, Verdict


def combined(reports: Sequence[Report]) -> Report:
    """The worst one's answer, with the rows of all."""
    if len(reports) == 1:
        return reports[0]
    # As within one run, what cannot be judged holds back a pass only under a strict policy.
    mild = [Outcome.INCONCLUSIVE, Outcome.PASS]
    rank = [Outcome.BROKEN, Outcome.REGRESSION, *(mild if reports[0].policy.strict else mild[::-1])]
    worst = min(reports, key=lambda report: rank.index(report.outcome))
    rows = [row for report in reports for row in report.rows]
    rows.sort(key=lambda row: list(Verdict).index(row.verdict))
    notes = [f"Run {report.run}: {report.outcome}, {report.summary}." for report in reports]
    notes += dict.fromkeys(note for report in reports for note in report.notes)
    return replace(
        worst,
        summary=f"{worst.summary} (run {worst.run}, the worst of {len(reports)})",
        change=None,
        rows=tuple(rows),
        notes=tuple(notes),
        id=None,
    )
