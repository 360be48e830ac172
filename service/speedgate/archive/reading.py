"""Read what `import` is given: a result file, or a project's export of any size."""

import contextlib
import functools
import io
import itertools
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from gzip import BadGzipFile
from typing import IO

from speedgate._text import decode, encoding_of, unzipped
from speedgate.archive import lines
from speedgate.archive.checking import archive_of, read_archive, read_record
from speedgate.archive.records import Archive, ExportRecord, RunReference
from speedgate.importing.context import CommitContext, complete
from speedgate.importing.files import read_all
from speedgate.importing.parsing.source import MAX_VALUES, Beside, parse_any_size
from speedgate.importing.result_file import ResultFile, read_bytes
from speedgate.model import Refused, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels
from speedgate.runs.serialization import MAX_BYTES, MAX_RECORD_BYTES

PART_BYTES = 8 * 2**20
"""About 20,000 results, which a service stores in a few seconds."""
START_BYTES = 4_096
"""Enough of a file to recognise an export by, even if it is compressed."""


@dataclass(kw_only=True)
class ExportFile(ResultFile):
    """A project's export. Its parts are to be stored in order."""

    parts: Iterable[Archive]


@contextlib.contextmanager
def read_paths(paths: Sequence[str], labels: Labels) -> Iterator[Iterable[Archive]]:
    """Check every file. Then give what to store: the exports' parts, and all the other runs."""
    with contextlib.ExitStack() as stack:
        files = read_all(paths, labels, read=functools.partial(_read_any_size, stack))
        parts = [each.parts for each in files if isinstance(each, ExportFile)]
        if others := [each for each in files if not isinstance(each, ExportFile)]:
            by_file = complete(others, CommitContext.of_ci(labels))
            parts.append([Archive(tuple(itertools.chain(*by_file)))])
        yield itertools.chain(*parts)


def read_upload(data: bytes, labels: Labels, beside: Beside | None = None) -> ResultFile:
    """Read a file that fits in memory. An export gives an `ExportFile` with one part."""
    file = read_bytes(data, labels, beside)
    archive = read_archive(file.document, file.runs, labels)
    return file if archive is None else ExportFile(runs=file.runs, parts=[archive])


def _read_any_size(
    stack: contextlib.ExitStack, file: IO[bytes], labels: Labels, beside: Beside | None
) -> ResultFile:
    """Like `read_upload`, but an export is read line by line. `stack` keeps its file open."""
    start = file.read(START_BYTES)
    if not _is_in_lines(start):
        return read_upload(start + file.read(MAX_BYTES + 1 - len(start)), labels, beside)
    if file.seekable() and file.tell() == len(start):
        kept: IO[bytes] = stack.enter_context(os.fdopen(os.dup(file.fileno()), "rb"))
    else:  # An export is read twice, and a pipe can be read only once.
        kept = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        kept.write(start)
        shutil.copyfileobj(file, kept)
    return ExportFile(parts=_parts(kept, labels, needs_admin=_check(kept, labels)))


def fits(upload: bytes) -> bool:
    """Whether JSON is within the limits of one import."""
    return len(upload) <= MAX_BYTES and sum(map(upload.count, b",[{")) <= MAX_VALUES


def _is_in_lines(start: bytes) -> bool:
    """Whether a file with this start is laid out as `speedgate export` writes it."""
    try:
        head = decode(unzipped(io.BytesIO(start)).read(4 * len(lines.HEAD) + 16))
    except (BadGzipFile, EOFError, zlib.error):
        return False
    return head.partition("\n")[0].strip() == lines.HEAD


def _check(file: IO[bytes], labels: Labels) -> bool:
    """Refuse a faulty export before any of it is stored. Return whether it needs an admin."""
    digests: set[str] = set()
    series: set[int] = set()  # Hashes, to save memory.
    needs_admin = False
    for _, item, where in _items(file):
        if isinstance(item, Run):
            labels.applied(item)
            digests.add(RunReference.of(item).digest)
            series.update(hash((each.quantity_key, item.testbed)) for each in item.results)
            continue
        needs_admin = archive_of([], [item], labels, needs_admin=needs_admin).needs_admin
        if any(reference.digest not in digests for reference in item.runs):
            raise Refused(f"{where}: it concerns a run that was changed or taken out")
        for each, testbed in item.series_named():
            if hash((each.quantity_key, testbed)) not in series:
                raise Refused(f"{where}: no run holds {each.title} on {testbed}")
    return needs_admin


def _parts(file: IO[bytes], labels: Labels, *, needs_admin: bool) -> Iterator[Archive]:
    runs: list[Run] = []
    records: list[ExportRecord] = []
    room = PART_BYTES
    for size, item, _ in _items(file):
        if size > room and (runs or records):
            yield archive_of(runs, records, labels, needs_admin=needs_admin)
            runs, records, room = [], [], PART_BYTES
        room -= size
        if isinstance(item, Run):
            runs.append(labels.applied(item))
        else:
            records.append(item)
    yield archive_of(runs, records, labels, needs_admin=needs_admin)


def _items(file: IO[bytes]) -> Iterator[tuple[int, Run | ExportRecord, str]]:
    """Each run and record, with its size in characters and its place for error messages."""
    for number, section, text in lines.read_lines(_lines(file)):
        where = f"line {number}"
        try:
            value = parse_any_size(text)
            if section == "runs":
                (value,) = serialization.read_runs(serialization.ENVELOPE | {"runs": [value]})
        except Refused as error:
            why = re.sub(r"\bruns\.0(\.|: )|line 1 ", "", str(error))
            raise Refused(f"{where}: {why.replace('the file ends', 'it ends')}") from None
        item = value if section == "runs" else read_record(section, value, f"{where}: {section}")
        yield len(text), item, where


def _lines(file: IO[bytes]) -> Iterator[str]:
    try:
        encoding = encoding_of(unzipped(file).read(64))
        text = io.TextIOWrapper(unzipped(file), encoding)
        try:
            while line := text.readline(MAX_RECORD_BYTES):
                if len(line) == MAX_RECORD_BYTES:
                    raise Refused(f"a line exceeds the limit of {MAX_RECORD_BYTES >> 20:,} MiB")
                yield line
        finally:
            if not text.closed:
                text.detach()  # Otherwise the wrapper would close the file.
    except (BadGzipFile, EOFError, zlib.error) as error:
        raise Refused(f"its gzip data is cut short or damaged: {error}") from None
    except UnicodeError as error:
        raise Refused(f"it is cut short or damaged: {error}") from None
