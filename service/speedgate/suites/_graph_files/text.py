"""What the readers of graph files share: the text, its limits and the errors."""

import zlib
from pathlib import Path

from speedgate._text import decode, unzipped

MAX_BYTES = 256 << 20
MAX_LINES = 5_000_000


class GraphFileError(ValueError):
    """The file is not a graph, or can be read in more than one way."""


def line_error(number: int, line: str, problem: str) -> GraphFileError:
    return GraphFileError(f"line {number} ({line.strip()[:60]!r}) {problem}")


def read_text(path: Path) -> str:
    """Decompress and decode the file, and end its lines with line feeds."""
    try:
        with path.open("rb") as file:
            data = unzipped(file).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise GraphFileError(f"cannot be read: {error}") from None
    if len(data) > MAX_BYTES:
        raise GraphFileError(f"is over the limit of {MAX_BYTES >> 20} MiB: use part of the graph")
    text = decode(data)
    if "\0" in text:
        raise GraphFileError("is not text: save it as UTF-8, plain or compressed with gzip")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise GraphFileError(f"is over the limit of {MAX_LINES:,} lines: use part of the graph")
    return text
