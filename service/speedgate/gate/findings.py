"""A search's findings as sentences and tables, for `bisect` and for an alert's investigation."""

from collections.abc import Sequence
from dataclasses import replace

from speedgate.gate.tables import interval
from speedgate.model import (
    Culprit,
    Effect,
    Findings,
    Line,
    Probe,
    ProbeKind,
    SuspectRange,
    abbreviated,
)
from speedgate.profiles.tables import is_remainder, with_breakdowns
from speedgate.render.figures import count, listed, percent
from speedgate.render.tables import Cell, Document, Remark, Table, Tone, merged_remarks, table_of
from speedgate.render.terms import SURE

QUESTIONS = {
    ProbeKind.WHOLE: "whole range",
    ProbeKind.HALF: "which half?",
    ProbeKind.CHECK: "suspect",
    ProbeKind.REST: "other commits",
}


def effect_text(effect: Effect) -> str:
    return f"{effect.case} {percent(effect.change, '+')} ({interval(effect.low, effect.high)})"


def moved_text(finding: Culprit | SuspectRange) -> str:
    others = len(finding.effects) - 1
    return effect_text(finding) + f", and {count(others, 'more case')}" * bool(others)


def range_text(suspects: SuspectRange) -> str:
    """Why no commit of the range is named."""
    number, names = len(suspects.commits), [abbreviated(each) for each in suspects.commits]
    if suspects.hidden:
        return f"One of {number} commits: {listed(names)}. All but the last cannot be measured"
    return (
        f"The {count(number, 'commit')} in {abbreviated(suspects.parent)}..{names[-1]}. "
        "None alone is clearly the cause"
    )


def grown(culprit: Culprit) -> list[Line]:
    """The functions or operators that make up most of a commit's added time, largest first."""
    lines = culprit.profile.views[0].lines if culprit.profile and culprit.profile.views else ()
    named = [each for each in lines if each.difference > 0 and not is_remainder(each)]
    return [each for each in named if each.difference > named[0].difference / 10]


def with_findings(document: Document, found: Findings) -> Document:
    """Add the culprits, their profiles and the steps of the search to a document."""
    ranges = (f"{range_text(each)}: {moved_text(each)}." for each in found.ranges)
    tables = (*document.tables, *[culprits_table(found.culprits)] * bool(found.culprits))
    document = replace(document, lead=(*document.lead, *ranges), tables=tables)
    document = with_breakdowns(document, [c.profile for c in found.culprits if c.profile])
    steps = [steps_table(found.probes)] * bool(found.probes)
    return replace(document, tables=(*document.tables, *steps))


def culprits_table(culprits: Sequence[Culprit]) -> Table:
    rows = [
        (
            abbreviated(culprit.commit),
            effect.case,
            percent(effect.change, "+"),
            interval(effect.low, effect.high),
            culprit.subject,
        )
        for culprit in culprits
        for effect in culprit.effects
    ]
    table = table_of(("commit", "case", "change", SURE, "subject"), rows, ("change", SURE))
    return replace(table, title="Each commit against its parent")


def steps_table(probes: Sequence[Probe]) -> Table:
    titles = ("step", "commit", "against", "case", "change", SURE, "pairs")
    table = table_of(titles, map(_step, probes), numeric=("change", SURE, "pairs"))
    remarks = (
        Remark(abbreviated(each.failed_at or each.commit), each.message, Tone.MUTED)
        for each in probes
        if each.message
    )
    return replace(table, title="The search", remarks=merged_remarks(dict.fromkeys(remarks)))


def _step(probe: Probe) -> tuple[str | Cell, ...]:
    tone = Tone.BAD if probe.slower else Tone.GOOD if probe.differs else Tone.PLAIN
    return (
        QUESTIONS[probe.kind],
        abbreviated(probe.commit),
        abbreviated(probe.against),
        probe.case,
        Cell(percent(probe.change, "+") or "skipped", tone),
        interval(probe.low, probe.high),
        str(len(probe.log_ratios) or ""),
    )
