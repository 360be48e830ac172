"""speedgate accept and speedgate acceptances"""

from typing import Annotated

from typer import Option

from speedgate.cli import options
from speedgate.cli.backends import connect
from speedgate.model import Acceptance, Refused


def accept(
    run_id: options.RunId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why the cost is intended.")] = None,
    filter: Annotated[
        str | None, Option("-k", metavar="TEXT", help="Only rows whose case or metric has this.")
    ] = None,
    withdraw: Annotated[bool, Option("--withdraw", help="Let them block again.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Let a run's regressions pass the gate, at their present size and on its branch only."""
    from speedgate.formats.acceptances import Decision, Selection

    chosen = {"filter": filter or None}
    if withdraw:
        _print(connect(server).withdraw(run_id, Selection.read(chosen)), "Withdrew ", as_json)
    elif reason is None:
        raise Refused('say why the cost is intended: --reason "TEXT"')
    else:
        decision = Decision.read(chosen | {"reason": reason})
        _print(connect(server).accept(run_id, decision), "Stored ", as_json)


def acceptances(
    branch: Annotated[str | None, Option(metavar="NAME", help="Only this branch's.")] = None,
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 100,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the latest accepted regressions."""
    from speedgate.formats.acceptances import Listing

    listing = Listing.read({"branch": branch, "limit": limit})
    _print(connect(server).acceptances(listing), "", as_json)


def _print(found: list[Acceptance], done: str, as_json: bool) -> None:
    from speedgate.cli import output
    from speedgate.report.acceptances import acceptances_document

    output.print_either(found, acceptances_document(found, done), as_json)
