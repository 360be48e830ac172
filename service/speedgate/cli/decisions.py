"""speedgate hide, speedgate decisions"""

from typing import Annotated

from typer import Argument, Option

from speedgate.cli import options, output
from speedgate.cli.backends import connect
from speedgate.decisions.tables import decisions_document
from speedgate.model import Refused
from speedgate.render.tables import Document, Tone


def hide(
    run_id: Annotated[int | None, Argument(metavar="[RUN]", help="Hide this run.")] = None,
    suite: Annotated[str | None, Option(metavar="NAME", help="Hide this suite.")] = None,
    restore: Annotated[bool, Option("--restore", help="Let it count again.")] = False,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Take a run or a suite out of the histories, the overview and the alerts."""
    from speedgate.decisions import service
    from speedgate.decisions.schemas import Hiding, SuiteHiding

    if (run_id is None) == (suite is None):
        raise Refused("name either a run, or a suite with --suite")
    backend = connect(server)
    answer: object
    if run_id is None:
        given = SuiteHiding.read({"suite": suite, "reason": reason})
        answer = backend.call(service.restore_suite if restore else service.hide_suite, given)
    else:
        operation = service.restore_run if restore else service.hide_run
        answer = backend.call(operation, run_id, Hiding.read({"reason": reason}))
    what = f"The suite {suite}" if run_id is None else f"Run {run_id}"
    title = f"{what} counts again" if restore else f"{what} is hidden. --restore brings it back"
    output.print_either(answer, Document(title, Tone.PLAIN, (), ()), as_json)


def decisions(
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 100,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List who triaged, accepted, withdrew, hid or restored what, newest first."""
    from speedgate.decisions.schemas import DecisionsPage
    from speedgate.decisions.service import list_decisions

    found = connect(server).call(list_decisions, DecisionsPage(limit=limit))
    output.print_either(found, decisions_document(found), as_json)
