"""Commands that queue, list, show and cancel runs."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import connect, wait
from speedgate.model import DEFAULT_POOL, Preset, Run


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    CSV = "csv"


def submit(
    suites: Annotated[
        list[str] | None, Argument(metavar="SUITE...", help="As `speedgate suites` lists.")
    ] = None,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    profile: options.Profile = False,
    memory: options.Memory = False,
    pool: options.Pool = DEFAULT_POOL,
    repository: Annotated[
        str | None,
        Option(metavar="NAME", help="Compare two commits of this, a worker's repository."),
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The repository's commit to judge.")
    ] = None,
    base: Annotated[str | None, Option(metavar="REF", help="Its base. Default: main.")] = None,
    threshold: Annotated[
        str | None, Option(metavar="PERCENT", help="Sample until this slowdown can be told.")
    ] = None,
    waiting: Annotated[
        bool, Option("--wait", help="Wait for the results, and exit as `run` does.")
    ] = False,
    deadline: options.Deadline = None,
    idempotency_key: Annotated[
        str | None, Option(metavar="KEY", help="Repeating the command with it queues nothing more.")
    ] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Queue a run for a worker."""
    from speedgate.cli import output
    from speedgate.formats.requests import Submission, check_key

    given = {"suites": suites or [], "preset": preset, "filter": filter or None, "pool": pool}
    given |= {"repository": repository, "head": head, "base": base, "threshold": threshold}
    backend = connect(server)
    submission = Submission.read({**given, "profile": profile, "memory": memory})
    run = backend.submit(submission, check_key(idempotency_key))
    if not waiting:
        output.print_run(run, as_json, backend)
        return
    print(f"Queued run {run.id}", file=sys.stderr)
    run = wait(backend, run.id, deadline)
    output.print_run(run, as_json, backend)
    raise output.exit_for(run)


def runs(
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 20,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the latest runs."""
    _print_runs(connect(server).newest(limit), as_json)


def show(
    run_id: options.RunId,
    format: Annotated[Format, Option(help="How to write the tables.")] = Format.TEXT,
    samples: Annotated[
        bool, Option("--samples", help="With --json, add raw samples and profiles.")
    ] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Print a run's speedup tables."""
    from speedgate.cli import output
    from speedgate.report.flat import flat_run
    from speedgate.report.markdown import markdown
    from speedgate.report.spreadsheet import spreadsheet

    backend = connect(server)
    run = backend.read(run_id, samples=samples)
    if as_json or format is Format.TEXT:
        output.print_run(run, as_json, backend)
    elif format is Format.MARKDOWN:
        output.print_text(markdown(output.explained(run, backend)))
    else:
        output.print_text(spreadsheet(flat_run(run)))


def cancel(
    run_id: options.RunId, server: options.Server = None, as_json: options.Json = False
) -> None:
    """Stop a queued or running run. Its results so far stay."""
    from speedgate.cli import output

    backend = connect(server)
    output.print_run(backend.cancel(run_id), as_json, backend)


def suites(server: options.Server = None, as_json: options.Json = False) -> None:
    """List the suites that can be submitted."""
    from speedgate.cli import output
    from speedgate.report.listings import suites_document

    found = connect(server).suites()
    output.print_either(found, suites_document(found), as_json)


def _print_runs(found: list[Run], as_json: bool) -> None:
    from speedgate.cli import output
    from speedgate.report.listings import runs_document

    output.print_either(found, runs_document(found), as_json)
