"""What the words in tables and on pages mean, for a reader who has not seen the manual."""

from speedgate.render.tables import Document

NOISY = "too noisy"
RANGE = "range of change"
REACH = "can detect"
SURE = "95% range"

TERMS = {
    "RSD": "How much the single timings vary: their standard deviation over their mean.",
    RANGE: "The true change almost certainly lies in this range, given the noise.",
    REACH: "The smallest slowdown that would be caught 4 times in 5, given this case's noise.",
    NOISY: "The timings vary too much to say whether it changed. CI fails on that only if strict.",
    SURE: "We are 95% sure that the true speedup or value lies in this range.",
    "accepted": "An admin has allowed this slowdown, at this size, so it does not fail CI.",
    "against baselines": "How many cases beat their fastest baseline, tie with it, or lose to it.",
    "average": "A geometric mean, in which twice as fast and twice as slow cancel out.",
    "base": "The older code, which the other side is compared with.",
    "baseline": "Another way to get the same result, such as a library's own. It is timed too.",
    "case": "One benchmark with one value for each of its parameters.",
    "change": "How much it moved, in percent. For a time, + is slower; for a speedup, + is better.",
    "check": "The pass or fail that CI gets. It fails on a proven slowdown or a wrong result.",
    "correct": "Whether a baseline, a check or a test's assert has confirmed the output.",
    "head": "The newer code, which is being judged.",
    "kind": "A step is a sudden slowdown that stayed. A drift adds up slowly, over many commits.",
    "machine": "A kind of machine, known as a testbed. Only timings from one kind are compared.",
    "pairs": "How many times both commits were started in fresh processes and timed in turns.",
    "queue": "Runs wait here for a worker, a process that measures them. It is known as a pool.",
    "rule": "The line of the repository's configuration that sets this case's threshold.",
    "side by side": "Two commits were timed in alternating turns, so a busy machine slowed both.",
    "size": "A quick run has the smaller cases. A full one adds larger cases and more timings.",
    "speedup": "How many times as fast your code is as the baseline, or as the old code.",
    "suite": "A file or a folder of benchmarks.",
    "suspect": "It looks slower, but one run cannot prove that. Measuring it again will tell.",
    "threshold": "A smaller change than this is ignored.",
    "trend": "How it moved over the latest runs, oldest on the left.",
    "verdict": (
        "Regressed or improved: a proven change of at least the threshold. Unchanged: no change "
        "that large. New or missing: only one side has the case."
    ),
}
IN_REPORTS = ("RSD", RANGE, REACH, NOISY)
"""Text has no pop-ups, so these are explained at the end of a report that uses them."""


def legend(document: Document, *, unfolded: bool) -> list[str]:
    tables = [table for table in document.tables if unfolded or not table.folded]
    used = {column.title for table in tables for column in table.columns if not column.parameter}
    if any(cell.text.startswith(NOISY) for table in tables for row in table.rows for cell in row):
        used.add(NOISY)
    return [
        f"{term[0].upper()}{term[1:]}: {TERMS[term][0].lower()}{TERMS[term][1:]}"
        for term in IN_REPORTS
        if term in used
    ]
