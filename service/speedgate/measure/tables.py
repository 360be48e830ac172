"""The answers of `selftest` and `bisect` as documents."""

from speedgate.gate.findings import with_findings
from speedgate.gate.tables import interval
from speedgate.measure.model import Bisection, SelfTest
from speedgate.model import abbreviated
from speedgate.render.figures import count, digits, percent
from speedgate.render.tables import Cell, Document, Tone, table_of

TRUSTED = 0.1
"""The bound on false alarms that 30 clean trials reach."""
SLOWING = ("slowed", "down", "slowdown")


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
    title, advice = _conclusion(search)
    tone = (Tone.GOOD if search.improvement else Tone.BAD) if search.culprit else Tone.WARN
    return with_findings(Document(title, tone, advice, ()), search)


def _conclusion(search: Bisection) -> tuple[str, tuple[str, ...]]:
    verb, way, noun = ("sped", "up", "speedup") if search.improvement else SLOWING
    if culprits := search.culprits:
        cases = list(dict.fromkeys(effect.case for each in culprits for effect in each.effects))
        did = f"{verb} {cases[0] if len(cases) == 1 else count(len(cases), 'case')} {way}"
        if len(culprits) == 1:
            return f"{abbreviated(culprits[0].commit)} {did}: {culprits[0].subject}", ()
        return f"{len(culprits)} commits {did}", ()
    if search.ranges:
        return f"No single commit can be named for the {noun} of {search.case}", ()
    if any(each.differs for each in search.probes):
        return f"The {noun} comes from commits that GOOD has and BAD lacks", ()
    if noisy := next((each for each in search.probes if each.noisy), None):
        ends = interval(noisy.low, noisy.high)
        return (
            f"{noisy.case} is too noisy to tell whether it {verb} {way} ({ends})",
            ("Give it a larger --budget, or use --preset full or a quieter machine.",),
        )
    which = f"{search.case} shows no" if len(search.probes) == 1 else "No case shows a"
    return (
        f"{which} {noun} between these commits",
        ("If it is a small one, lower --threshold or use --preset full.",),
    )
