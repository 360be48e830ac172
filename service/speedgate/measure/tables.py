"""The answers of `selftest` and `bisect` as documents."""

from dataclasses import replace

from speedgate.gate.tables import interval
from speedgate.measure.model import Bisection, Probe, SelfTest
from speedgate.model import abbreviated
from speedgate.render.figures import count, digits, percent
from speedgate.render.tables import Cell, Document, Remark, Tone, table_of

TRUSTED = 0.1
"""The bound on false alarms that 30 clean trials reach."""


def selftest_document(test: SelfTest) -> Document:
    worst = max(test.cases, key=lambda case: case.detectable / max(case.threshold, 0.01))
    if test.false_alarms:
        advice = "Do not require the check yet: give the blamed cases a rule, or use --preset full."
    elif worst.detectable > 2 * worst.threshold:
        advice = (
            f"{worst.title} is too noisy for its threshold: a larger --budget or --preset full "
            "will see more."
        )
    elif test.at_most > TRUSTED:
        advice = "Good so far. Before you require the check, confirm it with --trials 30."
    else:
        advice = "The check can be required on this runner."
    figures = ("threshold", "noise of a pair", "false alarms", "detectable")
    rows = [
        (
            case.title,
            percent(case.threshold),
            percent(case.noise),
            Cell(str(case.false_alarms), Tone.BAD if case.false_alarms else Tone.PLAIN),
            percent(case.detectable),
        )
        for case in test.cases
    ]
    return Document(
        title=f"{count(test.false_alarms, 'false alarm')} in "
        f"{count(test.trials, 'comparison')} of identical code",
        tone=Tone.BAD if test.false_alarms else Tone.GOOD,
        lead=(advice, f"A comparison takes {digits(test.seconds)} s."),
        tables=(table_of(("case", *figures), rows, numeric=figures),),
        notes=(
            f"These trials bound the false-alarm rate at {percent(test.at_most)} with 95% "
            "confidence; more --trials tighten that.",
            "Detectable: the slowdown caught 4 times in 5 when it is added to resampled pairs.",
        ),
    )


def bisection_document(search: Bisection) -> Document:
    probes = [*search.probes, *filter(None, [search.check])]
    titles = ("commit", "against", "change", "interval", "subject")
    table = table_of(titles, map(_probe_row, probes), numeric=("change", "interval"))
    remarks = (Remark(abbreviated(p.commit), p.message, Tone.MUTED) for p in probes if p.message)
    table = replace(table, remarks=tuple(remarks))
    title, advice = _conclusion(search)
    return Document(title, Tone.BAD if search.culprit else Tone.WARN, (advice,), (table,))


def _probe_row(probe: Probe) -> tuple[str | Cell, ...]:
    change = percent(probe.change, "+") or "skipped"
    return (
        abbreviated(probe.commit),
        abbreviated(probe.against),
        Cell(change, Tone.BAD if probe.slower else Tone.PLAIN),
        interval(probe.low, probe.high),
        probe.subject,
    )


def _conclusion(search: Bisection) -> tuple[str, str]:
    whole, check = percent(search.probes[0].change, "+"), search.check
    if search.probes[0].noisy:
        ends = interval(search.probes[0].low, search.probes[0].high)
        return (
            f"{search.case} is too noisy to tell whether it slowed down ({ends})",
            "Give it a larger --budget, or use --preset full or a quieter machine.",
        )
    if check is None:
        return (
            f"{search.case} shows no slowdown between these commits ({whole})",
            "If it is a small one, lower --threshold or use --preset full.",
        )
    if search.culprit:
        return (
            f"{abbreviated(search.culprit)} slowed {search.case} down: {check.subject}",
            f"It costs {percent(check.change, '+')}, of {whole} over the whole range.",
        )
    names = ", ".join(abbreviated(commit) for commit in search.suspects)
    if len(search.suspects) > 1:
        return (
            f"One of {len(search.suspects)} commits slowed {search.case} down: {names}",
            "All but the last cannot be measured, so they cannot be told apart.",
        )
    return (
        f"No single commit explains the {whole} of {search.case}",
        f"It passes halfway at {names}, which alone is not clearly slower than its parent.",
    )
