"""A file's bytes as text, as JSON and as rows, within limits."""

import functools
import io
import re
import unicodedata
import zlib
from collections.abc import Callable
from typing import Any, TypeVar

import pydantic_core
from pydantic import ValidationError

from speedgate._text import encoding_of, unzipped
from speedgate.importing.parsing import logs
from speedgate.model import Refused
from speedgate.model.validation import problems, sentence
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

T = TypeVar("T")

MAX_LINES = 500_000
MAX_VALUES = 5_000_000
"""JSON values or cells."""
MAX_NESTING = 200
"""The JSON parser's own limit."""
LOOKS_LIKE_JSON = re.compile(r"""\s*(\{\s*(["'}/]|$)|\[\s*([\[{\]/]|$))""")
C_NUMBER = re.compile(r'": (?<!\\": )(-?nan|-NaN|-?inf)(?=\s*[,}])')
"""A JSON member as C's printf writes it, which no JSON parser takes."""
COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")

Beside = Callable[[str], bytes | None]
"""Reads the file of a given name in the same folder or its parent, if there is one."""


class Unrecognised(Refused):
    """Not a result file at all, as opposed to a broken one."""


class Source:
    def __init__(self, text: str, labels: Labels, beside: Beside | None, notes: list[str]) -> None:
        self.text, self.labels, self.beside, self.notes = text, labels, beside, notes
        self.json: Any = None
        """The parsed JSON, or None for other text. JSON Lines give one list."""
        self.fault: Refused | None = None
        """Why text that begins like JSON is none. It may be a log whose first line is JSON."""
        try:
            self.json = _documents(text) if LOOKS_LIKE_JSON.match(text) else None
        except Refused as error:
            self.fault = error

    @classmethod
    def of(cls, data: bytes, labels: Labels, beside: Beside | None = None) -> "Source":
        notes: list[str] = []
        text = C_NUMBER.sub(_as_json, _text(_decompress(data), notes))
        return cls(logs.unprefixed(text) if logs.is_log(text) else text, labels, beside, notes)

    def with_text(self, text: str) -> "Source":
        """The same file, as it reads once something is taken out."""
        return Source(text, self.labels, self.beside, self.notes)

    def neighbour(self, name: str) -> dict[str, Any]:
        """The JSON object in a file beside this one or one folder up. Empty if there is none."""
        data = self.beside(name) if self.beside else None
        return _neighbour(name, data) if data else {}

    def has(self, *keys: str) -> bool:
        """Whether it is a JSON object with these keys."""
        return isinstance(self.json, dict) and all(key in self.json for key in keys)

    def first_has(self, member: str, key: str) -> bool:
        """Whether the JSON object has a list of that name, whose first object has `key`."""
        items = self.json[member] if self.has(member) else None
        first = items[0] if isinstance(items, list) and items else None
        return isinstance(first, dict) and key in first

    @functools.cached_property
    def items(self) -> list[Any]:
        """The members of a JSON list, or else the one JSON object."""
        if self.json is None:
            return []
        return self.json if isinstance(self.json, list) else [self.json]

    @functools.cached_property
    def lines(self) -> list[str]:
        """The lines of a text file. Empty for JSON, even if that is broken."""
        return [] if self.json is not None or self.fault else _split(self.text)

    @functools.cached_property
    def log(self) -> list[str]:
        """The lines of a program's output, without the prefixes of CI and of containers."""
        return [] if self.json is not None else _split(logs.unprefixed(self.text))


def _as_json(number: re.Match[str]) -> str:
    return '": ' + (number[1].replace("inf", "Infinity") if "inf" in number[1] else "NaN")


def _split(text: str) -> list[str]:
    limit(text.count("\n"), MAX_LINES, "lines")
    return text.split("\n")


@functools.lru_cache(2)  # A folder's files share their neighbours.
def _neighbour(name: str, data: bytes) -> dict[str, Any]:
    try:
        source = Source.of(data, Labels())
        if source.fault:
            raise source.fault
        return shaped(dict[str, Any], source.json)
    except Refused as error:
        raise Refused(f"{name}: {error}") from None


def shaped(kind: type[T], value: Any, where: str = "") -> T:
    """Validate JSON against the dataclass that declares the fields which a reader uses."""
    try:
        return serialization.from_json(kind, value)
    except ValidationError as error:
        found = problems(error.errors()[:5])
        paths = [(".".join(filter(None, (where, path))), why) for path, why in found]
        raise Refused(sentence(paths)) from None


def parse_json(text: str) -> Any:
    limit(sum(map(text.count, ",[{")), MAX_VALUES, "JSON values")
    return parse_any_size(text)


def parse_any_size(text: str | bytes) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        why = str(error).replace("EOF", "the file ends")
        why = why.replace("recursion limit exceeded", f"nested past the limit of {MAX_NESTING}")
        raise Refused(f"cannot read it as JSON: {why}") from None


def _documents(text: str) -> Any:
    try:
        return parse_json(text)
    except Refused as error:
        if "trailing characters" not in str(error) or not _whole(text.lstrip().partition("\n")[0]):
            raise
    limit(text.count("\n"), MAX_LINES, "lines")
    items = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            document = parse_json(line) if line.strip() else []
        except Refused as error:
            raise Refused(str(error).replace("at line 1 ", f"at line {number} ")) from None
        items += document if isinstance(document, list) else [document]
    return items


def _whole(line: str) -> bool:
    try:
        parse_json(line)
    except Refused:
        return False
    return True


def limit(count: float, most: int, things: str) -> None:
    if count > most:
        raise Refused(f"it has more than the limit of {most:,} {things}: split it")


def _decompress(data: bytes) -> bytes:
    if len(data) <= serialization.MAX_BYTES:
        try:
            data = unzipped(io.BytesIO(data)).read(serialization.MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Refused(f"its gzip data is cut short or damaged: {error}") from None
    if len(data) > serialization.MAX_BYTES:
        raise Refused(
            f"it holds more than the limit of {serialization.MAX_BYTES >> 20} MiB: split it"
        )
    return data


def _text(data: bytes, notes: list[str]) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise Unrecognised("it is a workbook or a zip archive: save the sheet as CSV, or unpack it")
    encoding = encoding_of(data)
    text = data.decode(encoding, errors="replace")
    if "\0" in text:
        line = logs.line_of(text, text.index("\0"))
        raise Unrecognised(f"line {line} holds a NUL character, so this is not a text file")
    if encoding == "cp1252" and not data.isascii():
        if not data.decode(errors="ignore").isascii():  # Its names would start new series.
            raise Refused("it is UTF-8 with invalid bytes in it: write or copy it again")
        notes.append("read as Windows-1252. If names look wrong, save it as UTF-8")
    if not text or text.isspace():
        raise Unrecognised("it is empty")
    text = re.sub(r"\r\r?\n|\r", "\n", text)
    text = COLOUR.sub("", text.replace("\ufeff", "")).rstrip("\x1a")
    return unicodedata.normalize("NFC", text)
