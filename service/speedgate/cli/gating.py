"""speedgate gate"""

from typing import Annotated

import typer
from typer import Option

from speedgate.cli import options
from speedgate.cli.backends import connect, wait


def gate(
    run_id: options.RunId,
    threshold: options.Threshold = None,
    strict: options.Strict = False,
    base_branch: Annotated[
        str | None, Option(metavar="NAME", help="Compare with this branch. Default: main.")
    ] = None,
    waiting: Annotated[bool, Option("--wait", help="Wait for the run to end.")] = False,
    deadline: options.Deadline = None,
    markdown_file: options.MarkdownFile = None,
    unfold: options.All = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Judge a run against the base branch's earlier runs.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    from speedgate.cli import output
    from speedgate.formats.policy import PolicyDocument
    from speedgate.report.gates import gate_document
    from speedgate.report.markdown import markdown

    given = {"threshold": threshold, "strict": strict, "base_branch": base_branch}
    policy = PolicyDocument.read({key: value for key, value in given.items() if value}).policy()
    backend = connect(server)
    if waiting:
        wait(backend, run_id, deadline)
    report = backend.gate(run_id, policy)
    if markdown_file:
        output.write_file(markdown_file, markdown(gate_document(report)))
    if as_json:
        output.print_json(report)
    else:
        output.print_document(gate_document(report), unfold=unfold)
    raise typer.Exit(report.outcome.exit_code)
