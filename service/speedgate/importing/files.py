"""Read result files, folders and standard input."""

import os
import sys
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import IO

from speedgate.importing.parsing.source import Beside, Unrecognised
from speedgate.importing.readers import criterion
from speedgate.importing.result_file import NO_RESULTS, ResultFile, read_file
from speedgate.measure.revisions import ci
from speedgate.model import Refused
from speedgate.render.text import tell
from speedgate.runs.schemas import Labels
from speedgate.runs.serialization import MAX_BYTES

STANDARD_INPUT = "-"
ASV_COMPANIONS = ("benchmarks.json", "machine.json")

Read = Callable[[IO[bytes], Labels, Beside | None], ResultFile]


def read_all(
    paths: Sequence[str],
    labels: Labels,
    *,
    allow_empty: bool = False,
    read: Read = read_file,
    skipped: Container[str] = (),
) -> list[ResultFile]:
    """Read each file, and each file in each folder. Notes go to standard error.

    `skipped` holds files of the folders that are not to be read.
    """
    files: list[ResultFile] = []
    told: set[str] = set()
    for path in paths:
        try:
            is_folder = path not in (STANDARD_INPUT, "") and Path(path).is_dir()
            if is_folder:
                found = list(_read_folder(path, labels, read, skipped))
            else:
                found = [(path, _read(path, labels, read))]
        except OSError as error:
            raise Refused(f"{error.filename or path}: {error.strerror}") from None
        # For the gate, output that stopped before its first result still counts.
        filled = [
            (name, file)
            for name, file in found
            if not file.empty or (allow_empty and file.cut_short)
        ]
        if not (filled or (found and allow_empty)):
            raise Refused(f"{path}: {NO_RESULTS}")
        for name, file in filled or found:
            if (
                file.is_stored_as_it_is
                and not labels.branch
                and ci.detect().handles_untrusted_files
            ):
                raise Refused(
                    f"{name}: an export keeps its branches, and in this job a file may be a "
                    "fork's. Use `speedgate gate`, or give --branch"
                )
            files.append(file)
            for note in file.notes:
                if note not in told:
                    told.add(note)
                    tell(f"note: {name}: {note}")
    return files


def joined(files: Sequence[ResultFile]) -> list[ResultFile]:
    """Join files that hold parts of one suite, or each run would lack the others' cases."""
    kept: list[ResultFile] = []
    first_parts: dict[object, ResultFile] = {}
    for file in files:
        if len(file.drafts) == 1:
            (draft,) = file.drafts
            origin = draft.origin
            first = first_parts.setdefault(
                (origin.tool, origin.testbed, origin.branch, origin.commit), file
            )
            if first is not file and (whole := first.drafts[0].joined(draft)):
                first.drafts = [whole]
                first.notes += file.notes
                continue
        kept.append(file)
    return kept


def _read_folder(
    folder: str, labels: Labels, read: Read, skipped: Container[str]
) -> Iterator[tuple[str, ResultFile]]:
    """Skip files that are not result files. A broken result file is still an error."""

    def unreadable(error: OSError) -> None:
        raise error

    estimates = []
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if criterion.keeps_its_own(Path(parent), names):
            path = str(Path(parent, criterion.ESTIMATES))
            if Path(parent).name == criterion.LATEST and path not in skipped:
                estimates.append(_read(path, labels, read))
            continue
        for name in sorted(names):
            path = str(Path(parent, name))
            if name.startswith(".") or path in skipped or not Path(path).is_file():
                continue
            try:
                yield path, _read(path, labels, read)
            except Unrecognised:
                if name not in ASV_COMPANIONS:
                    tell(f"note: {path} is skipped: it is not a result file")
    yield from ((folder, file) for file in joined(estimates))


def _read(path: str, labels: Labels, read: Read) -> ResultFile:
    def beside(name: str) -> bytes | None:
        folder = Path(path).absolute().parent
        places = (folder / name, folder.resolve().parent / name)
        return next((_bytes(place) for place in places if place.is_file()), None)

    try:
        if path == STANDARD_INPUT:
            return read(sys.stdin.buffer, labels, None)
        with Path(path).open("rb") as file:
            return read(file, labels, beside)
    except Refused as error:
        name = "standard input" if path == STANDARD_INPUT else path
        raise type(error)(f"{name}: {error}") from None


def _bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)
