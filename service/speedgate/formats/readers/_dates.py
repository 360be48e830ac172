"""Dates as people and tools write them, in UTC unless they name a zone."""

import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from speedgate.model import Refused

MONTHS = "january february march april may june july august september october november december"
FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|at)\b")
CLOCK = re.compile(
    r"t?(?<!\d)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\b\.?)?(?:z\b)?"
)
ZONE = re.compile(r"\s*(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?(?:\s+\(?[a-z]{3,5}\)?)?$|\b(?:utc|gmt)\b")
YEAR_LAST = re.compile(r"(?<![\d:./_-])(\d{1,2})([-/. ]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?![\d:])")
EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def moment(value: str | float | None) -> datetime | None:
    """A tool's own timestamp. Results are not refused for a date that they can do without."""
    with contextlib.suppress(Refused):
        return column([("", str(value))], None)[str(value)] if value else None
    return None


def column(cells: Iterable[tuple[str, str]], order: str | None) -> dict[str, datetime]:
    """The date that each text stands for. Day or month first is decided from them all."""
    places: dict[str, str] = {}
    for where, text in cells:
        places.setdefault(text, where)
    # Month-first dates with slashes say nothing about those with dots.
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
            date = _spelt(text.casefold(), order)
    if not 1900 < date.year < 9000:
        raise ValueError(text)
    return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)


def _spelt(text: str, order: str) -> datetime:
    since_midnight = timedelta()
    if clock := CLOCK.search(text):
        hour, minute, second = int(clock[1]), int(clock[2]), (clock[3] or "0").replace(",", ".")
        if hour > (12 if clock[4] else 23) or minute > 59 or float(second) >= 61:
            raise ValueError(text)
        hour = hour % 12 + 12 * (clock[4] == "p") if clock[4] else hour
        since_midnight = timedelta(hours=hour, minutes=minute, seconds=float(second))
        after = text[clock.end() :]
        if (zone := ZONE.search(after)) and zone[1]:
            offset = timedelta(hours=int(zone[2]), minutes=int(zone[3] or 0))
            since_midnight += offset if zone[1] == "-" else -offset
        text = f"{text[: clock.start()]} {ZONE.sub(' ', after)}"
    words = re.findall(r"\d+|[^\W\d]+", FILLER.sub(" ", text))
    if names := [word for word in words if not word.isdecimal()]:
        (name,) = names
        (month,) = (i for i, each in enumerate(MONTHS.split(), 1) if each.startswith(name))
        day, year = (word for word in words if word != name)
        if len(day) == 4:
            day, year = year, day
    else:
        first, second, year = words
        if len(first) == 4:
            year, month, day = first, int(second), year
        else:
            month, day = (int(second), first) if order == "dmy" else (int(first), second)
    whole_year = datetime.strptime(year, "%y" if len(year) == 2 else "%Y").year
    return datetime(whole_year, month, int(day)) + since_midnight
