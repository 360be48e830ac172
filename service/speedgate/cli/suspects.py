"""Settle a report's suspects by measuring them again: `gate --rerun` and `gate --confirm`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from speedgate.archive.records import Archive
from speedgate.cli.backends import Backend, Local, wait
from speedgate.cli.checkout import MeasureOptions
from speedgate.gate.service import to_confirm
from speedgate.importing import reruns
from speedgate.model import Outcome, Refused, Report, Run, RunStatus, abbreviated, same_commit
from speedgate.render.figures import count
from speedgate.render.text import tell
from speedgate.runs.schemas import Labels

MOST_RERUNS = 2


def settled(judge: Callable[[], Report], measure: Callable[[Report], None]) -> tuple[Report, bool]:
    """The last report, and whether every rerun worked. A rerun that fails loses no report."""
    report = judge()
    for number in range(1, MOST_RERUNS + 1):
        if not report.suspects or report.outcome in (Outcome.REGRESSION, Outcome.BROKEN):
            break
        how_many = count(len(report.suspects), "suspect")
        tell(f"Measuring {how_many} again ({number} of at most {MOST_RERUNS}).")
        try:
            measure(report)
        except Refused as error:
            tell(f"error: the suspects are not settled: {error}")
            return report, False
        report = judge()
    return report, True


def rerun(
    backend: Backend,
    command: str,
    paths: Sequence[str],
    labels: Labels,
    firsts: Sequence[Run],
    report: Report,
) -> None:
    rows = report.rows if report.shift and report.shift.suspect else report.suspects
    names = list(dict.fromkeys(row.name for row in rows))
    backend.store(Archive(tuple(reruns.rerun(command, names, paths, labels, firsts))))


def confirm(
    backend: Backend, run: Run, server: str | None, deadline: float | None, report: Report
) -> None:
    if run.pool:
        again = wait(backend, backend.confirm(run.id).id, deadline)
    else:
        again = _measure_here(backend, run, server, to_confirm(report, run))
    if again.status is not RunStatus.FINISHED:
        raise Refused(f"run {again.id} {again.status}: {again.message or 'it did not finish'}")
    if (again.commit, again.testbed) != (run.commit, run.testbed):
        raise Refused(
            f"run {again.id} measured another commit, or on another testbed, than run {run.id}"
        )


def _measure_here(backend: Backend, run: Run, server: str | None, cases: tuple[str, ...]) -> Run:
    from speedgate.cli.progress import Progress
    from speedgate.cli.run import checkout_for
    from speedgate.cli.workspace import workspace
    from speedgate.measure.revisions import git, provenance
    from speedgate.measure.service import run_here
    from speedgate.settings import load_settings

    here = provenance.machine()
    if any(run.environment.get(name) != here[name] for name in ("cpu", "threads")):
        raise Refused(f"run {run.id} was measured on another machine ({run.testbed})")
    # An uploaded run may hold anything, and these options name programs to run.
    if run.options and not (isinstance(backend, Local) and backend.measured_here(run.id)):
        raise Refused(
            f"run {run.id} was uploaded, so its {run.options[0]} is not run unasked. Repeat "
            "`speedgate run` yourself, and gate again"
        )
    top = git.top(Path.cwd()) or Path.cwd()
    files = [run.files.get(name) for name in run.suites]
    named = [
        name if file is None else str(top / file)
        for name, file in zip(run.suites, files, strict=True)
        if file != ""
    ]
    settings = load_settings(server=server, testbed=run.testbed)
    checkout = checkout_for(list(dict.fromkeys(named)), _options(run), settings, in_history=False)
    found = provenance.revision(checkout.suites)
    if (run.commit and not same_commit(found.commit, run.commit)) or found.dirty > run.dirty:
        raise Refused(
            f"check out {abbreviated(run.commit)} without changes first: run {run.id} measured that"
        )
    request = replace(
        checkout.request,
        overrides=run.overrides,
        metrics=run.metrics,
        threads=run.threads,
        cases=cases,
        rerun_of=run.rerun_of or run.created,
    )
    labels = Labels.read({"branch": run.branch, "base": run.base})
    with workspace(settings) as place:
        with Progress() as progress:
            measured = run_here(
                place.database, replace(checkout, request=request), progress, labels
            )
        return place.keep(measured)


def _options(run: Run) -> MeasureOptions:
    """The inverse of `MeasureOptions.request`."""
    pairs = list(zip(run.options[::2], run.options[1::2], strict=True))
    last: dict[str, Any] = dict(pairs)
    return MeasureOptions(
        commands=[value for name, value in pairs if name == "--command"],
        harnesses=[value for name, value in pairs if name == "--harness"],
        preset=run.preset,
        filter=run.filter,
        python=last.get("--python"),
        build=last.get("--build"),
        config=Path(last["--config"]) if "--config" in last else None,
    )
