"""speedgate import"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.cli.backends import Backend, connect
from speedgate.model import Imported, Run
from speedgate.render.figures import count
from speedgate.render.text import tell
from speedgate.runs.tables import runs_document

if TYPE_CHECKING:
    from speedgate.archive.records import Archive

LISTED = 50


def import_(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Result files, folders, or - for stdin.")
    ],
    *,
    given: options.LabelOptions,
    dry_run: Annotated[bool, Option("--dry-run", help="Read them, and store nothing.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Store the results of speedgate or of another tool. If one file is faulty, none is stored."""
    from speedgate.archive.reading import read_paths
    from speedgate.runs.schemas import Labels

    with read_paths(paths, Labels.read(vars(given))) as parts:
        found = store(None if dry_run else connect(server), parts)
    document = runs_document(found[-LISTED:])
    if len(found) > LISTED:
        document = replace(document, title=f"The last {LISTED} of {len(found):,} runs")
    output.print_either(found, document, as_json)


def store(backend: Backend | None, parts: Iterable["Archive"]) -> list[Run]:
    """Store the parts in order, and say how many runs were new. A dry run has no backend."""
    runs: list[Run] = []
    counts = []
    for number, part in enumerate(parts):
        imported = backend.store(part) if backend else Imported(list(part.runs), None)
        counts.append(imported.new)
        runs += imported.runs
        if number and part.records is not None:  # A large export's results may not fit in memory.
            runs = [replace(run, results=()) if run.results else run for run in runs]
    if None not in counts:
        new = sum(filter(None, counts))
        before = f"; {len(runs) - new:,} had been stored before" if len(runs) > new else ""
        tell(f"Stored {count(new, 'new run')}{before}.")
    return runs
