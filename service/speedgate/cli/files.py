"""Read result files, folders and standard input."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from speedgate.formats.native import MAX_BYTES
from speedgate.formats.readers import NO_RESULTS, Reading, Unrecognised
from speedgate.formats.requests import Labels
from speedgate.model import Refused
from speedgate.report.text import printable

STANDARD_INPUT = "-"
ASV_COMPANIONS = ("benchmarks.json", "machine.json")


def read_all(paths: Sequence[str], labels: Labels, *, allow_empty: bool = False) -> list[Reading]:
    """One reading for each file. What had to be assumed goes to stderr."""
    readings: list[Reading] = []
    told: set[str] = set()
    for path in paths:
        try:
            is_folder = path not in (STANDARD_INPUT, "") and Path(path).is_dir()
            found = list(_read_folder(path, labels)) if is_folder else [(path, _read(path, labels))]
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


def _read_folder(folder: str, labels: Labels) -> Iterator[tuple[str, Reading]]:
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
                yield path, _read(path, labels)
            except Unrecognised:
                if name not in ASV_COMPANIONS:
                    tell(f"note: {path} is passed over: it is no result file")


def _read(path: str, labels: Labels) -> Reading:
    def beside(name: str) -> bytes | None:
        folder = Path(path).absolute().parent
        places = (folder / name, folder.resolve().parent / name)
        return next((_bytes(place) for place in places if place.is_file()), None)

    try:
        if path == STANDARD_INPUT:
            return Reading(sys.stdin.buffer.read(MAX_BYTES + 1), labels)
        return Reading(_bytes(Path(path)), labels, beside)
    except Refused as error:
        name = "standard input" if path == STANDARD_INPUT else path
        raise type(error)(f"{name}: {error}") from None


def _bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
