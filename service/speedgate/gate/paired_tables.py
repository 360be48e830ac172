"""A paired run's main table: old against new, as a pull request publishes it."""

import statistics
from collections.abc import Iterable, Sequence

from speedgate.analysis.verdicts.judging import judge
from speedgate.gate.evidence import paired_evidence
from speedgate.gate.tables import explanation, verdict_text, verdict_tone
from speedgate.model import TIME, Direction, Policy, Report, Result, Row, Run, threshold_text
from speedgate.render.cases import metric_order
from speedgate.render.figures import Scale, percent, times
from speedgate.render.tables import Cell, Column, Remark, Tone, merged_remarks
from speedgate.runs.arrangement import Arrangement, ResultTable, result_tables
from speedgate.runs.speedups import TONES, group_title, speedup_tables

MOST_WITH_RSD = 2
"""With more blocks than this side by side, the RSDs are left out."""


class PairedTables:
    """The verdicts are those of the run's latest stored report, so the two always agree.

    Without a report, the run is judged at the threshold that it sampled for.
    """

    def __init__(self, run: Run, latest: Report | None) -> None:
        unstored = Policy() if run.threshold is None else Policy(threshold=run.threshold)
        self._policy = latest.policy if latest else unstored
        evidence = paired_evidence(run, self._policy).evidence
        rows = latest.rows if latest else judge(evidence, self._policy)
        self._rows = {row.quantity_key: row for row in rows}
        self._old = {each.result.quantity_key: each.base for each in evidence}
        self._differing = {each.key for each in run.results if each.output_differs}

    @property
    def note(self) -> str:
        """How to read the table."""
        rules = ", unless a rule sets another threshold" if self._policy.rules else ""
        return (
            "Old and new were timed side by side. Above 1× the new code is better. A row is "
            "improved or regressed if its change is proven and at least "
            f"{threshold_text(self._policy.threshold)}{rules}."
        )

    def tables(self, results: Sequence[Result], view: Arrangement) -> list[ResultTable]:
        """Old against new for each suite, and then the new code against its baselines."""
        groups: dict[tuple[str, ...], list[Result]] = {}
        for each in results:
            abreast = view.across is None and metric_order(each) is not None
            key = (each.suite,) if abreast else (each.suite, each.metric, each.unit)
            groups.setdefault(key, []).append(each)
        main = [
            table
            for group in groups.values()
            for table in result_tables(self._title(group), group, self._block, self._remarks, view)
        ]
        return main + speedup_tables(results, view, paired=True)

    def row(self, result: Result) -> Row | None:
        """None if the policy ignores the result, or if both sides skipped it."""
        return self._rows.get(result.quantity_key)

    def old(self, result: Result) -> float | None:
        return self._old.get(result.quantity_key)

    def differs(self, result: Result) -> bool:
        """Whether the case's output differs from the base's. That holds for all its metrics."""
        return result.key in self._differing

    def speedup(self, result: Result) -> float | None:
        """Above 1 is better. Code that may be wrong has none."""
        old, new = self.old(result), result.value
        if not (old and new) or old / new < 0 or self.differs(result):
            return None
        return new / old if result.direction is Direction.HIGHER else old / new

    def _block(self, results: Sequence[Result], abreast: int) -> "_OldAndNew":
        return _OldAndNew(self, results, with_rsd=abreast <= MOST_WITH_RSD)

    def _title(self, group: Sequence[Result]) -> str:
        several = len({(each.metric, each.unit) for each in group}) > 1
        title = f"{group[0].suite if several else group_title(group[0])}: old against new"
        speedups = [ratio for each in group if each.metric == TIME if (ratio := self.speedup(each))]
        if len(speedups) < 2:
            return title
        return f"{title}, average speedup {times(statistics.geometric_mean(speedups))}"

    def _remarks(self, results: Iterable[Result]) -> tuple[Remark, ...]:
        remarks = []
        for result in results:
            row = self.row(result)
            if text := (row and explanation(row)) or result.message:
                tone = verdict_tone(row) if row else TONES[result.status]
                remarks.append(Remark(result.title.removeprefix(f"{result.suite}/"), text, tone))
        return merged_remarks(remarks)


class _OldAndNew:
    """Both sides' figures for one metric."""

    def __init__(self, run: PairedTables, results: Sequence[Result], *, with_rsd: bool) -> None:
        first = results[0]
        values = (value for each in results for value in (run.old(each), each.value))
        self._run, self._unit = run, Scale.for_column(values, first.unit)
        self._with_rsd = with_rsd and any(each.rsd is not None for each in results)
        self.columns: Sequence[Column] = (
            Column(self._unit.short_heading("old"), numeric=True),
            *[Column("RSD", numeric=True)] * self._with_rsd,
            Column(self._unit.short_heading("new"), numeric=True, sort="-value"),
            *[Column("RSD", numeric=True, sort="-rsd")] * self._with_rsd,
            Column("speedup" if first.metric == TIME else "ratio", numeric=True, answer=True),
            Column("verdict", answer=True),
        )

    def rows(self, result: Result) -> list[list[Cell]]:
        old, row, fine = self._run.old(result), self._run.row(result), self._unit.fine
        old_rsd = result.base.rsd if result.base and old is not None else None
        cells = []
        for value, rsd in ((old, old_rsd), (result.value, result.rsd)):
            cells.append(Cell(self._unit.show(value, exact=result.exact)))
            cells += [Cell(percent(rsd, fine=fine))] * self._with_rsd
        if row:
            verdict = Cell(verdict_text(row), verdict_tone(row))
        else:
            verdict = Cell(result.status if result.value is None else "not judged", Tone.MUTED)
        speedup = Cell(times(self._run.speedup(result), fine=fine), verdict.tone)
        if self._run.differs(result):
            speedup = Cell("output differs", Tone.WARN)
        return [[*cells, speedup, verdict]]
