"""What is printed about runs: the lines above a run's tables, its progress, and lists of runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from speedgate.model import Result, Run, RunStatus, Status, Suite, abbreviated
from speedgate.model.names import differences
from speedgate.render.figures import amount, count, times
from speedgate.render.tables import Document, Tone, list_document
from speedgate.runs.outline import Outline

if TYPE_CHECKING:
    from speedgate.runs.schemas import ResultFilter


def run_heading(run: Run, shown: "ResultFilter | None", matches: int) -> Document:
    """A document without its tables. The tally covers the whole run, whatever the filter."""
    broken = run.status is RunStatus.FAILED or any(each.status.broken for each in run.results)
    lead = ["It is hidden." * run.hidden, run.message, tally(run.results), _extent(run), where(run)]
    if shown and (shown.q or shown.filters):
        named = {"search": shown.q} | shown.filters
        terms = ", ".join(f"{name} = {value}" for name, value in named.items() if value)
        lead.append(f"The filter ({terms}) shows {matches:,} of them.")
    return Document(
        title=f"Run {run.id}: {run.status}",
        tone=Tone.BAD if broken else Tone.PLAIN,
        lead=tuple(line for line in lead if line),
        tables=(),
    )


def _extent(run: Run) -> str:
    """What the run has not measured."""
    parts = []
    if run.total and run.done < run.total:
        parts.append(f"{run.total - run.done:,} of its {count(run.total, 'case')} have no result.")
    if run.filter:
        parts.append(f'It measured only the cases whose id contains "{run.filter}".')
    if run.cases:
        parts.append("It measured only the cases that looked slower earlier.")
    return " ".join(parts)


def where(run: Run) -> str:
    """The code and the machine that a run measured."""
    if run.testbed is None:
        return ""
    commit = f" at {abbreviated(run.commit)}" if run.commit else ""
    changes = " with uncommitted changes" if run.dirty else ""
    base = f", side by side with {abbreviated(run.base)}" if run.paired and run.base else ""
    how = f"from {run.tool}" if run.tool else f"a {run.preset} run"
    facts = [f"{name} {value}" for name, value in conditions(run).items()]
    return "; ".join([f"{run.branch}{commit}{changes}{base}", how, run.testbed, *facts])


def conditions(run: Run) -> dict[str, str]:
    """What else shaped the run's figures, by name. Whatever is unset or unknown is left out."""
    facts = {
        "threads": ", ".join(map(str, run.threads)),
        "budget": "" if run.budget is None else f"{run.budget:g} s",
        "python": run.python,
        "base python": run.base_python,
        "load average": "" if run.load is None else f"up to {run.load:.1f}",
    }
    return {name: value for name, value in facts.items() if value}


def tally(results: Sequence[Result]) -> str:
    if not results:
        return ""
    whole = Outline.of(results)
    parts = [f"{whole.statuses[status]} {status}" for status in Status if status in whole.statuses]
    noun = "case" if len(whole.metrics) == 1 else "result"
    doubts = f" ({whole.output_doubts})" if whole.output_doubts else ""
    return f"{count(len(results), noun)}: {', '.join(parts)}{doubts}"


def progress_line(result: Result) -> str:
    if result.value is None:
        return f"{result.title}: {result.status}"
    best = result.headline
    against = f", {times(best.speedup)} over {best.name}" if best else ""
    if best and result.speedup is None:
        against = f", against {amount(best.value, result.unit)} for {best.name}"
    pairs = result.base.log_ratios if result.base else ()
    if pairs:
        against += f" ({len(pairs)} pairs)"
    return f"{result.title}: {amount(result.value, result.unit)}{against}"


def runs_document(runs: Sequence[Run]) -> Document:
    testbeds = differences(run.testbed for run in runs)
    several = len(testbeds) > 1
    place = ("branch", "commit", *["machine"] * several)
    titles = ("run", "status", "suites", "cases", *place, "created (UTC)")
    rows = [
        (
            str(run.id or ""),
            run.status,
            ", ".join(run.suites),
            str(run.done),
            run.branch,
            abbreviated(run.commit) + " (dirty)" * run.dirty,
            *[testbeds.get(run.testbed or "", "")] * several,
            f"{run.created:%Y-%m-%d %H:%M}",
        )
        for run in runs
    ]
    return list_document(count(len(runs), "run"), titles, rows)


def suites_document(suites: Sequence[Suite]) -> Document:
    rows = [(each.name, ", ".join(each.pools) or "no worker", each.description) for each in suites]
    return list_document(count(len(suites), "suite"), ("suite", "queues", "description"), rows)
