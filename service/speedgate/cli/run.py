"""speedgate run"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from speedgate.cli import options, output
from speedgate.cli.checkout import CheckoutOptions, MeasureOptions, checkout_of, load_config
from speedgate.model import BUILTIN_NAMES, Outcome, Refused, Run, RunStatus, abbreviated
from speedgate.model.runs import NO_BUILTIN_SUITES
from speedgate.render.figures import count
from speedgate.render.text import tell
from speedgate.runs.tables import runs_document

if TYPE_CHECKING:
    from speedgate.measure.checkout import Checkout
    from speedgate.runs.schemas import CommitRange, Labels
    from speedgate.settings import Settings

WORST_LAST = (0, 4, 3, 2)
"""Exit codes."""


def run(
    suites: Annotated[
        list[str] | None,
        Argument(
            metavar="[SUITE]...", help="Default: the configured suites, or the built-in ones."
        ),
    ] = None,
    *,
    given: MeasureOptions,
    commits: options.Commits = None,
    steps: options.Steps = None,
    testbed: options.Testbed = None,
    branch: options.Branch = None,
    base: options.BaseCommit = None,
    extras: options.ExtraOptions,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Measure suites here, print the speedup table and store the run.

    Exits with 3 if a case is incorrect or fails.
    """
    from speedgate.runs.schemas import CommitRange, Labels
    from speedgate.settings import load_settings

    labels = Labels.read({"branch": branch, "base": base})
    if commits is None and steps is not None:
        raise Refused("--steps says how many of --commits to measure: give those too")
    if commits is not None and base is not None:
        raise Refused("--base applies to one run, and --commits makes several")
    span = None if commits is None else CommitRange.parse(commits, steps)
    settings = load_settings(server=server, timeout=given.timeout, testbed=testbed)
    checkout = checkout_for(suites or [], given, settings, in_history=span is not None)
    checkout = replace(checkout, request=replace(checkout.request, **vars(extras)))
    if span is None:
        raise _run_once(checkout, labels, as_json)
    raise _run_commits(checkout, span, labels, as_json)


def checkout_for(
    named: list[str], given: MeasureOptions, settings: "Settings", *, in_history: bool
) -> "Checkout":
    """A run of the working tree needs no repository, and one of named files no configuration."""
    from speedgate.gate.config import ConfigDocument
    from speedgate.measure.checkout import Checkout
    from speedgate.measure.kinds.discovery import builtin_suites
    from speedgate.measure.revisions import git
    from speedgate.measure.revisions.trees import BuildRecipe

    only_files = named and all(name in BUILTIN_NAMES or Path(name).exists() for name in named)
    unconfigured = only_files and not given.config
    config = ConfigDocument() if unconfigured else load_config(given.config, Path.cwd())
    repository = git.top(Path.cwd())
    top = repository or Path.cwd()
    suites = given.choose(named, top, config)
    if not suites and (in_history or given.build):
        raise Refused(
            "name what to measure with a path, --command or --harness, or list it under `suites` "
            "in speedgate.toml"
        )
    if in_history or given.build or (suites and (config.build or config.paths)):
        built = checkout_of(CheckoutOptions(**vars(given), suites=named), paired=False)
        return replace(built, settings=settings)
    if repository is None and not all(suite.builtin for suite in suites):
        try:
            git.explain_absence(top)
        except Refused as error:
            tell(f"warning: the run will not know its commit or branch, because {error}")
    suites = suites or builtin_suites()
    if not suites:
        raise Refused(f"name a suite, or let `speedgate init` find yours: {NO_BUILTIN_SUITES}")
    return Checkout(
        top=top,
        suites=suites,
        request=given.request(suites, config),
        policy=config.policy(),
        recipe=BuildRecipe(),
        settings=settings,
        python=given.interpreter(settings),
    )


def _run_once(checkout: "Checkout", labels: "Labels", as_json: bool) -> typer.Exit:
    """One run; or, if the suites lie in several repositories, one for each."""
    from speedgate.cli.progress import Progress
    from speedgate.cli.workspace import workspace
    from speedgate.measure.revisions import provenance
    from speedgate.measure.service import run_here

    groups, runs = provenance.by_repository(checkout.suites), []
    with workspace(checkout.settings) as place:
        for suites in groups:
            request = replace(checkout.request, suites=tuple(suite.name for suite in suites))
            part = replace(checkout, suites=suites, request=request)
            in_ci = len(groups) == 1 or provenance.repository(suites) == checkout.top
            with Progress() as progress:
                measured = run_here(place.database, part, progress, labels, in_ci=in_ci)
            runs.append(kept := place.keep(measured))
            if measured.profile and as_json:
                results = tuple(replace(each, samples={}) for each in measured.results)
                runs[-1] = replace(kept, results=results)
    if as_json and runs[1:]:
        output.print_text(output.json_text(runs))
    else:
        for each in runs:
            output.print_run(each, as_json, place.backend)
    return max(map(output.exit_for, runs), key=lambda each: WORST_LAST.index(each.exit_code))


def _run_commits(
    checkout: "Checkout", span: "CommitRange", labels: "Labels", as_json: bool
) -> typer.Exit:
    from speedgate.cli.progress import Progress
    from speedgate.cli.workspace import workspace
    from speedgate.measure import backfill
    from speedgate.runs.schemas import RunFilter
    from speedgate.runs.service import list_runs, read_run

    commits = backfill.commits_in(checkout.top, span)
    newest, named = commits[0], checkout.revision(None, span.last).branch
    branch = labels.branch or backfill.branch_of(
        checkout.top, checkout.policy.base_branch, newest, named
    )
    runs: list[Run] = []
    with workspace(checkout.settings) as place:

        def read(run_id: int) -> Run:
            return place.backend.call(read_run, run_id)

        for number, commit in enumerate(commits, 1):
            earlier = place.backend.call(list_runs, RunFilter(commit=commit, branch=branch))
            stored = backfill.stored_among(earlier, checkout.request, checkout.settings, read)
            state = f"is stored as run {stored.id}" if stored else "is being measured"
            tell(f"Commit {number} of {len(commits)}, {abbreviated(commit)}, {state}.")
            if stored:
                runs.append(stored)
                continue
            revision = backfill.revision_at(checkout.top, commit, branch)
            with Progress() as progress:
                measured = backfill.measure_here(place.database, checkout, revision, progress)
            # A request that fails at the newest commit, such as a mistyped filter, fails at all.
            if measured.status is RunStatus.FAILED and commit == newest:
                raise Refused(f"at {abbreviated(commit)}: {measured.message}")
            runs.append(place.keep(measured))
            if measured.status is RunStatus.CANCELLED:
                tell(f"Run {runs[-1].id} was cancelled. Repeat the command to go on.")
                break
    return print_range(runs, as_json)


def print_range(runs: list[Run], as_json: bool) -> typer.Exit:
    """Old commits may well not build or run, so only a history without any value is a failure."""
    runs = sorted(runs, key=lambda each: each.date)
    output.print_either(runs, runs_document(runs), as_json)
    empty = [run for run in runs if all(each.value is None for each in run.results)]
    if empty:
        how_many = count(len(empty), "commit")
        tell(f"{how_many} gave no value: `speedgate show {empty[-1].id}` says why.")
    if any(run.status is RunStatus.CANCELLED for run in runs):
        return typer.Exit(Outcome.INCONCLUSIVE.exit_code)
    return typer.Exit(Outcome.BROKEN.exit_code if len(empty) == len(runs) else 0)
