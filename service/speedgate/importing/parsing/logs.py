"""Find a tool's output in a log: behind the prefixes of its lines, and amid other output."""

import json
import re
from collections import Counter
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
JSON_AHEAD = re.compile(r'[ \t.]*(?=\{\s*"|\[\s*\{\s*["}])')
OPENING = re.compile(f"^{JSON_AHEAD.pattern}", re.M)
PREFIX_END = re.compile(r"[ \a]|[:\]](?![ 0\[])")
SAMPLED_LINES = 1000
MOST_PREFIXES = 5
MOST_BROKEN_LINES = 100


class Span(NamedTuple):
    """A JSON value, with where it starts and ends in the text."""

    value: Any
    start: int
    end: int


def unprefixed(text: str) -> str:
    """The text without what CI and containers put before each line. No line is lost."""
    return PREFIX.sub("", text)


def without_shared_prefix(text: str) -> Iterator[tuple[str, str]]:
    """Each way in which most lines begin, shortest first: an example, and the text without it.

    Lines begin alike if only numbers differ, as in `[ 9.5] ` and `[10.25] `.
    """
    lines = list(filter(str.strip, text.split("\n", SAMPLED_LINES)[:SAMPLED_LINES]))
    shapes = (re.sub(r" *[0-9]+", "0", line[:200]) for line in lines)
    counts = Counter(each[: end.end()] for each in shapes for end in PREFIX_END.finditer(each))
    shared = (
        each
        for each, count in counts.items()
        if count > max(1, len(lines) / 2) and re.search(r"\w", each)  # Not indentation or `# `.
    )
    for shape in sorted(shared, key=len)[:MOST_PREFIXES]:
        start = re.escape(shape.removesuffix(" ")).replace("0", " *+[0-9]++")
        pattern = re.compile(f"^{start}{'(?: |$)' * shape.endswith(' ')}", re.M)
        if example := pattern.search(text):
            yield example[0], pattern.sub("", text)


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


def documents(
    text: str, opening: re.Pattern[str] = OPENING, broken_lines: list[Span] | None = None
) -> Iterator[Span]:
    """The JSON that follows each `opening`. If one is broken, results may be lost: refuse it.

    One that breaks on its first line may be only a log line. If `broken_lines` is given, it goes
    there instead, with the refusal as its value.
    """
    decoder, end = json.JSONDecoder(), 0
    # `cat` joins two files on one line if the first has no line end.
    while found := (JSON_AHEAD.match(text, end) if end else None) or opening.search(text, end):
        try:
            value, end = decoder.raw_decode(text, found.end())
        except json.JSONDecodeError as error:
            why = error.msg.lower() if text[error.pos :].strip() else "the file ends"
            where = f"line {error.lineno} column {error.colno}"
            refusal = Refused(f"cannot read it as JSON: {why} at {where}")
            end = text.find("\n", found.end())
            if broken_lines is None or error.pos > end or len(broken_lines) >= MOST_BROKEN_LINES:
                raise refusal from None
            broken_lines.append(Span(refusal, found.end(), end))
            continue
        except (RecursionError, ValueError):
            where = f"line {line_of(text, found.end())}"
            raise Refused(f"{where}: its JSON is too deep, or has too long a number") from None
        yield Span(value, found.end(), end)


def line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
