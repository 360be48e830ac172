"""speedgate gate, speedgate accept, speedgate acceptances"""

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from speedgate.cli import imports, options, output
from speedgate.cli.backends import Backend, connect, wait
from speedgate.gate.tables import acceptances_document
from speedgate.measure.revisions import ci
from speedgate.model import Refused, Report, Run

if TYPE_CHECKING:
    from speedgate.runs.schemas import Labels


def gate(
    targets: Annotated[
        list[str],
        Argument(metavar="RUN|FILE...", help="A run's id, or result files to import first."),
    ],
    waiting: Annotated[bool, Option("--wait", help="Wait for the run to end.")] = False,
    deadline: options.Deadline = None,
    rerun: Annotated[
        str | None,
        Option(metavar="CMD", help="While there are suspects, run this to write FILE again."),
    ] = None,
    confirm: Annotated[
        bool, Option("--confirm", help="Measure RUN's suspects again, here or on its worker.")
    ] = False,
    server: options.Server = None,
    threshold: options.Threshold = None,
    strict: options.Strict = False,
    base_branch: options.BaseBranch = None,
    config: options.ConfigFile = None,
    *,
    report_to: options.ReportOptions,
    given: options.LabelOptions,
) -> None:
    """Judge a run against its paired base, or the base branch's earlier runs.

    Exit codes: 0 pass, 1 regression, 2 error, 3 broken, 4 inconclusive.
    """
    from speedgate.cli.checkout import load_config, policy_of
    from speedgate.cli.publishing import publish
    from speedgate.gate import service
    from speedgate.runs.schemas import Labels
    from speedgate.runs.service import read_run

    labels = Labels.read(vars(given))
    document = load_config(config, Path.cwd())
    policy = policy_of(document, threshold=threshold, strict=strict, base_branch=base_branch)
    backend = connect(server)
    ids = [int(each) for each in targets if re.fullmatch(r"\s*[-+]?\d{1,100}\s*", each)]
    if (rerun is not None and ids) or (confirm and not ids):
        raise Refused(
            "--rerun is for result files, and --confirm for a run that speedgate measured"
        )
    if not ids:
        firsts = _import(backend, targets, labels, policy.base_branch)
        ids = list(dict.fromkeys(each.id for each in firsts))
    elif len(targets) > 1:
        raise Refused(f"give one run, or only files: write a file called {ids[0]} as ./{ids[0]}")
    elif named := labels.model_dump(exclude_none=True):
        option = next(iter(named)).replace("_", "-")
        raise Refused(f"--{option} applies to a result file, and {ids[0]} is a stored run")
    else:
        run = wait(backend, ids[0], deadline) if waiting else None
        if (job := ci.detect()).unmerged:
            run = run or backend.call(read_run, ids[0])
            job.check_measured(run.commit, run.base)

    def judge() -> Report:
        return service.combined([backend.call(service.gate, each, policy) for each in ids])

    if rerun is None and not confirm:
        raise publish(judge(), report_to)
    from speedgate.cli import suspects

    if rerun is not None:
        measure = functools.partial(suspects.rerun, backend, rerun, targets, labels, firsts)
    elif (run := backend.call(read_run, ids[0])).tool:
        raise Refused(f"run {run.id} was imported from {run.tool}: use `gate FILE --rerun 'CMD'`")
    else:
        measure = functools.partial(suspects.confirm, backend, run, server, deadline)
    report, worked = suspects.settled(judge, measure)
    raise publish(report, report_to, worked=worked)


def _import(backend: Backend, paths: list[str], labels: "Labels", base_branch: str) -> list[Run]:
    """Store all of the files' runs, and return those to judge."""
    from speedgate.archive.records import Archive
    from speedgate.importing.gating import read_for_gate
    from speedgate.runs.schemas import RunFilter
    from speedgate.runs.service import list_runs

    latest = backend.call(list_runs, RunFilter(limit=1, branch=base_branch))
    runs, judged = read_for_gate(paths, labels, next(iter(latest), None))
    for index in judged:
        ci.detect().check_measured(runs[index].commit, runs[index].base)
    stored = imports.store(backend, [Archive(tuple(runs))])
    return [stored[index] for index in judged]


def accept(
    run_id: options.RunId,
    reason: Annotated[str | None, Option(metavar="TEXT", help="Why the cost is intended.")] = None,
    filter: Annotated[
        str | None, Option("-k", metavar="TEXT", help="Only rows whose case or metric has this.")
    ] = None,
    withdraw: Annotated[bool, Option("--withdraw", help="Let them block again.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Let a run's regressions pass the gate, at their present size and on its branch only."""
    from speedgate.gate.acceptances import accept_regressions, withdraw_acceptances
    from speedgate.gate.schemas import AcceptanceFilter, Decision

    chosen = {"filter": filter or None}
    if withdraw:
        found = connect(server).call(
            withdraw_acceptances, run_id, AcceptanceFilter.read(chosen | {"reason": reason})
        )
    elif reason is None:
        raise Refused('say why the cost is intended: --reason "TEXT"')
    else:
        decision = Decision.read(chosen | {"reason": reason})
        found = connect(server).call(accept_regressions, run_id, decision)
    document = acceptances_document(found, "Withdrew " if withdraw else "Stored ")
    output.print_either(found, document, as_json)


def acceptances(
    branch: Annotated[str | None, Option(metavar="NAME", help="Only this branch's.")] = None,
    limit: Annotated[int, Option(min=1, max=500, help="How many to list.")] = 100,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List the latest accepted regressions."""
    from speedgate.gate.acceptances import list_acceptances
    from speedgate.gate.schemas import AcceptancesPage

    listing = AcceptancesPage.read({"branch": branch, "limit": limit})
    found = connect(server).call(list_acceptances, listing)
    output.print_either(found, acceptances_document(found), as_json)
