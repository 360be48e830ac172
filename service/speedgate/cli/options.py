"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from typer import Argument, Option

from speedgate.model import Direction, Preset
from speedgate.model.metrics import METRIC_NAMES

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
Metrics = Annotated[
    list[str] | None,
    Option(
        "--metric",
        metavar="NAME",
        help=f"What to measure: any of {','.join(METRIC_NAMES)}. Default: time.",
    ),
]
Threads = Annotated[
    str | None, Option(metavar="N,N", help="Measure each case at these thread counts, as in 1,2.")
]
Budget = Annotated[
    float | None,
    Option(metavar="SECONDS", min=0, help="Time for a suite's rounds. Default: by preset."),
]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Limit each set-up, check and call. Default: 60; full, 600."),
]
Testbed = Annotated[
    str | None, Option(metavar="NAME", help="Name this testbed. Default: CPU, threads and OS.")
]
Branch = Annotated[str | None, Option(metavar="NAME", help="Label the run with this branch.")]
BASE_HELP = "Compare with the base branch's runs up to this commit."
BaseCommit = Annotated[str | None, Option("--base", metavar="COMMIT", help=BASE_HELP)]
Commits = Annotated[
    str | None, Option(metavar="A..B", help="Measure each first-parent commit after A, up to B.")
]
Steps = Annotated[
    int | None, Option(metavar="N", min=1, help="Measure only N of them, evenly spaced.")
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
    str | None, _policy(metavar="NAME", help="The branch to compare with. Default: CI's, or main.")
]
ConfigFile = Annotated[
    Path | None, _policy(metavar="FILE", help="Default: speedgate.toml or pyproject.toml.")
]

_report = functools.partial(Option, rich_help_panel="Report")


_file = functools.partial(Option, rich_help_panel="Result files")


@dataclass(frozen=True, kw_only=True)
class ExtraOptions:
    """What to measure beside time. The fields are those of `Request`."""

    profile: Annotated[bool, Option("--profile", help="Record where each variant's time goes.")] = (
        False
    )
    memory: Annotated[bool, Option("--memory", help="The same as --metric peak_memory.")] = False


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    """Where the gate's report goes."""

    as_json: Json = False
    unfold: Annotated[bool, _report("--all", help="List unchanged rows too.")] = False
    json_file: Annotated[
        Path | None, _report("--json-file", metavar="FILE", help="Write it as JSON.")
    ] = None
    markdown_file: Annotated[
        Path | None, _report("--markdown", metavar="FILE", help="Write it as Markdown.")
    ] = None
    junit_file: Annotated[
        Path | None, _report("--junit", metavar="FILE", help="Write it as JUnit XML.")
    ] = None
    comment: Annotated[
        bool, _report("--comment", help="Keep it as a comment on the GitHub pull request.")
    ] = False
    comment_key: Annotated[
        str, _report(metavar="KEY", help="Gives each job of a matrix a comment of its own.")
    ] = "gate"


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """What to assume about result files. The fields are those of `Labels`."""

    branch: Annotated[str | None, _file(metavar="NAME", help="The runs' branch.")] = None
    commit: Annotated[str | None, _file(metavar="ID", help="The runs' commit.")] = None
    base: Annotated[str | None, _file(metavar="COMMIT", help=BASE_HELP)] = None
    date: Annotated[str | None, _file(metavar="ISO8601", help="The commit's date.")] = None
    testbed: Annotated[str | None, _file(metavar="NAME", help="The runs' testbed.")] = None
    suite: Annotated[str | None, _file(metavar="NAME", help="The results' suite.")] = None
    unit: Annotated[str | None, _file(metavar="NAME", help="For values without a unit.")] = None
    direction: Annotated[
        Direction | None,
        _file(help="Which values are better, if the file and its units don't say."),
    ] = None
    decimal: Annotated[
        Literal["point", "comma"] | None, _file(help="A table's decimal mark, if it is in doubt.")
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, _file(help="Day or month first, if a table leaves it open.")
    ] = None


def expanded(command: Callable[..., None]) -> Callable[..., None]:
    """Prepare a command for Typer.

    A parameter whose type is a dataclass becomes one option for each of its fields. A command
    that has --server also gets --project, which sets SPEEDGATE_PROJECT.
    """
    own = inspect.signature(command, eval_str=True).parameters
    groups = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    parameters = [each for name, each in own.items() if name not in groups]
    for group in groups.values():
        parameters += inspect.signature(cast(type, group)).parameters.values()
    if "server" in own:
        kind = Annotated[str | None, Option(metavar="NAME", help="Work in this project.")]
        parameters.append(
            Parameter("project", Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )

    @functools.wraps(command)
    def run(*, project: str | None = None, **given: Any) -> None:
        if project:
            os.environ["SPEEDGATE_PROJECT"] = project
        for name, group in groups.items():
            given[name] = cast(type, group)(
                **{each.name: given.pop(each.name) for each in fields(group)}
            )
        command(**given)

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    return run


def parse_metrics(given: list[str] | None) -> list[str]:
    return " ".join(given or []).replace(",", " ").split()


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    CSV = "csv"
