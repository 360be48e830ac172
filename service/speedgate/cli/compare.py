"""The commands that measure one revision against another: compare, selftest and bisect."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.cli.checkout import CheckoutOptions, checkout_of
from speedgate.measure.tables import bisection_document, selftest_document
from speedgate.model import Outcome, Refused, RunStatus
from speedgate.model.metrics import COSTS, metric_named

if TYPE_CHECKING:
    from speedgate.measure.checkout import Checkout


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
    testbed: options.Testbed = None,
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

    checkout = checkout_of(
        given, base_python=base_python, server=server, testbed=testbed, strict=strict
    )
    checkout = replace(checkout, request=replace(checkout.request, **vars(extras)))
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

    checkout = _costs_only(given)
    with Progress() as progress:
        test = selftest.selftest(checkout, trials, progress)
    output.print_either(test, selftest_document(test), as_json)
    raise typer.Exit(1 if test.false_alarms else 0)


def bisect(
    good: Annotated[str, Argument(metavar="GOOD", help="A commit from before the change.")],
    bad: Annotated[str, Argument(metavar="BAD", help="A later commit that has it.")],
    *,
    given: CheckoutOptions,
    improvement: Annotated[
        bool, Option("--improvement", help="Find the commits behind a speedup instead.")
    ] = False,
    profile: Annotated[
        bool, Option("--profile", help="Profile each commit that is found against its parent.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Find the commits behind a slowdown, in every case or in those that -k selects.

    Exits with 4 if there is no slowdown, or no commit can be named.
    """
    from speedgate.cli.progress import Progress
    from speedgate.measure import bisect

    checkout = _costs_only(given)
    with Progress() as progress:
        search = bisect.bisect(
            checkout, good, bad, progress, improvement=improvement, profile=profile
        )
    output.print_either(search, bisection_document(search), as_json)
    raise typer.Exit(0 if search.culprit else Outcome.INCONCLUSIVE.exit_code)


def _costs_only(given: CheckoutOptions) -> "Checkout":
    for name in options.parse_metrics(given.metrics):
        if metric_named(name) not in COSTS:
            raise Refused(f"--metric {name} works with `run` and `compare` only")
    checkout = checkout_of(given)
    costs = tuple(checkout.request.costs)
    return replace(checkout, request=replace(checkout.request, metrics=costs, memory=False))
