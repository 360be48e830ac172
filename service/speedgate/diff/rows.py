"""A comparison's rows: both sides' figures, with the gate's verdict."""

from collections.abc import Mapping

from speedgate.analysis.verdicts.messages import MESSAGES
from speedgate.analysis.verdicts.two_runs import change, reconciled
from speedgate.diff.matches import Match
from speedgate.diff.queries import SideResult
from speedgate.model import TIME, Baseline, Cause, Contrast, Reading, Row, Run, Verdict
from speedgate.render.figures import amount


def contrast(match: Match, runs: Mapping[int, Run], threshold: float) -> Contrast:
    judged = match.row
    known = match.new or match.old
    assert known is not None
    of = known.result
    was, now = match.rivals if match.rivals and of.metric == TIME else (None, None)
    base, head = _reading(match.old, was, runs), _reading(match.new, now, runs)
    if judged is not None:
        verdict, message = _verdict(judged, base.value if base else None, threshold)
        cause = judged.cause if verdict is judged.verdict else None
    else:
        edited = match.old and match.old.result.source != of.source
        cause = Cause.SOURCE_CHANGED if edited else None
        verdict, message = None, MESSAGES[cause] if cause else None
    return Contrast(
        **of.quantity_fields,
        direction=of.direction,
        exact=of.exact,
        verdict=verdict,
        suspect=judged is not None and judged.suspect and verdict is judged.verdict,
        checked=match.new.result.checked if match.new else None,
        warning=judged is not None and judged.warning,
        accepted=judged is not None and judged.accepted is not None,
        cause=cause,
        message=message,
        base=base,
        head=head,
        change=change(base.value, head.value) if base and head else None,
        detectable=judged.detectable if judged else None,
        baseline=now.name if now else None,
        increased_performance=now.speedup / was.speedup - 1 if was and now else None,
    )


def _verdict(row: Row, base: float | None, threshold: float) -> tuple[Verdict, str | None]:
    verdict = reconciled(row, base, threshold)
    if verdict is row.verdict:
        return verdict, f"accepted: {row.accepted.reason}" if row.accepted else row.message
    if verdict is Verdict.NOISY and row.base is not None:
        usual = amount(row.base, row.unit)
        return verdict, f"the base may be a fluke: the runs before it gave {usual}"
    return verdict, None


def _reading(
    of: SideResult | None, rival: Baseline | None, runs: Mapping[int, Run]
) -> Reading | None:
    if of is None:
        return None
    return Reading(
        run=of.run,
        series=of.series,
        value=of.result.value,
        rsd=of.result.rsd,
        speedup=rival.speedup if rival else None,
        profiled=runs[of.run].profile and of.result.metric == TIME,
    )
