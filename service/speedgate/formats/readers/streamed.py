"""Read a project's export of any size, a line at a time."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from typing import IO

from speedgate.formats import lines, native
from speedgate.formats.archives import Archive, Mark, Record
from speedgate.formats.readers import Reading
from speedgate.formats.readers._archives import archive_of, read_record
from speedgate.formats.readers._source import GZIP, MAX_VALUES, parse_json
from speedgate.formats.requests import Labels
from speedgate.model import Refused, Run

PART_BYTES = 8 * 2**20
"""About 20,000 results, which a service stores in a few seconds."""
ENOUGH = 4_096
"""Bytes, to tell an export by."""


def is_streamed(start: bytes) -> bool:
    """Whether a file that starts so is laid out as `speedgate export` does it."""
    if start.startswith(GZIP):
        try:
            start = zlib.decompressobj(wbits=31).decompress(start, ENOUGH)
        except zlib.error:
            return False
    first = start.decode(json.detect_encoding(start), errors="replace").partition("\n")[0]
    return first.strip() == lines.HEAD


def fits(text: str) -> bool:
    """Whether one run or record is within the limits."""
    return len(text) < native.MAX_BYTES - ENOUGH and sum(map(text.count, ",[{")) < MAX_VALUES


class Streamed(Reading):
    """It reads the file once to check it, and again for its parts. The file must stay open."""

    def __init__(self, file: IO[bytes], labels: Labels) -> None:
        self.notes, self.runs, self.drafts, self.archive = [], [], [], None
        self._file, self._labels, self._needs_admin = file, labels, False
        digests: set[str] = set()
        series: set[int] = set()  # Hashes, to keep it small.
        for _, item, where in self._items():
            if isinstance(item, Run):
                labels.applied(item)
                digests.add(Mark.of(item).digest)
                series.update(hash((each.quantity_key, item.testbed)) for each in item.results)
                continue
            part = archive_of([], [item], labels, needs_admin=self._needs_admin)
            self._needs_admin = part.needs_admin
            if any(mark.digest not in digests for mark in item.runs):
                raise Refused(f"{where}: it concerns a run that was changed or taken out")
            for each, testbed in item.series_named():
                if hash((each.quantity_key, testbed)) not in series:
                    raise Refused(f"{where}: no run holds {each.title} on {testbed}")

    @property
    def whole(self) -> bool:
        return True

    def parts(self) -> Iterator[Archive]:
        runs: list[Run] = []
        records: list[Record] = []
        room = PART_BYTES
        for size, item, _ in self._items():
            if size > room and (runs or records):
                yield archive_of(runs, records, self._labels, needs_admin=self._needs_admin)
                runs, records, room = [], [], PART_BYTES
            room -= size
            if isinstance(item, Run):
                runs.append(self._labels.applied(item))
            else:
                records.append(item)
        yield archive_of(runs, records, self._labels, needs_admin=self._needs_admin)

    def _items(self) -> Iterator[tuple[int, Run | Record, str]]:
        """Each with its size and its place."""
        for number, section, text in lines.read_lines(self._lines()):
            where = f"line {number}"
            try:
                value = parse_json(text)
                if section == "runs":
                    (run,) = native.read_runs(
                        {"format": "speedgate", "version": 1, "runs": [value]}
                    )
            except Refused as error:
                why = re.sub(r"\bruns\.0(\.|: )|line 1 ", "", str(error))
                raise Refused(f"{where}: {why.replace('the file ends', 'it ends')}") from None
            item = run if section == "runs" else read_record(section, value, f"{where}: {section}")
            yield len(text), item, where

    def _lines(self) -> Iterator[str]:
        self._file.seek(0)
        zipped = self._file.read(len(GZIP)) == GZIP
        self._file.seek(0)
        data = gzip.GzipFile(fileobj=self._file, mode="rb") if zipped else self._file
        try:
            encoding = json.detect_encoding(data.read(4))
            data.seek(0)
            text = io.TextIOWrapper(data, encoding)
            try:
                while line := text.readline(native.MAX_BYTES):
                    if len(line) == native.MAX_BYTES:
                        raise Refused(f"a line exceeds the limit of {native.MAX_BYTES >> 20} MiB")
                    yield line
            finally:
                if not data.closed:
                    text.detach()  # Or it would close the file.
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Refused(f"its gzip data is cut short or damaged: {error}") from None
        except UnicodeError as error:
            raise Refused(f"it is cut short or damaged: {error}") from None
