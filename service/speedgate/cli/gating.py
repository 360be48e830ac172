"""speedgate gate"""

from pathlib import Path
from typing import Annotated

from typer import Option

from speedgate.cli import options
from speedgate.cli.backends import connect, wait


def gate(
    run_id: options.RunId,
    waiting: Annotated[bool, Option("--wait", help="Wait for the run to end.")] = False,
    deadline: options.Deadline = None,
    server: options.Server = None,
    threshold: options.Threshold = None,
    strict: options.Strict = False,
    base_branch: options.BaseBranch = None,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
    unfold: options.All = False,
    json_file: options.JsonFile = None,
    markdown_file: options.MarkdownFile = None,
    junit_file: options.JunitFile = None,
    comment: options.Comment = False,
    comment_key: options.CommentKey = "gate",
) -> None:
    """Judge a run against its paired base, or the base branch's earlier runs.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    given = dict(locals())
    from speedgate.cli.policies import load_config, policy_of
    from speedgate.cli.publishing import Outlets

    document = load_config(config, Path.cwd())
    policy = policy_of(document, threshold=threshold, strict=strict, base_branch=base_branch)
    backend = connect(server)
    if waiting:
        wait(backend, run_id, deadline)
    raise Outlets.chosen(given).publish(backend.gate(run_id, policy))
