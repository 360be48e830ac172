"""The commands that queue runs and read stored ones."""

import sys
from typing import Annotated, Literal

from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.cli.backends import Backend, connect, wait
from speedgate.cli.options import Format
from speedgate.cli.run import print_range
from speedgate.diff.tables import comparison_document, flat_comparison
from speedgate.model import DEFAULT_POOL, Preset, Run
from speedgate.model.runs import NO_BUILTIN_SUITES, parse_overrides
from speedgate.profiles.tables import why_document
from speedgate.render.markdown import markdown
from speedgate.render.spreadsheet import spreadsheet
from speedgate.render.text import tell
from speedgate.runs.arrangement import check_across
from speedgate.runs.tables import runs_document, suites_document


def submit(
    suites: Annotated[
        list[str] | None, Argument(metavar="SUITE...", help="As `speedgate suites` lists.")
    ] = None,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    overrides: options.Set = None,
    metrics: options.Metrics = None,
    threads: options.Threads = None,
    budget: options.Budget = None,
    python: Annotated[
        str | None, Option(metavar="NAME", help="Use this, one of a worker's interpreters.")
    ] = None,
    base_python: Annotated[
        str | None, Option(metavar="NAME", help="Compare with this other interpreter.")
    ] = None,
    pool: options.Pool = DEFAULT_POOL,
    repository: Annotated[
        str | None,
        Option(metavar="NAME", help="Measure commits of this, a worker's repository."),
    ] = None,
    head: Annotated[
        str | None, Option(metavar="REF", help="The repository's commit to judge.")
    ] = None,
    base: Annotated[str | None, Option(metavar="REF", help="Its base. Default: main.")] = None,
    commits: options.Commits = None,
    steps: options.Steps = None,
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
    *,
    extras: options.ExtraOptions,
) -> None:
    """Queue a run for a worker."""
    from speedgate.runs.schemas import Submission, check_key

    given: dict[str, object] = {
        "suites": suites or [],
        "preset": preset,
        "filter": filter or None,
        "pool": pool,
    }
    given |= {"repository": repository, "head": head, "base": base, "threshold": threshold}
    given |= {"set": parse_overrides(overrides), "metrics": options.parse_metrics(metrics)}
    given |= {
        "threads": threads or (),
        "budget": budget,
        "python": python,
        "base_python": base_python,
    }
    backend = connect(server)
    submission = Submission.read(given | {"commits": commits, "steps": steps} | vars(extras))
    run = backend.submit(submission, check_key(idempotency_key))
    if not waiting:
        output.print_run(run, as_json, backend)
        return
    print(f"Queued run {run.id}" + (f": {run.url}" if run.url else ""), file=sys.stderr)
    run = wait(backend, run.id, deadline)
    if commits is not None and run.commit is not None:  # The worker has listed the commits.
        others = [wait(backend, each, deadline) for each in _rest_of_range(backend, run)]
        raise print_range([run, *others], as_json)
    output.print_run(run, as_json, backend)
    raise output.exit_for(run)


def _rest_of_range(backend: Backend, first: Run) -> list[int]:
    """The runs that a worker queued for the other commits of a submitted range."""
    from speedgate.measure.backfill import same_work
    from speedgate.runs.schemas import RunFilter
    from speedgate.runs.service import list_runs

    later: list[Run] = []
    before = None
    while page := backend.call(list_runs, RunFilter(limit=500, before=before)):
        later += [run for run in page if run.id > first.id]
        if (before := page[-1].id) <= first.id:
            break
    place = first.repository, first.head_ref, first.pool
    ours = (run for run in later if (run.repository, run.head_ref, run.pool) == place)
    return sorted(run.id for run in ours if run.commit and same_work(run, first))


def runs(
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 20,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the latest runs."""
    from speedgate.runs.schemas import RunFilter
    from speedgate.runs.service import list_runs

    found = connect(server).call(list_runs, RunFilter(limit=limit))
    output.print_either(found, runs_document(found), as_json)


def show(
    run_id: options.RunId,
    format: Annotated[Format, Option(help="How to write the tables.")] = Format.TEXT,
    across: Annotated[
        str | None,
        Option(metavar="PARAMETER", help="Spread this parameter's values across the columns."),
    ] = None,
    samples: Annotated[
        bool, Option("--samples", help="With --json, add raw samples and profiles.")
    ] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Print a run's tables: old against new if it is paired, and its speedups over baselines."""
    from speedgate.gate.run_report import for_sharing, run_spreadsheet
    from speedgate.runs.service import read_run

    backend = connect(server)
    run = backend.call(read_run, run_id, samples=samples)
    check_across(run, across)
    if as_json or format is Format.TEXT:
        output.print_run(run, as_json, backend, across)
    elif format is Format.MARKDOWN:
        output.print_text(
            markdown(for_sharing(output.explained(run, backend, across), run.results))
        )
    else:
        latest = output.latest_report(run, backend)
        output.print_text(spreadsheet(run_spreadsheet(run, run.results, latest)))


def cancel(
    run_id: options.RunId, server: options.Server = None, as_json: options.Json = False
) -> None:
    """Stop a queued or running run. Its results so far stay."""
    from speedgate.runs.service import cancel_run

    backend = connect(server)
    output.print_run(backend.call(cancel_run, run_id), as_json, backend)


def suites(server: options.Server = None, as_json: options.Json = False) -> None:
    """List the suites that can be submitted."""
    from speedgate.workers.suites import list_suites

    found = connect(server).call(list_suites)
    output.print_either(found, suites_document(found), as_json)
    if not any(suite.builtin for suite in found):
        tell(f"note: {NO_BUILTIN_SUITES}")


def diff(
    base: Annotated[
        str, Argument(help="A run's id, a branch or a commit; run:, branch: or commit: says which.")
    ],
    head: Annotated[str, Argument(help="The same. A paired run's id twice gives its two sides.")],
    testbed: Annotated[
        str | None, Option(metavar="NAME", help="Default: one that both sides have.")
    ] = None,
    threshold: Annotated[
        str, Option(metavar="PERCENT", help="The least change that gets a verdict.")
    ] = "5%",
    filter: options.Filter = None,
    format: Annotated[Format, Option(help="How to write the tables.")] = Format.TEXT,
    unfold: Annotated[bool, Option("--all", help="List unchanged rows too.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Compare the stored results of two runs, commits or branches, and measure nothing."""
    from speedgate.diff import service
    from speedgate.diff.schemas import ComparisonQuery

    given = {"base": base, "head": head, "testbed": testbed, "threshold": threshold}
    found = connect(server).call(service.diff, ComparisonQuery.read(given | {"q": filter or None}))
    if as_json or format is Format.TEXT:
        output.print_either(found, comparison_document(found), as_json, unfold=unfold)
    elif format is Format.MARKDOWN:
        output.print_text(markdown(comparison_document(found, fold=not unfold)))
    else:
        output.print_text(spreadsheet(flat_comparison(found)))


def why(
    run_id: options.RunId,
    filter: options.Filter = None,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: a paired run's base, or else every baseline."),
    ] = None,
    against: Annotated[
        int | None, Option(metavar="RUN", help="Compare with this run's candidate instead.")
    ] = None,
    whole: Annotated[bool, Option("--all", help="List every line of both profilers.")] = False,
    format: Annotated[
        Literal["text", "markdown"], Option(help="How to write the tables.")
    ] = "text",
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Show where the time goes, before and after, in a run made with --profile."""
    from speedgate.profiles.schemas import ProfileQuery
    from speedgate.profiles.service import explain

    query = ProfileQuery.read({"case": filter, "baseline": baseline, "against": against})
    explanation = connect(server).call(explain, run_id, **query.model_dump())
    document = why_document(explanation, whole=whole)
    if format == "markdown" and not as_json:
        output.print_text(markdown(document))
    else:
        output.print_either(explanation, document, as_json, unfold=whole)
