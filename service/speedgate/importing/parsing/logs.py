"""Find a tool's output in a log: behind the prefixes of its lines, and amid other output."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from speedgate.model import Refused

CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?"
TIMESTAMP = re.compile(
    r"(?:[^\t\n]{1,200}\t[^\t\n]{1,200}\t(?=\d{4}-))?"  # `gh run view --log`: the job and the step.
    rf"(?:{CLOCK}|\[{CLOCK}\])"
    r"(?: [0-9a-f]{2}[OE]| std(?:out|err) F)?(?: |$)"  # GitLab's and Kubernetes' stream.
)
CONTAINER = (
    r"[\w.-]{1,100} +\|(?: |$)"  # docker compose
    r"|#\d+ \d+\.\d+(?: |$)"  # docker build
    r"|\[(?:pod/|[\w.-]+/)[\w./ -]{1,200}\](?: +\|)? "  # kubectl logs --prefix, and act
)
PREFIX = re.compile(rf"^(?:{TIMESTAMP.pattern}|{CONTAINER}){{1,3}}", re.M)
OPENING = re.compile(r'^[ \t.]*(?=\{\s*"|\[\s*\{\s*["}])', re.M)


class Span(NamedTuple):
    """A JSON value, with where it starts and ends in the text."""

    value: Any
    start: int
    end: int


def unprefixed(text: str) -> str:
    """The text without what CI and containers put before each line. No line is lost."""
    return PREFIX.sub("", text)


def is_log(text: str) -> bool:
    """Whether its first and last lines have one kind of prefix.

    A table's rows may begin with a time, or with a name and a bar, but not as its header does.
    """
    lines = text.strip()
    ends = (lines.partition("\n")[0], lines.rpartition("\n")[2])
    first, last = (
        found and re.sub(r"[\d.]+", "", found[0]).strip() for found in map(PREFIX.match, ends)
    )
    return all(map(TIMESTAMP.match, ends)) or (ends[0] != ends[1] and bool(first) and first == last)


def documents(text: str, opening: re.Pattern[str] = OPENING) -> Iterator[Span]:
    """The JSON that follows each `opening`. If one is broken, results may be lost: refuse it."""
    decoder, end = json.JSONDecoder(), 0
    while found := opening.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.end())
        except json.JSONDecodeError as error:
            why = error.msg.lower() if text[error.pos :].strip() else "the file ends"
            where = f"line {error.lineno} column {error.colno}"
            raise Refused(f"cannot read it as JSON: {why} at {where}") from None
        except (RecursionError, ValueError):
            where = f"line {line_of(text, found.end())}"
            raise Refused(f"{where}: its JSON is too deep, or has too long a number") from None
        yield Span(value, found.end(), end)


def line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
