"""The words for each cause of a verdict. Code branches on the cause, never on these."""

from speedgate.analysis.timing.estimates import bounded_exp
from speedgate.analysis.verdicts.evidence import SENSITIVITY, Evidence
from speedgate.model import OTHER_OUTPUT, Cause
from speedgate.model.results import waiting_text

MESSAGES = {
    Cause.BASELINE_SLOWED: (
        "its baseline slowed down with it, so the machine or a shared helper changed"
    ),
    Cause.BASELINE_CHANGED: "no slower, but the baseline {baseline} changed",
    Cause.WORSE_THAN_LATEST: "worse than the base branch's latest run, but not the others",
    Cause.LATEST_AS_BAD: "the base branch's latest run is as bad",
    Cause.SEEN_BEFORE: "the base branch has had this very value before, and came back",
    Cause.MACHINE_SLOWED: "the machine itself was {slower} slower during this run",
    Cause.SOURCE_CHANGED: "the benchmark's source changed, so the sides are not comparable",
    Cause.OUTPUT_DIFFERS: OTHER_OUTPUT,
    Cause.CLEARED: "it stood out in this run, but not in another run of the same commit",
    Cause.MAYBE_FASTER: "it may have improved, but the noise is too large to be sure",
}
"""The other causes need no words on each row."""


def message(cause: Cause, evidence: Evidence) -> str | None:
    if cause is Cause.WAITED_FOR_CPU:
        advice = "measure it on a quieter machine, or with one thread"
        return f"{waiting_text(evidence.result.waiting or 0)}: {advice}"
    loss = bounded_exp(evidence.own.machine / SENSITIVITY if evidence.own else 0) - 1
    slower = f"{loss:.0%}" if loss >= 0.01 else "slightly"
    return MESSAGES.get(cause, "").format(baseline=evidence.baseline, slower=slower) or None
