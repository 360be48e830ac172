"""speedgate why"""

from enum import StrEnum
from typing import Annotated

from typer import Option

from speedgate.cli import options
from speedgate.cli.backends import connect


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"


def why(
    run_id: options.RunId,
    filter: options.Filter = None,
    baseline: Annotated[
        str | None,
        Option(metavar="NAME", help="Default: a paired run's base, or the fastest baseline."),
    ] = None,
    against: Annotated[
        int | None, Option(metavar="RUN", help="Compare with this run's candidate instead.")
    ] = None,
    whole: Annotated[bool, Option("--all", help="List every line of both profilers.")] = False,
    format: Annotated[Format, Option(help="How to write the tables.")] = Format.TEXT,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Show where the time goes, before and after, in a run made with --profile."""
    from speedgate.cli import output
    from speedgate.formats.requests import Inquiry
    from speedgate.report.breakdowns import why_document
    from speedgate.report.markdown import markdown

    inquiry = Inquiry.read({"case": filter, "baseline": baseline, "against": against})
    explanation = connect(server).explain(run_id, inquiry)
    document = why_document(explanation, whole=whole)
    if format is Format.MARKDOWN and not as_json:
        output.print_text(markdown(document))
    else:
        output.print_either(explanation, document, as_json, unfold=whole)
