"""speedgate backup, restore, prune: each for the whole database, with all its projects."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import operated
from speedgate.model import Refused


def backup(
    path: Annotated[Path, Argument(metavar="FILE", help="A new file.")],
    as_json: options.Json = False,
) -> None:
    """Copy the database into one file, while the service runs."""
    from speedgate.report.figures import amount
    from speedgate.usecases import upkeep

    upkeep.back_up(operated(new=False), path)
    size = path.stat().st_size
    _say(f"Wrote {amount(size, 'bytes')} to {path}.", as_json, file=str(path), bytes=size)


def restore(
    path: Annotated[Path, Argument(metavar="FILE", help="A backup, or a home's speedgate.db.")],
    as_json: options.Json = False,
) -> None:
    """Fill a new database from a backup. This also moves from SQLite to PostgreSQL."""
    from speedgate.report.figures import count
    from speedgate.settings import load_settings
    from speedgate.usecases import upkeep

    counts = upkeep.restore(operated(), path, load_settings().folder())
    runs, results = counts["run"], counts["result"]
    said = f"Restored {count(runs, 'run')} with {count(results, 'result')}."
    _say(said, as_json, runs=runs, results=results)


def prune(
    older_than: Annotated[str, Option(metavar="DAYS", help="By the commit's date: 90, or 90d.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and drop nothing.")] = False,
    as_json: options.Json = False,
) -> None:
    """Drop old raw samples. Medians, intervals, speedups and verdicts stay."""
    from speedgate.report.figures import count
    from speedgate.usecases import upkeep

    days = re.fullmatch(r"([0-9]{1,5}) ?(d|days?)?", older_than.strip())
    if days is None:
        raise Refused(f"--older-than takes a number of days, such as 90, not {older_than!r}")
    pruned = upkeep.prune(operated(new=False), timedelta(days=int(days[1])), dry_run=dry_run)
    verb = "Would drop" if dry_run else "Dropped"
    _say(f"{verb} the raw samples of {count(pruned, 'result')}.", as_json, results=pruned)


def _say(text: str, as_json: bool, **facts: object) -> None:
    from speedgate.cli import output
    from speedgate.report.text import printable

    output.print_text(output.json_text(facts) if as_json else f"{printable(text)}\n")
