"""speedgate export, backup, restore and prune. The last three cover every project."""

import contextlib
import gzip
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Annotated

from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.cli.backends import connect, whole_database
from speedgate.model import Refused
from speedgate.render.figures import amount, count
from speedgate.render.text import printable, tell

COUNTED = ("runs", "reports", "acceptances", "pins", "alerts")


def export(
    path: Annotated[
        str, Argument(metavar="[FILE]", help="Compressed if it ends in .gz; - is stdout.")
    ] = "-",
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Write out a project's runs, reports, acceptances, pins and alerts, for `import`."""
    lines = connect(server).export()
    try:
        with contextlib.closing(lines), _atomic_output(path) as file:
            if path.lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                    counts = _copy(lines, packed)
            else:
                counts = _copy(lines, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refused(
            f"cannot write {'the export' if path == '-' else path}: {error.strerror}"
        ) from None
    held = [count(counts[name], name[:-1]) for name in COUNTED if counts[name] or name == "runs"]
    tell(f"Exported {', '.join(held)}. Runs under way and tokens are left out.")
    if as_json and path != "-":
        facts = {"file": path} | {name: counts[name] for name in COUNTED}
        output.print_text(output.json_text(facts))


def _copy(lines: Iterable[str], file: IO[bytes] | gzip.GzipFile) -> Counter[str]:
    """Count the records on the way, and refuse an export that is not whole."""
    from speedgate.archive.lines import read_lines
    from speedgate.runs.serialization import MAX_RECORD_BYTES

    def written() -> Iterator[str]:
        for line in lines:
            file.write(line.encode())
            yield line

    counts: Counter[str] = Counter()
    for number, section, text in read_lines(written()):
        counts[section] += 1
        if len(text) >= MAX_RECORD_BYTES:
            tell(f"warning: line {number} exceeds the limits of `import`, which will refuse it")
    return counts


@contextlib.contextmanager
def _atomic_output(path: str) -> Iterator[IO[bytes]]:
    """Write to a temporary file, and move or copy it to `path` only once it is complete."""
    target = Path(path)
    if path == "-" or (target.exists() and not target.is_file()):  # Such as a pipe.
        with contextlib.ExitStack() as stack:
            outlet = sys.stdout.buffer if path == "-" else stack.enter_context(target.open("wb"))
            spool = stack.enter_context(tempfile.TemporaryFile())
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, outlet)
            outlet.flush()
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".speedgate-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def backup(
    path: Annotated[Path, Argument(metavar="FILE", help="A new file.")],
    as_json: options.Json = False,
) -> None:
    """Copy the database into one file, while the service runs."""
    from speedgate.archive import maintenance

    maintenance.back_up(whole_database(create=False), path)
    size = path.stat().st_size
    _say(f"Wrote {amount(size, 'bytes')} to {path}.", as_json, file=str(path), bytes=size)


def restore(
    path: Annotated[Path, Argument(metavar="FILE", help="A backup, or a home's speedgate.db.")],
    as_json: options.Json = False,
) -> None:
    """Fill a new database from a backup. This also moves from SQLite to PostgreSQL."""
    from speedgate.archive import maintenance
    from speedgate.settings import load_settings

    counts = maintenance.restore(whole_database(), path, load_settings().folder())
    runs, results = counts["run"], counts["result"]
    said = f"Restored {count(runs, 'run')} with {count(results, 'result')}."
    _say(said, as_json, runs=runs, results=results)


def prune(
    older_than: Annotated[str, Option(metavar="DAYS", help="By the commit's date: 90, or 90d.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and drop nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Drop old raw samples. Medians, intervals, speedups and verdicts stay."""
    from speedgate.archive import maintenance

    days = re.fullmatch(r"([0-9]{1,5}) ?(d|days?)?", older_than.strip())
    if days is None:
        raise Refused(f"--older-than takes a number of days, such as 90, not {older_than!r}")
    age = timedelta(days=int(days[1]))
    pruned = maintenance.prune(whole_database(create=False), age, dry_run=dry_run)
    verb = "Would drop" if dry_run else "Dropped"
    _say(f"{verb} the raw samples of {count(pruned, 'result')}.", as_json, results=pruned)


def _say(text: str, as_json: bool, **facts: object) -> None:
    output.print_text(output.json_text(facts) if as_json else f"{printable(text)}\n")
