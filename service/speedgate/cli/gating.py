"""speedgate gate"""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from speedgate.cli import importing, options
from speedgate.cli.backends import Backend, connect, wait
from speedgate.model import Refused, Run, same_commit

if TYPE_CHECKING:
    from speedgate.cli.surroundings import Job
    from speedgate.formats.requests import Labels

RECENT_RUNS = 100


def gate(
    targets: Annotated[
        list[str],
        Argument(metavar="RUN|FILE...", help="A run's id, or result files to import first."),
    ],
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
    branch: importing.Branch = None,
    commit: importing.Commit = None,
    base: importing.Base = None,
    date: importing.Date = None,
    testbed: importing.Testbed = None,
    suite: importing.Suite = None,
    unit: importing.Unit = None,
    direction: importing.Better = None,
    decimal: importing.Decimal = None,
    date_order: importing.DateOrder = None,
) -> None:
    """Judge a run against its paired base, or the base branch's earlier runs.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    from speedgate.cli.policies import load_config, policy_of
    from speedgate.cli.publishing import Outlets
    from speedgate.formats.requests import Labels
    from speedgate.report.combining import combined

    outlets = Outlets(
        as_json=as_json,
        unfold=unfold,
        json_file=json_file,
        markdown_file=markdown_file,
        junit_file=junit_file,
        comment=comment,
        comment_key=comment_key,
    )
    given = {"branch": branch, "commit": commit, "base": base, "date": date, "testbed": testbed}
    given |= {"suite": suite, "unit": unit, "direction": direction}
    labels = Labels.read(given | {"decimal": decimal, "date_order": date_order})
    document = load_config(config, Path.cwd())
    policy = policy_of(document, threshold=threshold, strict=strict, base_branch=base_branch)
    backend = connect(server)
    ids = [int(each) for each in targets if re.fullmatch(r"\s*[-+]?\d{1,100}\s*", each)]
    if not ids:
        ids = _import(backend, targets, labels, policy.base_branch)
    elif len(targets) > 1:
        raise Refused(f"give one run, or only files: write a file called {ids[0]} as ./{ids[0]}")
    elif named := labels.model_dump(exclude_none=True):
        option = next(iter(named)).replace("_", "-")
        raise Refused(f"--{option} applies to a result file, and {ids[0]} is a stored run")
    elif waiting:
        wait(backend, ids[0], deadline)
    raise outlets.publish(combined([backend.gate(run_id, policy) for run_id in ids]))


def _import(backend: Backend, paths: list[str], labels: Labels, base_branch: str) -> list[int]:
    """Store all of the files' runs, and give those that are to be judged."""
    from speedgate.cli import files, surroundings

    # A file without results is a run that measured nothing, and gets its report.
    readings = files.joined(files.read_all(paths, labels, allow_empty=True))
    if any(each.archive and each.archive.records for each in readings):
        files.tell("note: of an export, `gate` stores only the runs: `import` stores the rest")
    job = surroundings.Job.of_checkout(labels)
    if job.dated and _hides_history(job, backend, base_branch):
        job = job.undated()
    by_file = surroundings.complete(readings, job, gating=True)
    runs = [run for own in by_file for run in own]
    if not runs:
        raise Refused(f"{paths[0]}: it holds no runs")
    newest = surroundings.latest_commit(runs, job)
    judged = {id(run) for own in by_file for run in _latest(own, newest)}
    stored = importing.store(backend, runs)
    ids = (kept.id for run, kept in zip(runs, stored, strict=True) if id(run) in judged)
    return list(dict.fromkeys(ids))


def _hides_history(job: Job, backend: Backend, branch: str) -> bool:
    """Runs that were imported without a commit's date can seem later than the checkout."""
    last = next((run for run in backend.newest(RECENT_RUNS) if run.branch == branch), None)
    limit = job.revision.base_date or job.revision.date
    return last is not None and last.dated_by_clock and last.date > limit


def _latest(runs: list[Run], commit: str | None) -> list[Run]:
    """One file's last run of each suite and testbed: at that commit, if it names commits."""
    if any(run.commit for run in runs):
        runs = [run for run in runs if same_commit(run.commit, commit)]
    else:
        last = max((run.date for run in runs), default=None)
        runs = [run for run in runs if run.date == last]
    in_order = sorted(runs, key=lambda run: run.finished or run.date)
    return list({(run.suites, run.testbed): run for run in in_order}.values())
