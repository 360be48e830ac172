"""The commands that measure one revision against another: compare, selftest and bisect."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
    from speedgate.cli.progress import Progress
    from speedgate.cli.publishing import Outlets
    from speedgate.cli.workspace import workspace
    from speedgate.usecases.paired import compare_here

    project = _project(
        suites=suites or [],
        preset=preset,
        filter=filter,
        overrides=overrides,
        python=python,
        build=build,
        budget=budget,
        timeout=timeout,
        threshold=threshold,
        config=config,
        base_python=base_python,
        server=server,
        strict=strict,
        profile=profile,
        memory=memory,
    )
    with workspace(project.settings) as place:
        with Progress() as progress:
            run = compare_here(
                place.database, project, base or project.default_base(), head, progress
            )
        if run.status is RunStatus.FAILED:
            raise Refused(run.message or "the comparison failed")
        report = place.backend.gate(place.keep(run).id, project.policy)
    raise Outlets(
        as_json=as_json,
        unfold=unfold,
        json_file=json_file,
        markdown_file=markdown_file,
        junit_file=junit_file,
        comment=comment,
        comment_key=comment_key,
    ).publish(report)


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
    project = _project(
        suites=suites or [],
        preset=preset,
        filter=filter,
        overrides=overrides,
        python=python,
        build=build,
        budget=budget,
        timeout=timeout,
        threshold=threshold,
        config=config,
    )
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
    project = _project(
        suites=suites or [],
        preset=preset,
        filter=filter,
        overrides=overrides,
        python=python,
        build=build,
        budget=budget,
        timeout=timeout,
        threshold=threshold,
        config=config,
    )
    from speedgate.cli import output
    from speedgate.cli.progress import Progress
    from speedgate.report.diagnoses import bisection_document
    from speedgate.usecases import bisect

    with Progress() as progress:
        search = bisect.bisect(project, good, bad, progress)
    output.print_either(search, bisection_document(search), as_json)
    raise typer.Exit(0 if search.culprit else Outcome.INCONCLUSIVE.exit_code)


def _project(
    *,
    suites: list[str],
    preset: Preset,
    filter: str | None,
    overrides: list[str] | None,
    python: str | None,
    build: str | None,
    budget: float | None,
    timeout: float | None,
    threshold: str | None,
    config: Path | None,
    base_python: str | None = None,
    server: str | None = None,
    strict: bool = False,
    profile: bool = False,
    memory: bool = False,
) -> Project:
    """The repository's configuration under a command's options."""
    from speedgate.cli.policies import load_config, policy_of
    from speedgate.measure.suites import BUILTIN_NAMES, find_suites
    from speedgate.measure.trees import Recipe
    from speedgate.settings import load_settings
    from speedgate.usecases.project import Project, interpreter, repository_of

    top = repository_of(suites)
    document = load_config(config, Path.cwd() if Path.cwd().is_relative_to(top) else top)
    # A report's commands give paths from the repository's root, and must work in any folder of it.
    files = find_suites(
        [
            name
            if name in BUILTIN_NAMES or (suites and not _only_under(top, name))
            else str(top / name)
            for name in suites or document.suites
        ]
    )
    if not files:
        raise Refused("name a suite with --suite FILE.py, or under `suites` in speedgate.toml")
    policy = policy_of(document, threshold=threshold, strict=strict)
    repeated = {
        "--python": python,
        "--base-python": base_python,
        "--build": build,
        "--config": config,
    }
    return Project(
        top=top,
        suites=files,
        request=Request(
            suites=tuple(file.name for file in files),
            preset=preset,
            filter=filter,
            overrides=options.parse_overrides(overrides),
            profile=profile,
            memory=memory,
            paired=True,
            threshold=policy.threshold,
            options=tuple(
                word for name, value in repeated.items() if value for word in (name, str(value))
            ),
        ),
        policy=policy,
        recipe=Recipe.of(build or document.build, document.paths),
        settings=load_settings(server=server, timeout=timeout),
        python=interpreter("--python", python),
        base_python=interpreter("--base-python", base_python),
        budget=budget,
    )


def _only_under(top: Path, name: str) -> bool:
    return (top / name).exists() and not Path(name).exists()
