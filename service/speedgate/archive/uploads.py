"""Take an export that is too large for one request, in parts."""

from datetime import timedelta

from speedgate.archive.checking import read_archive
from speedgate.archive.queries import uploads
from speedgate.archive.records import Archive
from speedgate.db import Database
from speedgate.importing.parsing.source import parse_any_size
from speedgate.model import NotFound, Refused, now
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

PART_BYTES = 16 * 2**20
MOST_PARTS = serialization.MAX_RECORD_BYTES // PART_BYTES
LIFETIME = timedelta(days=1)


def add_part(database: Database, name: str, number: int, data: bytes) -> None:
    if len(data) > PART_BYTES:
        raise Refused(f"a part may have {PART_BYTES >> 20} MiB", "body")
    with database.write() as connection:
        uploads.remove_older(connection, now() - LIFETIME)
        uploads.save(connection, name, number, data)


def joined(database: Database, name: str) -> Archive:
    with database.read() as connection:
        parts = uploads.parts(connection, name)
    if not parts:
        raise NotFound(f"no part of the upload {name} is here: send it again", "name")
    if lacking := set(range(len(parts))) - parts.keys():
        raise Refused(f"the upload lacks its part {min(lacking)}: send that")
    document = parse_any_size(b"".join(parts[number] for number in sorted(parts)))
    if not serialization.is_export(document):
        raise Refused("only an export can be uploaded in parts: split any other file")
    runs = serialization.read_runs(document)
    return read_archive(document, runs, Labels()) or Archive(tuple(runs))


def discard(database: Database, name: str) -> None:
    with database.write() as connection:
        uploads.remove(connection, name)
