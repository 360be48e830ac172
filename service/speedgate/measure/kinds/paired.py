"""Measure a suite at two revisions, interleaved, in round after round of fresh process pairs."""

import contextlib
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.estimates import log_ratio
from speedgate.analysis.timing.summary import with_times
from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.measure.kinds.files import SuiteFile
from speedgate.measure.kinds.paired_inspection import inspect_both
from speedgate.measure.kinds.single import CaseSamples, unimportable, unmeasured
from speedgate.measure.processes.pair import PairedSetup, ProcessPair
from speedgate.measure.processes.process import CaseError
from speedgate.measure.processes.turns import BUDGETS, VariantTimer, describe, interleave
from speedgate.model import BASE, HEAD, Base, Preset, Result, Status

FINGERPRINTED_ROUNDS = 4
LONGEST_SAMPLING = 0.5


@dataclass(frozen=True)
class PairedBudget:
    first_look: int
    """How many pairs of processes every case gets."""
    seconds: float
    """The shortest sampling time of one case in one pair."""
    budget: float
    """After this many seconds on a suite, no case is sampled beyond its second look."""


PAIRED_BUDGETS = {Preset.QUICK: PairedBudget(6, 0.04, 10), Preset.FULL: PairedBudget(12, 0.25, 120)}


@dataclass
class _PairedCase:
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
        return [log_ratio(*pair) for pair in zip(self.turns[HEAD], self.turns[BASE], strict=True)]

    def wants_alone(self, processes: int) -> bool:
        """Whether head still has to be checked, or timed without the base."""
        needed = processes if len(self.alone.samples) > 1 or BASE in self.errors else 1
        return HEAD not in self.errors and len(self.alone.samples.get(CANDIDATE, ())) < needed

    def result(self) -> Result:
        error = self.errors.get(BASE)
        base = Base(status=error.status, message=str(error)) if error else Base(status=Status.OK)
        if HEAD in self.errors:
            return replace(_hinted(unmeasured(self.case, self.errors[HEAD])), base=base)
        if error:
            return replace(self.alone.result(self.case), base=base)
        if len(self.alone.samples) > 1:
            checked = self.alone.result(self.case)
        else:
            checked = replace(self.case, counters=self.alone.counters[CANDIDATE])
        heads, bases = self.outputs[HEAD], self.outputs[BASE]
        differs = len(heads) == len(bases) == 1 and heads != bases and None not in heads | bases
        samples = {side: tuple(turns) for side, turns in self.turns.items()}
        return replace(
            with_times(checked, samples[HEAD]),
            base=replace(base, log_ratios=tuple(self.logs), output_differs=differs),
            samples=checked.samples | samples,
            message=self.doubt or checked.message,
        )


class PairedMeasurement:
    def __init__(self, setup: PairedSetup, suite: SuiteFile, budget: float | None = None) -> None:
        self._setup, self._suite, self._budget = setup, suite, budget
        self.limits = PAIRED_BUDGETS[setup.request.preset]
        self._seconds = self.limits.seconds
        self._processes = BUDGETS[setup.request.preset].processes
        self._rng = random.Random()
        self._pair = ProcessPair(setup, suite, self._rng)
        self.versions: dict[str, dict[str, str]] = {HEAD: {}, BASE: {}}
        self.affordable = 0.0
        """How many pairs the budget would allow if every case needed more sampling."""

    def cases(self) -> list[Result]:
        """The cases of either side; or one result that says why head cannot list them."""
        self._pair.ready()
        if HEAD in self._pair.errors:
            failure = _hinted(unimportable(self._suite, self._pair.errors[HEAD]))
            return [replace(failure, base=Base(status=Status.SKIPPED))]
        listed = {case.key: case for side in (HEAD, BASE) for case in self._pair.cases[side]}
        return list(listed.values())

    def measure(
        self,
        cases: Sequence[Result],
        rule: Callable[[Result], StoppingRule],
        tell: Callable[[str], None],
    ) -> Iterator[Result]:
        """Give each case's result as soon as it is settled."""
        yield from (case for case in cases if case.status is not Status.OK)
        states = [_PairedCase(case, rule(case)) for case in cases if case.status is Status.OK]
        start, number, budget = time.monotonic(), 0, self._budget or self.limits.budget
        while states:
            number += 1
            again = ", further rounds" if number > self.limits.first_look else ""
            names = states[0].case.case_id if len(states) == 1 else f"{len(states)} cases"
            tell(f"comparing {names}{again}")
            self._round(states, number)
            spent = time.monotonic() - start
            if number == self.limits.first_look:
                self.affordable = number * budget / spent
            over = [self._over(state, out_of_time=spent >= budget) for state in states]
            yield from (state.result() for state, done in zip(states, over, strict=True) if done)
            states = [state for state, done in zip(states, over, strict=True) if not done]

    def inspect(
        self, timings: Iterable[Result], tell: Callable[[str], None]
    ) -> Iterable[list[Result]]:
        """Each case's results, with the profiles and extra metrics that the request asks for."""
        request = self._setup.request
        if request.profile or request.metrics:
            return inspect_both(self._setup, self._suite, list(timings), tell)
        return ([timing] for timing in timings)

    def close(self) -> None:
        self._pair.close()

    def _over(self, state: _PairedCase, *, out_of_time: bool) -> bool:
        if state.wants_alone(self._processes):
            return False
        return bool(state.errors) or state.rule.settled(state.logs, out_of_time=out_of_time)

    def _round(self, states: Sequence[_PairedCase], number: int) -> None:
        self._pair.ready()
        # If a pair takes seconds to start, as with torch, sample for longer in each.
        worthwhile = min(self._pair.start_up / 3 / len(states), LONGEST_SAMPLING)
        self._seconds = max(self.limits.seconds, worthwhile)
        for state in states:
            if not state.errors:
                self._attempt(state, (HEAD, BASE), self._take_turns)
        # These come last, so that both processes have done exactly the same work before their
        # turns.
        for state in states:
            if number == 1 and BASE not in state.errors and not _is_broken(state):
                self._attempt(state, (BASE,), self._check_base)
            if state.wants_alone(self._processes):
                self._attempt(state, (HEAD,), self._alone)
        if number == 1:
            self._note_imports(states)
        self._pair.close()

    def _attempt(
        self, state: _PairedCase, sides: Sequence[str], work: Callable[[_PairedCase], None]
    ) -> None:
        """Do some work on a case, and record any error against the side that caused it."""
        self._setup.poll()
        self._pair.ready()
        for side in sides:
            if side in self._pair.errors:
                state.errors[side] = self._pair.errors[side]
            elif not self._pair.lists(side, state.case):
                state.errors[side] = CaseError(Status.SKIPPED, "this revision lists no such case")
        if state.errors.keys() & set(sides):
            return
        try:
            with contextlib.ExitStack() as stack:
                for side in sides:
                    stack.enter_context(self._pair.children[side].releasing())
                work(state)
        except CaseError as error:
            state.errors[self._pair.side_of(error)] = error

    def _take_turns(self, state: _PairedCase) -> None:
        timers = {
            side: VariantTimer(self._pair.children[side], CANDIDATE)
            for side in self._pair.shuffled()
        }
        for side, timer in timers.items():
            timer.child.call("the set-up", "set_up", label=state.case.label)
            timer.child.call(describe(CANDIDATE), "first_call", variant=CANDIDATE)
            if len(state.turns[side]) < FINGERPRINTED_ROUNDS:
                state.outputs[side].add(timer.child.call("the check", "fingerprint"))
            timer.child.pause()
        interleave(list(timers.values()), self._seconds, self._rng)
        for side, timer in timers.items():
            state.turns[side].append(tuple(timer.samples))

    def _check_base(self, state: _PairedCase) -> None:
        """Check the base's output too: it may be fast only because it is wrong."""
        CaseSamples().check(self._pair.children[BASE], state.case)

    def _alone(self, state: _PairedCase) -> None:
        state.alone.sample(self._pair.children[HEAD], state.case, self._seconds, self._rng)

    def _note_imports(self, states: Sequence[_PairedCase]) -> None:
        with contextlib.suppress(CaseError):
            for side, child in self._pair.children.items():
                if child.alive:
                    self.versions[side] = child.call("listing the libraries", "versions")
            doubt = self._pair.doubt()
            for state in states:
                state.doubt = doubt


def _is_broken(state: _PairedCase) -> bool:
    return HEAD in state.errors and state.errors[HEAD].status.broken


def _hinted(failure: Result) -> Result:
    first, newline, rest = (failure.message or "").partition("\n")
    if not any(name in first for name in ("ModuleNotFoundError", "FileNotFoundError")):
        return failure
    hint = (
        "Each side runs in a copy without the files that git ignores: make them with `build`, or "
        "find data from the suite's __file__."
    )
    return replace(failure, message=f"{first}. {hint}{newline}{rest}")
