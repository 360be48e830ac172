"""Explain a word where it stands on a page. A click, a tap or a key opens the explanation."""

import re
from contextvars import ContextVar

from markupsafe import Markup

from speedgate.render.terms import NOISY, TERMS

PLAINER = {
    "RSD": "spread",
    "op": "case",
    "speedup_old": "speedup before",
    "speedup_new": "speedup after",
    "increased_performance": "change",
}
"""Reports keep the headings of PyTorch's pull requests. Pages have these in their place."""
BUTTON = Markup('<button type="button" class="{}" popovertarget="{}" title="{}"{}>{}</button>')
POPOVER = Markup('<p id="{}" class="meaning" popover><b>{}</b>: {}</p>')
FLAGGED = re.compile(f"{NOISY}|suspect|accepted")

_used: ContextVar[dict[str, None]] = ContextVar("used")


def begin_page() -> None:
    _used.set({})


def term(key: str, text: str | None = None) -> Markup:
    """The word, or `text` in its place, as a button that explains it."""
    return BUTTON.format("term", _use(key), TERMS[key], "", text or PLAINER.get(key, key))


def question_mark(key: str) -> Markup:
    """For a word that is a link or a label already."""
    label = Markup(' aria-label="What does {} mean?"').format(PLAINER.get(key, key))
    return BUTTON.format("term mark", _use(key), TERMS[key], label, "?")


def term_of(heading: str) -> str | None:
    """The term that a table's heading begins with, if it needs explaining."""
    words = heading if heading in TERMS else PLAINER.get(heading, heading)
    return next((each for each in (words, words.partition(" ")[0]) if each in TERMS), None)


def with_terms(verdict: str) -> Markup:
    """A verdict in which the unusual words explain themselves."""
    first, *others = FLAGGED.split(verdict)
    parts = (term(word) + rest for word, rest in zip(FLAGGED.findall(verdict), others, strict=True))
    return Markup.escape(first) + Markup().join(parts)


def meanings() -> Markup:
    """The explanations of the terms that the page has used so far."""
    popovers = (POPOVER.format(_id(k), PLAINER.get(k, k), TERMS[k]) for k in _used.get())
    return Markup().join(popovers)


def _use(key: str) -> str:
    _used.get()[key] = None
    return _id(key)


def _id(key: str) -> str:
    return "term-" + re.sub(r"\W+", "-", key)
