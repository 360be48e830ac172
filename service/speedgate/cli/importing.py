"""speedgate import"""

import functools
from dataclasses import replace
from typing import Annotated, Literal

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import Backend, connect
from speedgate.model import Direction, Run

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
    readings = files.read_all(paths, labels)
    by_file = surroundings.complete(readings, surroundings.Job.of_ci(labels))
    found = [run for runs in by_file for run in runs]
    if not dry_run:
        found = store(connect(server), found)
    document = runs_document(found[-LISTED:])
    if len(found) > LISTED:
        document = replace(document, title=f"The last {LISTED} of {len(found):,} runs")
    output.print_either(found, document, as_json)


def store(backend: Backend, runs: list[Run]) -> list[Run]:
    from speedgate.cli.files import tell
    from speedgate.report.figures import count

    imported = backend.store(runs)
    if imported.new is not None:
        old = len(runs) - imported.new
        before = f"; {old:,} had been stored before" if old else ""
        tell(f"Stored {count(imported.new, 'new run')}{before}.")
    return imported.runs
