"""The words for each cause of a verdict. Code branches on the cause, never on these."""

from speedgate.analysis.timing.estimates import bounded_exp
from speedgate.analysis.verdicts.evidence import Evidence
from speedgate.model import Cause

MESSAGES = {
    Cause.BASELINE_SLOWED: (
        "its baseline slowed down with it, so the machine or a shared helper changed"
    ),
    Cause.BASELINE_CHANGED: "no slower, but the baseline {baseline} changed",
    Cause.WORSE_THAN_LATEST: "worse than the base branch's latest run, but not the others",
    Cause.LATEST_AS_BAD: "the base branch's latest run is as bad",
    Cause.SEEN_BEFORE: "the base branch has been as bad before, and came back",
    Cause.MACHINE_SLOWED: "the machine itself was {slower} slower during this run",
    Cause.SOURCE_CHANGED: "the benchmark's source changed, so the sides are not comparable",
}


def message(cause: Cause, evidence: Evidence) -> str:
    loss = bounded_exp(evidence.machine) - 1
    slower = f"{loss:.0%}" if loss >= 0.01 else "slightly"
    return MESSAGES[cause].format(baseline=evidence.baseline, slower=slower)
