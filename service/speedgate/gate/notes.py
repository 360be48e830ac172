"""The notes under a report that say how far its verdicts can be trusted."""

import math
import statistics
from collections.abc import Sequence

from speedgate.analysis.timing.estimates import bounded_exp
from speedgate.analysis.verdicts.evidence import Change, Evidence, Movement
from speedgate.analysis.verdicts.history import HistoryEvidence
from speedgate.analysis.verdicts.levels import ENOUGH_RUNS
from speedgate.analysis.verdicts.scales import VALUE_FLOOR
from speedgate.model import Cause, PastRuns, Policy, Row
from speedgate.render.figures import count, percent

SHIFT_VERDICTS = {
    Movement.WORSE: "That is not the machine's usual noise, so it counts against the change.",
    Movement.BETTER: "That is not the machine's usual noise, so it counts for the change.",
    Movement.SUSPECT: "That may be a slow machine, or a change that slows everything.",
    Movement.UNSURE: "That is put down to the machine, and each row is judged without it.",
}


def doubts(
    evidence: Sequence[Evidence], rows: Sequence[Row], history: HistoryEvidence, policy: Policy
) -> list[str]:
    notes = []
    if history.environment is not None:
        slower = percent(bounded_exp(history.environment) - 1)
        notes.append(f"The environment shifted: baselines too are {slower} slower.")
    elif history.shift and abs(history.shift.estimate.mean) >= math.log1p(policy.threshold / 2):
        notes.append(_on_shift(history.shift))
    return notes + _on_short_history(evidence, rows)


def on_past_runs(past: PastRuns | None, policy: Policy) -> list[str]:
    if past is None:
        return []
    stayed = f" ({past.lasting} of them for a slowdown that stayed)" if past.lasting else ""
    return [
        f"Of the last {past.runs} runs of {policy.base_branch} itself, this policy would have "
        f"blocked {past.blocked}{stayed}, and asked to measure {past.suspect} again."
    ]


def _on_shift(shift: Change) -> str:
    assert shift.movement is not None
    mean = shift.estimate.mean
    moved = f"{percent(bounded_exp(abs(mean)) - 1)} {'slower' if mean > 0 else 'faster'}"
    verdict = SHIFT_VERDICTS[shift.movement]
    if shift.cause is Cause.SAME_MACHINE:
        verdict = "The reruns were as slow, but they had the same machine, so they prove nothing."
    return f"All the benchmarks together were {moved}. {verdict}"


def _on_short_history(evidence: Sequence[Evidence], rows: Sequence[Row]) -> list[str]:
    short = {each.result.quantity_key for each in evidence if each.own and each.own.assumed}
    if not short:
        return []
    note = (
        f"Too little history to know the noise of {count(len(short), 'row')} (that takes "
        f"{ENOUGH_RUNS} runs), so we assume the noise within each run, plus "
        f"{VALUE_FLOOR:.0%} for a time."
    )
    if reach := [row.detectable for row in rows if row.detectable and row.quantity_key in short]:
        note += f" Expect to catch changes from about {percent(statistics.median(reach))}."
    return [f"{note} A noisier machine can raise a false alarm."]
