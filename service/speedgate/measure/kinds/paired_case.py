"""What pairs of processes have given for one case, and how many pairs it may have."""

import statistics
from dataclasses import dataclass, field, replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.estimates import log_ratio
from speedgate.analysis.timing.summary import with_times
from speedgate.analysis.verdicts.evidence import worsening
from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.measure.kinds.single import CaseSamples, unmeasured
from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.process import CaseError
from speedgate.model import BASE, HEAD, Base, Direction, Preset, Result, Status


@dataclass(frozen=True)
class PairedBudget:
    first_look: int
    """How many pairs of processes every case gets."""
    seconds: float
    """The shortest sampling time of one case in one pair."""
    budget: float
    """After this many seconds on a suite, no case is sampled beyond its second look."""

    def budget_for(self, suite: SuiteSpec) -> float:
        """A program cannot take short turns, so its pairs are noisier and it needs more."""
        return 3 * self.budget if suite.is_program else self.budget


PAIRED_BUDGETS = {Preset.QUICK: PairedBudget(6, 0.04, 10), Preset.FULL: PairedBudget(12, 0.25, 120)}


@dataclass
class PairedCase:
    """One case's progress."""

    case: Result
    rule: StoppingRule
    errors: dict[str, CaseError] = field(default_factory=dict)
    turns: dict[str, list[tuple[float, ...]]] = field(default_factory=lambda: {HEAD: [], BASE: []})
    outputs: dict[str, set[str | None]] = field(default_factory=lambda: {HEAD: set(), BASE: set()})
    alone: CaseSamples = field(default_factory=CaseSamples)
    """The samples of head against its own baselines, as in an ordinary run."""
    doubt: str | None = None

    @property
    def logs(self) -> list[float]:
        """log(head / base) for each pair. A reported figure may be zero or negative."""
        return [
            log_ratio(head, base)
            if min(*head, *base) > 0
            else worsening(base[0], head[0], Direction.LOWER)
            for head, base in zip(self.turns[HEAD], self.turns[BASE], strict=True)
        ]

    def wants_alone(self, processes: int) -> bool:
        """Whether head still has to be checked, or timed without the base."""
        needed = processes if len(self.alone.samples) > 1 or BASE in self.errors else 1
        return HEAD not in self.errors and len(self.alone.samples.get(CANDIDATE, ())) < needed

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
        heads, bases = self.outputs[HEAD], self.outputs[BASE]
        differs = len(heads) == len(bases) == 1 and heads != bases and None not in heads | bases
        samples = {side: tuple(turns) for side, turns in self.turns.items()}
        if min(map(min, samples[HEAD] + samples[BASE])) <= 0:
            base = replace(base, value=statistics.median(turns[0] for turns in samples[BASE]))
        return replace(
            with_times(checked, samples[HEAD]),
            base=replace(base, log_ratios=tuple(self.logs), output_differs=differs),
            samples=checked.samples | samples,
            message=self.doubt or checked.message,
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
