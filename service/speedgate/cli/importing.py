"""speedgate import"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import Backend, connect
from speedgate.model import Direction, Imported, Run

if TYPE_CHECKING:
    from speedgate.formats.readers import Reading

LISTED = 50

_file = functools.partial(Option, rich_help_panel="Result files")
Branch = Annotated[str | None, _file(metavar="NAME", help="Label the runs with this branch.")]
Commit = Annotated[str | None, _file(metavar="ID", help="Label the runs with this commit.")]
Base = Annotated[str | None, _file(metavar="COMMIT", help="The gate's window ends at this commit.")]
Date = Annotated[str | None, _file(metavar="ISO8601", help="The commit's date.")]
Testbed = Annotated[str | None, _file(metavar="NAME", help="Label the runs with this testbed.")]
Suite = Annotated[str | None, _file(metavar="NAME", help="Put the results in this suite.")]
Unit = Annotated[str | None, _file(metavar="NAME", help="The unit of values that have none.")]
Better = Annotated[
    Direction | None, _file(help="What is better, for metrics that are no times and do not say.")
]
Decimal = Annotated[
    Literal["point", "comma"] | None, _file(help="A table's decimal mark, if it is in doubt.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, _file(help="Day or month first, if a table leaves it in doubt.")
]


def import_(
    paths: Annotated[
        list[str], Argument(metavar="PATH...", help="Result files, folders, or - for stdin.")
    ],
    branch: Branch = None,
    commit: Commit = None,
    base: Base = None,
    date: Date = None,
    testbed: Testbed = None,
    suite: Suite = None,
    unit: Unit = None,
    direction: Better = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Read them, and store nothing.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Store the results of speedgate or of another tool. If one file is faulty, none is stored."""
    from speedgate.cli import files, output, surroundings
    from speedgate.formats.requests import Labels
    from speedgate.report.listings import runs_document

    given = {"branch": branch, "commit": commit, "base": base, "date": date, "testbed": testbed}
    given |= {"suite": suite, "unit": unit, "direction": direction}
    labels = Labels.read(given | {"decimal": decimal, "date_order": date_order})
    with contextlib.ExitStack() as held:
        readings = files.read_all(paths, labels, held=held)
        others = [each for each in readings if not each.whole]
        by_file = surroundings.complete(others, surroundings.Job.of_ci(labels))
        found = [run for runs in by_file for run in runs]
        backend = None if dry_run else connect(server)
        restored = _restore(backend, [each for each in readings if each.whole])
    if backend and others:
        found = store(backend, found)
    found = restored + found
    document = runs_document(found[-LISTED:])
    if len(found) > LISTED:
        document = replace(document, title=f"The last {LISTED} of {len(found):,} runs")
    output.print_either(found, document, as_json)


def store(backend: Backend, runs: list[Run]) -> list[Run]:
    return _announced(backend.store(runs))


def _restore(backend: Backend | None, exports: Sequence["Reading"]) -> list[Run]:
    """The runs of these exports; without their results, if they take more than one part."""
    runs: list[Run] = []
    counts = []
    for number, part in enumerate(part for each in exports for part in each.parts()):
        imported = backend.store_archive(part) if backend else Imported(list(part.runs), None)
        counts.append(imported.new)
        runs += imported.runs
        if number:
            runs = [replace(run, results=()) if run.results else run for run in runs]
    known = counts and None not in counts
    return _announced(Imported(runs, sum(filter(None, counts)) if known else None))


def _announced(imported: Imported) -> list[Run]:
    from speedgate.cli.files import tell
    from speedgate.report.figures import count

    if imported.new is not None:
        old = len(imported.runs) - imported.new
        before = f"; {old:,} had been stored before" if old else ""
        tell(f"Stored {count(imported.new, 'new run')}{before}.")
    return imported.runs
