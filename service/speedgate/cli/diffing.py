"""speedgate diff"""

from typing import Annotated

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import connect
from speedgate.cli.runs import Format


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
    from speedgate.cli import output
    from speedgate.formats.comparisons import Question
    from speedgate.report.comparisons import comparison_document
    from speedgate.report.flat import flat_comparison
    from speedgate.report.markdown import markdown
    from speedgate.report.spreadsheet import spreadsheet

    given = {"base": base, "head": head, "testbed": testbed, "threshold": threshold}
    found = connect(server).diff(Question.read(given | {"q": filter or None}))
    if as_json or format is Format.TEXT:
        output.print_either(found, comparison_document(found), as_json, unfold=unfold)
    elif format is Format.MARKDOWN:
        output.print_text(markdown(comparison_document(found, fold=not unfold)))
    else:
        output.print_text(spreadsheet(flat_comparison(found)))
