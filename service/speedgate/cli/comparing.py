"""The commands that measure one revision against another: compare, selftest and bisect."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from speedgate.cli import options
from speedgate.model import Outcome, Preset, Refused, Request, RunStatus

if TYPE_CHECKING:
    from speedgate.usecases.project import Project

Suites = Annotated[
    list[str] | None,
    Option("--suite", metavar="FILE.py", help="Repeatable. Default: the configured `suites`."),
]
Python = Annotated[
    str | None, Option(metavar="PATH", help="Measure in this interpreter or virtual environment.")
]
Build = Annotated[
    str | None, Option(metavar="COMMAND", help="Run this in each revision's tree, once per commit.")
]
Budget = Annotated[
    float | None,
    Option(metavar="SECONDS", min=0, help="Time for a suite's rounds. Default: 10; full, 120."),
]


def compare(
    base: Annotated[
        str | None,
        Argument(metavar="[BASE]", help="Resolves to the merge base. Default: CI's base, or main."),
    ] = None,
    head: Annotated[
        str | None, Argument(metavar="[HEAD]", help="Default: the working tree, as it is.")
    ] = None,
    suites: Suites = None,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    overrides: options.Set = None,
    profile: options.Profile = False,
    memory: options.Memory = False,
    python: Python = None,
    base_python: Annotated[
        str | None, Option(metavar="PATH", help="Run the base side in this interpreter instead.")
    ] = None,
    build: Build = None,
    budget: Budget = None,
    timeout: options.Timeout = None,
    server: options.Server = None,
    threshold: options.Threshold = None,
    strict: options.Strict = False,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
    unfold: options.All = False,
    json_file: options.JsonFile = None,
    markdown_file: options.MarkdownFile = None,
    junit_file: options.JunitFile = None,
    comment: options.Comment = False,
    comment_key: options.CommentKey = "gate",
) -> None:
    """Measure two revisions interleaved, and judge the change.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    given = dict(locals())
    from speedgate.cli.progress import Progress
    from speedgate.cli.publishing import Outlets
    from speedgate.cli.workspace import workspace
    from speedgate.usecases.paired import compare_here

    project = _project(given)
    with workspace(project.settings) as place:
        with Progress() as progress:
            run = compare_here(
                place.database, project, base or project.default_base(), head, progress
            )
        if run.status is RunStatus.FAILED:
            raise Refused(run.message or "the comparison failed")
        report = place.backend.gate(place.keep(run).id, project.policy)
    raise Outlets.chosen(given).publish(report)


def selftest(
    suites: Suites = None,
    trials: Annotated[int, Option(min=1, help="How many comparisons to make.")] = 10,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    overrides: options.Set = None,
    python: Python = None,
    build: Build = None,
    budget: Budget = None,
    timeout: options.Timeout = None,
    threshold: options.Threshold = None,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Learn the false-alarm rate and the smallest detectable slowdown on this machine.

    Exits with 1 if identical code was ever blocked.
    """
    project = _project(dict(locals()))
    from speedgate.cli import output
    from speedgate.cli.progress import Progress
    from speedgate.report.diagnoses import selftest_document
    from speedgate.usecases import selftest

    with Progress() as progress:
        test = selftest.selftest(project, trials, progress)
    output.print_either(test, selftest_document(test), as_json)
    raise typer.Exit(1 if test.false_alarms else 0)


def bisect(
    good: Annotated[str, Argument(metavar="GOOD", help="A commit at which the case was fast.")],
    bad: Annotated[str, Argument(metavar="BAD", help="A later commit at which it is slow.")],
    filter: Annotated[str | None, Option("-k", metavar="CASE", help="Selects one case.")] = None,
    suites: Suites = None,
    preset: options.PresetOption = Preset.QUICK,
    overrides: options.Set = None,
    python: Python = None,
    build: Build = None,
    budget: Budget = None,
    timeout: options.Timeout = None,
    threshold: options.Threshold = None,
    config: options.ConfigFile = None,
    as_json: options.Json = False,
) -> None:
    """Find the commit behind a slowdown.

    Exits with 4 if there is no slowdown, or no single commit can be named.
    """
    project = _project(dict(locals()))
    from speedgate.cli import output
    from speedgate.cli.progress import Progress
    from speedgate.report.diagnoses import bisection_document
    from speedgate.usecases import bisect

    with Progress() as progress:
        search = bisect.bisect(project, good, bad, progress)
    output.print_either(search, bisection_document(search), as_json)
    raise typer.Exit(0 if search.culprit else Outcome.INCONCLUSIVE.exit_code)


def _project(given: dict[str, Any]) -> Project:
    """The repository's configuration under a command's options, which `given` holds by name."""
    from speedgate.cli.policies import load_config, policy_of
    from speedgate.measure.suites import BUILTIN_NAMES, find_suites
    from speedgate.measure.trees import Recipe
    from speedgate.settings import load_settings
    from speedgate.usecases.project import Project, interpreter, repository_of

    top = repository_of(given["suites"] or [])
    config = load_config(given["config"], Path.cwd() if Path.cwd().is_relative_to(top) else top)
    named = given["suites"] or []
    # A report's commands give paths from the repository's root, and must work in any folder of it.
    suites = find_suites(
        [
            name
            if name in BUILTIN_NAMES or (named and not _only_under(top, name))
            else str(top / name)
            for name in named or config.suites
        ]
    )
    if not suites:
        raise Refused("name a suite with --suite FILE.py, or under `suites` in speedgate.toml")
    policy = policy_of(config, threshold=given["threshold"], strict=given.get("strict"))
    return Project(
        top=top,
        suites=suites,
        request=Request(
            suites=tuple(suite.name for suite in suites),
            preset=given["preset"],
            filter=given["filter"],
            overrides=options.parse_overrides(given["overrides"]),
            profile=given.get("profile", False),
            memory=given.get("memory", False),
            paired=True,
            threshold=policy.threshold,
            options=tuple(
                word
                for name in ("python", "base_python", "build", "config")
                if given.get(name)
                for word in (f"--{name.replace('_', '-')}", str(given[name]))
            ),
        ),
        policy=policy,
        recipe=Recipe.of(given["build"] or config.build, config.paths),
        settings=load_settings(server=given.get("server"), timeout=given["timeout"]),
        python=interpreter("--python", given["python"]),
        base_python=interpreter("--base-python", given.get("base_python")),
        budget=given["budget"],
    )


def _only_under(top: Path, name: str) -> bool:
    return (top / name).exists() and not Path(name).exists()
