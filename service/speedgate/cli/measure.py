"""The commands that measure on this machine: run, compare, selftest and bisect."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.measure.tables import bisection_document, selftest_document
from speedgate.model import BUILTIN_NAMES, Outcome, Preset, Refused, Request, RunStatus

if TYPE_CHECKING:
    from speedgate.measure.checkout import Checkout


@dataclass(frozen=True, kw_only=True)
class CheckoutOptions:
    """How to measure revisions of a repository. They override its configuration."""

    suites: Annotated[
        list[str] | None,
        Option("--suite", metavar="FILE.py", help="Repeatable. Default: the configured `suites`."),
    ] = None
    preset: options.PresetOption = Preset.QUICK
    filter: options.Filter = None
    overrides: options.Set = None
    python: Annotated[
        str | None, Option(metavar="PATH", help="Use this interpreter or virtual environment.")
    ] = None
    build: Annotated[
        str | None, Option(metavar="COMMAND", help="Run this once in each revision's tree.")
    ] = None
    budget: Annotated[
        float | None,
        Option(metavar="SECONDS", min=0, help="Time for a suite's rounds. Default: 10; full, 120."),
    ] = None
    timeout: options.Timeout = None
    threshold: options.Threshold = None
    config: options.ConfigFile = None


def run(
    suites: Annotated[
        list[str] | None,
        Argument(metavar="[SUITE|FILE.py]...", help="Default: all the built-in suites."),
    ] = None,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    overrides: options.Set = None,
    timeout: options.Timeout = None,
    testbed: options.Testbed = None,
    branch: options.Branch = None,
    base: options.BaseCommit = None,
    server: options.Server = None,
    as_json: options.Json = False,
    *,
    extras: options.ExtraOptions,
) -> None:
    """Measure suites here, print the speedup table and store the run.

    Exits with 3 if a case is incorrect or fails.
    """
    from speedgate.cli.progress import Progress
    from speedgate.cli.workspace import workspace
    from speedgate.measure.kinds.files import find_suites
    from speedgate.measure.service import run_here
    from speedgate.runs.schemas import Labels
    from speedgate.settings import load_settings

    settings = load_settings(server=server, timeout=timeout, testbed=testbed)
    labels = Labels.read({"branch": branch, "base": base})
    files = find_suites(suites or BUILTIN_NAMES)
    request = Request(
        suites=tuple(file.name for file in files),
        preset=preset,
        filter=filter,
        overrides=options.parse_overrides(overrides),
        **extras.fields(),
    )
    with workspace(settings) as place:
        with Progress() as progress:
            measured = run_here(place.database, settings, request, files, progress, labels)
        kept = place.keep(measured)
    if extras.profile and as_json:
        kept = replace(kept, results=tuple(replace(each, samples={}) for each in measured.results))
    output.print_run(kept, as_json, place.backend)
    raise output.exit_for(kept)


def compare(
    base: Annotated[
        str | None,
        Argument(metavar="[BASE]", help="Resolves to the merge base. Default: CI's base, or main."),
    ] = None,
    head: Annotated[
        str | None, Argument(metavar="[HEAD]", help="Default: the working tree, as it is.")
    ] = None,
    *,
    given: CheckoutOptions,
    base_python: Annotated[
        str | None, Option(metavar="PATH", help="Run the base side in this interpreter instead.")
    ] = None,
    extras: options.ExtraOptions,
    server: options.Server = None,
    strict: options.Strict = False,
    report_to: options.ReportOptions,
) -> None:
    """Measure two revisions interleaved, and judge the change.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    from speedgate.cli.progress import Progress
    from speedgate.cli.publishing import publish
    from speedgate.cli.workspace import workspace
    from speedgate.gate.service import gate
    from speedgate.measure.paired import compare_here

    checkout = _checkout(given, base_python=base_python, server=server, strict=strict)
    checkout = replace(checkout, request=replace(checkout.request, **extras.fields()))
    with workspace(checkout.settings) as place:
        with Progress() as progress:
            base = base or checkout.default_base()
            run = compare_here(place.database, checkout, base, head, progress)
        if run.status is RunStatus.FAILED:
            raise Refused(run.message or "the comparison failed")
        report = place.backend.call(gate, place.keep(run).id, checkout.policy)
    raise publish(report, report_to)


def selftest(
    *,
    given: CheckoutOptions,
    trials: Annotated[int, Option(min=1, help="How many comparisons to make.")] = 10,
    as_json: options.Json = False,
) -> None:
    """Learn the false-alarm rate and the smallest detectable slowdown on this machine.

    Exits with 1 if identical code was ever blocked.
    """
    from speedgate.cli.progress import Progress
    from speedgate.measure import selftest

    checkout = _checkout(given)
    with Progress() as progress:
        test = selftest.selftest(checkout, trials, progress)
    output.print_either(test, selftest_document(test), as_json)
    raise typer.Exit(1 if test.false_alarms else 0)


def bisect(
    good: Annotated[str, Argument(metavar="GOOD", help="A commit at which the case was fast.")],
    bad: Annotated[str, Argument(metavar="BAD", help="A later commit at which it is slow.")],
    *,
    given: CheckoutOptions,
    as_json: options.Json = False,
) -> None:
    """Find the commit behind a slowdown. If there are several cases, select one with -k.

    Exits with 4 if there is no slowdown, or no single commit can be named.
    """
    from speedgate.cli.progress import Progress
    from speedgate.measure import bisect

    checkout = _checkout(given)
    with Progress() as progress:
        search = bisect.bisect(checkout, good, bad, progress)
    output.print_either(search, bisection_document(search), as_json)
    raise typer.Exit(0 if search.culprit else Outcome.INCONCLUSIVE.exit_code)


def _checkout(
    given: CheckoutOptions,
    *,
    base_python: str | None = None,
    server: str | None = None,
    strict: bool = False,
) -> "Checkout":
    """Combine a command's options with the repository's configuration."""
    from speedgate.cli.policies import load_config, policy_of
    from speedgate.measure.checkout import Checkout, interpreter, repository_of, suites_in
    from speedgate.measure.revisions.trees import BuildRecipe
    from speedgate.settings import load_settings

    top = repository_of(given.suites or [])
    config = load_config(given.config, Path.cwd() if Path.cwd().is_relative_to(top) else top)
    suites = suites_in(top, given.suites or [], config.suites)
    policy = policy_of(config, threshold=given.threshold, strict=strict)
    to_reproduce = {
        "--python": given.python,
        "--base-python": base_python,
        "--build": given.build,
        "--config": given.config,
    }
    request = Request(
        suites=tuple(suite.name for suite in suites),
        preset=given.preset,
        filter=given.filter,
        overrides=options.parse_overrides(given.overrides),
        paired=True,
        threshold=policy.threshold,
        options=tuple(str(word) for pair in to_reproduce.items() if pair[1] for word in pair),
    )
    return Checkout(
        top=top,
        suites=suites,
        request=request,
        policy=policy,
        recipe=BuildRecipe.of(given.build or config.build, config.paths),
        settings=load_settings(server=server, timeout=given.timeout),
        python=interpreter("--python", given.python),
        base_python=interpreter("--base-python", base_python),
        budget=given.budget,
    )
