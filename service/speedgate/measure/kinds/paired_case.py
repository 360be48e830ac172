"""What pairs of processes have given for one case, and how many pairs it may have."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.estimates import log_ratio
from speedgate.analysis.timing.summary import with_times
from speedgate.analysis.verdicts.evidence import worsening
from speedgate.analysis.verdicts.stopping import SamplingRule
from speedgate.measure.kinds.single import CaseSamples, unmeasured
from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.process import CaseError
from speedgate.measure.processes.turns import typical_waiting
from speedgate.model import BASE, HEAD, Base, Direction, Preset, Result, Status
from speedgate.model.metrics import INSTRUCTIONS


@dataclass(frozen=True)
class PairedBudget:
    first_look: int
    """How many pairs of processes every case gets."""
    seconds: float
    """The shortest sampling time of one case in one pair."""
    budget: float
    """After this many seconds on a suite, no case is sampled beyond its second look."""

    def budget_for(self, suite: SuiteSpec) -> float:
        """A program's pairs are noisier, since it cannot take short turns. Counting is slower."""
        return 3 * self.budget if suite.is_program or suite.meter.counts else self.budget

    def first_look_for(self, metric: str) -> int:
        """Counts have so little noise that half as many pairs will do."""
        return self.first_look // 2 if metric == INSTRUCTIONS else self.first_look


PAIRED_BUDGETS = {Preset.QUICK: PairedBudget(6, 0.04, 10), Preset.FULL: PairedBudget(12, 0.25, 120)}

Tell = Callable[[str, float], None]
"""Hears what is being done, and about what share of the suite's cases is done."""


def share_done(cases: int, unsettled: int, number: int, first_look: int) -> float:
    """As round `number` begins. Each case may need more rounds, so this only approaches 1."""
    return 1 - unsettled / cases * math.exp((1 - number) / first_look)


@dataclass
class PairedCase:
    """One case's progress."""

    case: Result
    rule: SamplingRule
    checks: int
    """In how many processes head is checked and timed without the base, if it needs that."""
    errors: dict[str, CaseError] = field(default_factory=dict)
    turns: dict[str, list[tuple[float, ...]]] = field(default_factory=lambda: {HEAD: [], BASE: []})
    outputs: dict[str, set[str | None]] = field(default_factory=lambda: {HEAD: set(), BASE: set()})
    alone: CaseSamples = field(default_factory=CaseSamples)
    """The samples of head against its own baselines, as in an ordinary run."""
    doubt: str | None = None
    waits: list[float] = field(default_factory=list)
    """For each pair, the share of its turns that threads lost by waiting for a CPU."""

    @property
    def logs(self) -> list[float]:
        """log(head / base) for each pair. A reported figure may be zero or negative."""
        return [
            log_ratio(head, base)
            if min(*head, *base) > 0
            else worsening(base[0], head[0], Direction.LOWER)
            for head, base in zip(self.turns[HEAD], self.turns[BASE], strict=True)
        ]

    @property
    def output_differs(self) -> bool:
        heads, bases = self.outputs[HEAD], self.outputs[BASE]
        return len(heads) == len(bases) == 1 and heads != bases and None not in heads | bases

    @property
    def waiting(self) -> float | None:
        return typical_waiting(self.waits)

    @property
    def needs_own_samples(self) -> bool:
        """Whether head is timed without the base: against its baselines, or because base failed."""
        return len(self.alone.counters) > 1 or BASE in self.errors

    @property
    def wants_alone(self) -> bool:
        """Whether head still has to be checked, or timed without the base."""
        if HEAD in self.errors or not self.checks:
            return False
        sampled = len(self.alone.samples.get(CANDIDATE, ()))
        return sampled < self.checks if self.needs_own_samples else not self.alone.checks

    def result(self) -> Result:
        error = self.errors.get(BASE)
        base = Base(status=error.status, message=str(error)) if error else Base(status=Status.OK)
        if HEAD in self.errors:
            return replace(with_hint(unmeasured(self.case, self.errors[HEAD])), base=base)
        if error:
            return replace(self.alone.result(self.case), base=base)
        if len(self.alone.samples) > 1:
            checked = self.alone.result(self.case)
        else:
            counters = self.alone.counters.get(CANDIDATE, {})
            checked = replace(self.case, counters=counters, checked=self.alone.checked)
        samples = {side: tuple(turns) for side, turns in self.turns.items()}
        if min(map(min, samples[HEAD] + samples[BASE])) <= 0:
            base = replace(base, value=statistics.median(turns[0] for turns in samples[BASE]))
        base = replace(base, rsd=with_times(self.case, samples[BASE]).rsd)
        return replace(
            with_times(checked, samples[HEAD]),
            base=replace(base, log_ratios=tuple(self.logs), output_differs=self.output_differs),
            waiting=self.waiting,
            samples=checked.samples | samples,
            message=self.doubt or self.alone.caution,
        )


def with_hint(failure: Result) -> Result:
    first, newline, rest = (failure.message or "").partition("\n")
    if not any(name in first for name in ("ModuleNotFoundError", "FileNotFoundError")):
        return failure
    hint = (
        "If a dependency is missing, install it, or name the project's environment with --python. "
        "Each side runs in a copy without the files that git ignores: make them with `build`, or "
        "find data from the suite's __file__."
    )
    return replace(failure, message=f"{first}. {hint}{newline}{rest}")
