"""Read result files, folders and standard input."""

import contextlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from speedgate.formats.native import MAX_BYTES
from speedgate.formats.readers import NO_RESULTS, Beside, Reading, Unrecognised
from speedgate.formats.readers.streamed import ENOUGH, Streamed, is_streamed
from speedgate.formats.requests import Labels
from speedgate.model import Refused
from speedgate.report.text import printable

STANDARD_INPUT = "-"
ASV_COMPANIONS = ("benchmarks.json", "machine.json")

Held = contextlib.ExitStack | None
"""Keeps exports open, which may then have any size."""


def read_all(
    paths: Sequence[str], labels: Labels, *, allow_empty: bool = False, held: Held = None
) -> list[Reading]:
    """One reading for each file. What had to be assumed goes to stderr."""
    readings: list[Reading] = []
    told: set[str] = set()
    for path in paths:
        try:
            is_folder = path not in (STANDARD_INPUT, "") and Path(path).is_dir()
            if is_folder:
                found = list(_read_folder(path, labels, held))
            else:
                found = [(path, _read(path, labels, held))]
        except OSError as error:
            raise Refused(f"{error.filename or path}: {error.strerror}") from None
        filled = [(name, reading) for name, reading in found if not reading.empty]
        if not (filled or (found and allow_empty)):
            raise Refused(f"{path}: {NO_RESULTS}")
        for name, reading in filled or found:
            readings.append(reading)
            for note in reading.notes:
                if note not in told:
                    told.add(note)
                    tell(f"note: {name}: {note}")
    return readings


def joined(readings: Sequence[Reading]) -> list[Reading]:
    """Files that hold parts of one suite become one run, or each would miss the others' cases."""
    kept: list[Reading] = []
    first_parts: dict[object, Reading] = {}
    for reading in readings:
        if len(reading.drafts) == 1:
            (draft,) = reading.drafts
            origin = draft.origin
            first = first_parts.setdefault(
                (origin.tool, origin.testbed, origin.branch, origin.commit), reading
            )
            if first is not reading and (whole := first.drafts[0].joined(draft)):
                first.drafts = [whole]
                continue
        kept.append(reading)
    return kept


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def _read_folder(folder: str, labels: Labels, held: Held) -> Iterator[tuple[str, Reading]]:
    """What is no result file is passed over. A broken one is not."""

    def unreadable(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = str(Path(parent, name))
            if name.startswith(".") or not Path(path).is_file():
                continue
            try:
                yield path, _read(path, labels, held)
            except Unrecognised:
                if name not in ASV_COMPANIONS:
                    tell(f"note: {path} is passed over: it is no result file")


def _read(path: str, labels: Labels, held: Held) -> Reading:
    def beside(name: str) -> bytes | None:
        folder = Path(path).absolute().parent
        places = (folder / name, folder.resolve().parent / name)
        return next((_bytes(place) for place in places if place.is_file()), None)

    try:
        if path == STANDARD_INPUT:
            return _read_stream(sys.stdin.buffer, labels, None, held)
        with Path(path).open("rb") as file:
            return _read_stream(file, labels, beside, held)
    except Refused as error:
        name = "standard input" if path == STANDARD_INPUT else path
        raise type(error)(f"{name}: {error}") from None


def _read_stream(file: IO[bytes], labels: Labels, beside: Beside | None, held: Held) -> Reading:
    start = file.read(ENOUGH)
    if held is None or not is_streamed(start):
        return Reading(start + file.read(MAX_BYTES + 1 - len(start)), labels, beside)
    if file.seekable() and file.tell() == len(start):
        return Streamed(held.enter_context(os.fdopen(os.dup(file.fileno()), "rb")), labels)
    # A pipe can be read only once.
    spool = held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    spool.write(start)
    shutil.copyfileobj(file, spool)
    return Streamed(spool, labels)


def _bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
