"""The commands that a report offers: to measure a row again, and to accept it."""

import re
import shlex
from dataclasses import replace

from speedgate.model import (
    DEFAULT_PROJECT,
    WHOLE_SUITE,
    Policy,
    Preset,
    Quantity,
    Report,
    Result,
    Run,
    abbreviated,
    threshold_text,
)
from speedgate.model.metrics import PEAK_MEMORY


def reproduce_command(run: Run, result: Result, base: str | None, policy: Policy) -> str | None:
    """A command that measures one case again, paired if the run has two sides to pair."""
    if run.tool:
        return None
    if run.python or run.base_python:
        return _submit_command(run, result)
    words = ["speedgate", "run", *filter(None, [run.files.get(result.suite, result.suite)])]
    two_sides = base and run.commit and (base != run.commit or run.dirty)
    if run.paired or (two_sides and result.suite in run.files):
        # Omit the head to measure the reader's checkout: in CI it may be a merge that nobody else
        # has.
        named = run.head_ref not in (None, "HEAD") if run.paired else not run.dirty
        commits = [
            abbreviated(each, for_command=True)
            for each in (base, run.commit if base and named else None)
            if each
        ]
        words = ["speedgate", "compare", *commits, *suite_option(run, result)]
        if policy.threshold != Policy.threshold:
            words += ["--threshold", threshold_text(policy.threshold)]
    return shlex.join(words + case_options(run, result))


def _submit_command(run: Run, result: Result) -> str:
    """Only a worker knows its interpreters' names."""
    given = {
        "--repository": run.repository,
        "--head": run.repository and run.paired and run.commit,
        "--base": run.repository and run.paired and run.base,
        "--commits": run.repository and not run.paired and f"{run.commit}~1..{run.commit}",
        "--python": run.python,
        "--base-python": run.base_python,
        "--pool": run.pool,
    }
    words = [word for name, value in given.items() if value for word in (name, value)]
    return shlex.join(
        ["speedgate", "submit", *run.suites, *words, *case_options(run, result), "--wait"]
    )


def suite_option(run: Run, case: Quantity) -> list[str]:
    """Nothing for a case of --command or --harness, which the run's own options repeat."""
    argument = run.files.get(case.suite, case.suite)
    return ["--suite", argument] if argument else []


def case_options(run: Run, case: Quantity) -> list[str]:
    """The options that make a command measure one case as this run did."""
    words = [*run.options, *([] if case.name == WHOLE_SUITE else ["-k", case.case_id])]
    if case.metric in run.metrics or (case.metric in run.costs and len(run.costs) > 1):
        words += ["--memory"] if case.metric == PEAK_MEMORY.name else ["--metric", case.metric]
    if run.threads:
        words += ["--threads", str(case.params.get("threads", run.threads[0]))]
    if run.preset is not Preset.QUICK:
        words += ["--preset", run.preset]
    for key in sorted(run.overrides.keys() & case.params.keys()):
        words += ["--set", f"{key}={case.params[key]}"]
    return words


RUN_COMMAND = re.compile(
    r"speedgate (accept|gate) \d+(?: --project [\w.-]+)?(?= --(reason|confirm))"
)
"""The start of a command in a report's advice. It names a run, so it works in one place only."""


def run_command(verb: str, run_id: int, project: str) -> str:
    where = "" if project == DEFAULT_PROJECT else f" --project {project}"
    return f"speedgate {verb} {run_id}{where}"


def with_accept_command(report: Report, project: str = DEFAULT_PROJECT) -> Report:
    """Rewrite a stored report's advice for its new run id and project."""
    advice = RUN_COMMAND.sub(
        lambda found: run_command(found[1], report.run, project), report.next_step
    )
    return replace(report, next_step=advice)


def as_served(report: Report, service: str) -> Report:
    """A report as the service at that address gives it: its commands work on any machine."""
    server = f" --server {shlex.quote(service)}"
    advice = RUN_COMMAND.sub(
        lambda found: f"speedgate {found[1]} {report.run}{server}", report.next_step
    )
    rows = tuple(
        replace(row, reproduce=row.reproduce + server)
        if row.reproduce and row.reproduce.startswith("speedgate submit ")
        else row
        for row in report.rows
    )
    return replace(report, next_step=advice, rows=rows, url=f"{service}/runs/{report.run}")
