"""Read the files that `speedgate gate` is given, and choose which of their runs to judge."""

from collections.abc import Container, Sequence

from speedgate.importing import files
from speedgate.importing.context import CommitContext, complete, latest_commit
from speedgate.model import Refused, Run, same_commit
from speedgate.render.text import tell
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels


def read_for_gate(
    paths: Sequence[str], labels: Labels, last_base_run: Run | None, skipped: Container[str] = ()
) -> tuple[list[Run], list[int]]:
    """All the files' runs, and the indices of those to judge."""
    # A file without results is a run that measured nothing, and it gets a report too.
    read = files.joined(files.read_all(paths, labels, allow_empty=True, skipped=skipped))
    if any(_holds_more_than_runs(each.document) for each in read):
        tell("note: of an export, `gate` stores only the runs: `import` stores the rest")
    context = CommitContext.of_checkout(labels)
    if context.dated and last_base_run and _seems_later(last_base_run, context):
        context = context.undated()
    by_file = complete(read, context, gating=True)
    runs = [run for own in by_file for run in own]
    if not runs:
        raise Refused(f"{paths[0]}: it holds no runs")
    newest = latest_commit(runs, context)
    judged = {id(run) for own in by_file for run in _latest(own, newest)}
    return runs, [index for index, run in enumerate(runs) if id(run) in judged]


def _holds_more_than_runs(document: object) -> bool:
    return serialization.is_export(document) and any(
        name != "runs" and isinstance(value, list) and value for name, value in document.items()
    )


def _seems_later(run: Run, context: CommitContext) -> bool:
    """A run that has the date of its upload can seem newer than the commit being judged.

    Judging by commit dates would then hide that run from the comparison.
    """
    return run.dated_by_clock and run.date > (context.revision.base_date or context.revision.date)


def _latest(runs: list[Run], commit: str | None) -> list[Run]:
    """One file's last run of each suite and testbed, at `commit` if the file names commits."""
    if any(run.commit for run in runs):
        runs = [run for run in runs if same_commit(run.commit, commit)]
    else:
        last = max((run.date for run in runs), default=None)
        runs = [run for run in runs if run.date == last]
    in_order = sorted(runs, key=lambda run: run.finished or run.date)
    return list({(run.suites, run.testbed): run for run in in_order}.values())
