"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from speedgate.model import Preset, Refused

RunId = Annotated[int, Argument(metavar="RUN", help="The run's id.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document; progress goes to stderr.")]
Server = Annotated[
    str | None, Option(metavar="URL", help="Use this service instead of the local state.")
]
PresetOption = Annotated[Preset, Option(help="full adds larger cases, processes and samples.")]
Filter = Annotated[
    str | None, Option("-k", metavar="TEXT", help="Only cases whose id contains this text.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Replace a parameter's values. Repeat it for more."),
]
Profile = Annotated[bool, Option("--profile", help="Record where each variant's time goes.")]
Memory = Annotated[bool, Option("--memory", help="Measure each case's peak memory too.")]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Limit each set-up, check and call. Default: 60; full, 600."),
]
Testbed = Annotated[
    str | None, Option(metavar="NAME", help="Name this testbed. Default: CPU, threads and OS.")
]
Branch = Annotated[str | None, Option(metavar="NAME", help="Label the run with this branch.")]
BaseCommit = Annotated[
    str | None, Option("--base", metavar="COMMIT", help="The gate's window ends at this commit.")
]
Pool = Annotated[str, Option(metavar="NAME", help="The queue that workers serve.")]
Deadline = Annotated[
    float | None,
    Option(
        metavar="SECONDS",
        min=0,
        help="Give up after this long. Default: after 10 minutes without a worker.",
    ),
]

_policy = functools.partial(Option, rich_help_panel="Policy")
Threshold = Annotated[
    str | None, _policy(metavar="PERCENT", help="The least slowdown that blocks. Default: 5%.")
]
Strict = Annotated[bool, _policy("--strict", help="Noisy, missing and warning rows do not pass.")]
BaseBranch = Annotated[
    str | None, _policy(metavar="NAME", help="The branch to compare with. Default: main.")
]
ConfigFile = Annotated[
    Path | None, _policy(metavar="FILE", help="Default: speedgate.toml or pyproject.toml.")
]

_report = functools.partial(Option, rich_help_panel="Report")
All = Annotated[bool, _report("--all", help="List unchanged rows too.")]
JsonFile = Annotated[Path | None, _report("--json-file", metavar="FILE", help="Write it as JSON.")]
MarkdownFile = Annotated[
    Path | None, _report("--markdown", metavar="FILE", help="Write it as Markdown.")
]
JunitFile = Annotated[
    Path | None, _report("--junit", metavar="FILE", help="Write it as JUnit XML.")
]
Comment = Annotated[
    bool, _report("--comment", help="Keep it as a comment on the GitHub pull request.")
]
CommentKey = Annotated[
    str, _report(metavar="KEY", help="Gives each job of a matrix a comment of its own.")
]


def with_project(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that has --server the option --project, which stands for the setting."""
    signature = inspect.signature(command, eval_str=True)
    if "server" not in signature.parameters:
        return command

    @functools.wraps(command)
    def within(*, project: str | None, **given: Any) -> None:
        if project:
            os.environ["SPEEDGATE_PROJECT"] = project
        command(**given)

    kind = Annotated[str | None, Option(metavar="NAME", help="Work in this project.")]
    added = inspect.Parameter(
        "project", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
    )
    whole = signature.replace(parameters=[*signature.parameters.values(), added])
    within.__dict__["__signature__"] = whole
    return within


def parse_overrides(pairs: list[str] | None) -> dict[str, tuple[str, ...]]:
    overrides: dict[str, tuple[str, ...]] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise Refused(f"--set {pair}: write KEY=VALUE, as in --set n=1000")
        overrides[key] = tuple(dict.fromkeys((*overrides.get(key, ()), value)))
    return overrides
