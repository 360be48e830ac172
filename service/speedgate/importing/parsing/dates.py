"""Dates as people and tools write them, in UTC unless they give an offset."""

import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone

from dateutil import parser

from speedgate.model import Refused

YEAR_LAST = re.compile(r"(?<![\d:./_-])(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
REWRITES = (
    (r"(utc|gmt)(?=[-+])", ""),  # dateutil reads GMT+2 as -02:00.
    (r"(:\d\d.*[-+][\d:]+)\s+\(?[a-z]{3,5}\)?$", r"\1"),  # +0100 CET
    (r"\b(tue|wed|thu)[a-z]*", ""),  # It knows only some abbreviations of these.
    (r"(?<=\d{4}):", " "),  # 05/Mar/2030:14:03
)
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def moment(value: str | float | None) -> datetime | None:
    """Parse a tool's own timestamp. An unreadable one is None, since results can do without it."""
    with contextlib.suppress(Refused):
        return date_column([("", str(value))], None)[str(value)] if value else None
    return None


def date_column(cells: Iterable[tuple[str, str]], order: str | None) -> dict[str, datetime]:
    """Parse a column of (place, text). All the cells together decide whether the day is first."""
    places: dict[str, str] = {}
    for where, text in cells:
        places.setdefault(text, where)
    # Dates with dots get their own order: a month-first column may still hold day-first ones.
    dotted = {text: where for text, where in places.items() if _has_dots(text)}
    orders = {False: order or _order(places), True: order or _order(dotted)}
    dates = {}
    for text, where in places.items():
        order = orders[text in dotted]
        try:
            dates[text] = _parse(text, order)
        except (ValueError, OverflowError, OSError):
            read_as = f" in the order {order}" if YEAR_LAST.search(text[:100]) else ""
            raise Refused(
                f"{where}: {text[:50]!r} is not a date{read_as}: "
                "write it as 2030-01-31, or as 2030-01-31T12:00:00+01:00"
            ) from None
    return dates


def _has_dots(text: str) -> bool:
    return (found := YEAR_LAST.search(text[:100])) is not None and found[2] == "."


def _order(places: dict[str, str]) -> str:
    doubt = None
    for text, where in places.items():
        if found := YEAR_LAST.search(text[:100]):
            first, second = int(found[1]), int(found[3])
            if first > 12 or second > 12:
                return "dmy" if first > 12 else "mdy"
            if first != second and found[2] != ".":  # Nobody puts the month first with dots.
                doubt = doubt or f"{where}: {text[:50]!r}"
    if doubt:
        raise Refused(
            f"{doubt} may have the day or the month first: say which, "
            "with --date-order dmy or --date-order mdy"
        )
    return "dmy"


def _parse(text: str, order: str) -> datetime:
    text = text.strip()
    if len(text) > 100:
        raise ValueError(text)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        days = float(text.replace(",", "."))
        date = EXCEL_EPOCH + timedelta(seconds=round(days * 86400))
    elif re.fullmatch(r"(19|20)\d{12}", text):
        date = datetime.strptime(text, "%Y%m%d%H%M%S")
    elif re.fullmatch(r"\d{9,19}(\.\d+)?", text):
        seconds = float(text)
        while seconds > 1e11:
            seconds /= 1000
        date = datetime.fromtimestamp(seconds, UTC)
    else:
        try:
            date = datetime.fromisoformat(text)
        except ValueError:
            date = _spelt(text, order)
    if not 1900 < date.year < 9000:
        raise ValueError(text)
    return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)


def _spelt(text: str, order: str) -> datetime:
    """Parse any other form, such as "3 March 2030, 4 pm". It must state day, month and year."""
    for pattern, replacement in REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.I)
    year_last = YEAR_LAST.search(text)
    day_first = order == "dmy" and year_last is not None
    date, again = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    incomplete = date != again or f"{date:%y}" not in text or text.isdecimal()
    swapped = year_last and date.day != int(year_last[1 if day_first else 3])
    if incomplete or swapped:
        raise ValueError(text)
    return date


def _zone(name: str | None, offset: int | None) -> timezone | None:
    """A name alone is refused: CST is a zone in both China and America."""
    if name and offset is None:
        raise ValueError(name)
    return None if offset is None else timezone(timedelta(seconds=offset))
