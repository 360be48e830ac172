"""A run's speedup tables as pages show them: linked, and cut to one page."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from speedgate.model import DEFAULT_BRANCH, Result, Run, Status, StoredResult
from speedgate.model.results import was_checked
from speedgate.render.tables import Cell, Column, Table, Tone
from speedgate.runs.tables import BY_SPEEDUP, Layout, groups, remarks


def page_tables(
    run: Run,
    chosen: Sequence[Result],
    shown: Sequence[StoredResult],
    told: Collection[str] = (),
) -> list[Table]:
    """One page of the tables, with titles and units chosen to suit all of `chosen`.

    `told` holds the titles of results whose messages the page already shows.
    """
    on_page = groups(shown)
    return [
        _table(run, Layout(group), on_page[key], told)
        for key, group in groups(chosen).items()
        if key in on_page
    ]


def history_path(run: Run, result: StoredResult) -> str:
    """The address of this result's series. A paired run's result is on no branch."""
    elsewhere = run.branch != DEFAULT_BRANCH and not run.paired
    return f"/series/{result.series}" + f"?{urlencode({'branch': run.branch})}" * elsewhere


def _table(run: Run, layout: Layout, shown: Sequence[StoredResult], told: Collection[str]) -> Table:
    columns = (*layout.columns, Column("correct"), Column("series"))
    rows = []
    for result in shown:
        (name, *figures), *others = layout.rows(result)
        opener = replace(name, link=f"/runs/{run.id}/results/{result.series}")
        history = Cell("history", Tone.MUTED, history_path(run, result))
        rows.append((opener, *figures, _correctness(run, result), history))
        rows += [(*row, Cell(), Cell()) for row in others]
    # Other tools report no baselines, and many no interval.
    filled = [at for at in range(len(columns)) if any(row[at].text for row in rows)]
    # The speedup and its interval follow the name, where a phone shows them without scrolling.
    leading = [n for at in filled if columns[at].sort == BY_SPEEDUP for n in (at, at + 1)]
    filled.sort(key=lambda at: at not in (0, *leading))
    return Table(
        title=layout.title,
        columns=tuple(columns[at] for at in filled),
        rows=tuple(tuple(row[at] for at in filled) for row in rows),
        remarks=remarks(each for each in shown if each.title not in told),
    )


def _correctness(run: Run, result: Result) -> Cell:
    """Blank for another tool's result, of which nothing is known."""
    if result.status is Status.INCORRECT:
        return Cell("no", Tone.BAD)
    if run.tool or result.status is not Status.OK:
        return Cell()
    if result.output_differs:
        return Cell("differs from the base", Tone.WARN)
    if was_checked(result.checked, has_baseline=bool(result.baselines), message=result.message):
        return Cell("yes")
    return Cell("not checked", Tone.WARN if result.baselines else Tone.MUTED)
