"""Badges for READMEs: what one says, and its picture."""

import unicodedata
from collections.abc import Sequence

from markupsafe import Markup

from speedgate.model import Result, Standing, Status
from speedgate.overview.model import Summary
from speedgate.render.figures import count, times
from speedgate.render.tables import Tone
from speedgate.render.text import printable

# A badge appears on other sites, light or dark, so it has fixed colours.
COLOURS = {Tone.GOOD: "#14703a", Tone.BAD: "#b8241c", Tone.MUTED: "#646c76", Tone.PLAIN: "#35597e"}
TONES = {Standing.FASTER: Tone.GOOD, Standing.TIE: Tone.PLAIN, Standing.SLOWER: Tone.BAD}
NO_DATA = "no data", Tone.MUTED
NO_BASELINE = "no baseline", Tone.MUTED
LONGEST_LABEL = 60
MARGIN = 6

PICTURE = Markup(
    '<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="20" role="img" '
    'aria-label="{label}: {message}"><title>{label}: {message}</title>'
    '<clipPath id="round"><rect width="{width}" height="20" rx="3"/></clipPath>'
    '<g clip-path="url(#round)"><rect width="{width}" height="20" fill="{colour}"/>'
    '<rect width="{split}" height="20" fill="#3a4048"/></g>'
    '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">{texts}</g></svg>'
)
# The reader's fonts are unknown, so each text is fitted to the width that it was given.
TEXT = Markup('<text x="{}" y="14" textLength="{}" lengthAdjust="spacingAndGlyphs">{}</text>')


def suite_message(summary: Summary | None) -> tuple[str, Tone]:
    if summary is None:
        return NO_DATA
    if summary.incorrect and summary.failed:
        return f"{summary.broken:,} cases broken", Tone.BAD
    if not summary.cases:
        return "skipped", Tone.MUTED
    if summary.incorrect:
        return f"{count(summary.incorrect, 'case')} incorrect", Tone.BAD
    if summary.failed:
        return f"{count(summary.failed, 'case')} failed", Tone.BAD
    if summary.speedup is None:
        return NO_BASELINE
    if summary.unchecked_speedups:
        return f"{times(summary.speedup)} speedup, not checked", Tone.MUTED
    # Grey, because a geomean has no interval and so is not a verdict.
    return f"{times(summary.speedup)} speedup", Tone.PLAIN


def case_message(results: Sequence[Result]) -> tuple[str, Tone]:
    """The badge's text for one case, given its results in all metrics."""
    statuses = {each.status for each in results}
    for status in (Status.INCORRECT, Status.FAILED):
        if status in statuses:
            return status, Tone.BAD
    for each in results:
        if each.standing and each.checked is False:
            return f"{times(each.speedup)} speedup, not checked", Tone.MUTED
        if each.standing:
            return f"{times(each.speedup)} speedup", TONES[each.standing]
    return NO_BASELINE if Status.OK in statuses else NO_DATA


def picture(label: str, message: str, tone: Tone) -> str:
    label = printable(label)
    if len(label) > LONGEST_LABEL:
        label = f"{label[: LONGEST_LABEL - 1]}…"
    left, right = _width(label), _width(message)
    split = left + 2 * MARGIN
    return PICTURE.format(
        label=label,
        message=message,
        colour=COLOURS[tone],
        split=split,
        width=split + right + 2 * MARGIN,
        texts=TEXT.format(MARGIN, left, label) + TEXT.format(split + MARGIN, right, message),
    )


def _width(text: str) -> int:
    """Roughly, in pixels."""

    def of(character: str) -> float:
        if character in "mwMW%@" or unicodedata.east_asian_width(character) in "WF":
            return 10.5
        return 4 if character in " !'(),./:;I[]fijlrt|-" else 7

    return round(sum(map(of, text)))
