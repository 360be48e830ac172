"""Turn the bytes of a user's file into text. Every reader of such files comes here."""

import gzip
from typing import IO, cast

import chardet

# What editors, shells and spreadsheets save. Excel's plain CSV is Windows-1252.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "cp1252"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
GZIP = b"\x1f\x8b"


def encoding_of(data: bytes) -> str:
    """Python's name for the encoding. ASCII counts as UTF-8, since more may follow."""
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False
    )["encoding"]
    return "utf-8" if found == "ascii" else found or "cp1252"


def decode(data: bytes) -> str:
    """A byte that the encoding lacks becomes an escape, such as \\x81, so names stay distinct."""
    return data.decode(encoding_of(data), errors="backslashreplace")


def unzipped(file: IO[bytes]) -> IO[bytes]:
    """A seekable file's content from its start, decompressed if it is gzip."""
    file.seek(0)
    zipped = file.read(len(GZIP)) == GZIP
    file.seek(0)
    return cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb")) if zipped else file
