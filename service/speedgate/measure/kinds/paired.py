"""Measure a suite at two revisions, interleaved, in round after round of fresh process pairs."""

import contextlib
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.verdicts.stopping import SamplingRule
from speedgate.measure.kinds.paired_case import (
    PAIRED_BUDGETS,
    PairedCase,
    Tell,
    share_done,
    with_hint,
)
from speedgate.measure.kinds.paired_inspection import inspect_both
from speedgate.measure.kinds.single import CaseSamples, unimportable
from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.pair import PairedSetup, ProcessPair
from speedgate.measure.processes.pool import Loader
from speedgate.measure.processes.process import CaseError
from speedgate.measure.processes.turns import BUDGETS, VariantTimer, describe, take_samples
from speedgate.model import BASE, HEAD, Base, Result, Status

FINGERPRINTED_ROUNDS = 4
LONGEST_SAMPLING = 0.5
HOPELESS_WAITING = 0.8
"""If every pair has waited for this share of its time, more pairs would tell nothing."""


class PairedMeasurement:
    def __init__(self, setup: PairedSetup, suite: SuiteSpec, loader: Loader | None = None) -> None:
        self._setup, self._suite = setup, suite
        self._limits = PAIRED_BUDGETS[setup.request.preset]
        self._budget = setup.request.budget or self._limits.budget_for(suite)
        self._first_look = self._limits.first_look_for(suite.meter.metric)
        self._seconds = self._limits.seconds
        self._processes = min(BUDGETS[setup.request.preset].processes, self._first_look)
        self._rng = random.Random()
        self._loader = loader or setup.loader(suite)
        self._pair = ProcessPair(setup, self._loader, self._rng)
        self.versions: dict[str, dict[str, str]] = {HEAD: {}, BASE: {}}
        self.affordable = 0.0
        """How many pairs the budget would allow if every case needed more sampling."""

    def between(self, setup: PairedSetup, cases: Sequence[Result]) -> "PairedMeasurement":
        """A measurement of two other revisions, which loads only these of the listed cases."""
        return PairedMeasurement(setup, self._suite, self._loader.afresh(cases))

    def cases(self) -> list[Result]:
        """The cases of either side; or one result that says why head cannot list them."""
        self._pair.ready()
        if HEAD in self._pair.errors:
            return [_without_base(unimportable(self._suite, self._pair.errors[HEAD]))]
        in_base = (case for case in self._pair.cases[BASE] if case.status is Status.OK)
        listed = {case.key: case for case in (*self._pair.cases[HEAD], *in_base)}
        return [
            case if case.status is Status.OK else _without_base(case) for case in listed.values()
        ]

    def measure(
        self,
        cases: Sequence[Result],
        rule: Callable[[Result], SamplingRule],
        tell: Tell,
    ) -> Iterator[Result]:
        """Give each case's result as soon as it is settled."""
        yield from (case for case in cases if case.status is not Status.OK)
        right = [case for case in cases if case.status is Status.OK]
        states = [PairedCase(case, rule(case), self._processes) for case in right]
        yield from (state.result() for state in self.sample(states, tell))

    def sample(self, states: Sequence[PairedCase], tell: Tell) -> Iterator[PairedCase]:
        """Add pairs to these cases, and give each as soon as it is settled."""
        cases, start, number = [state.case for state in states], time.monotonic(), 0
        while states:
            number += 1
            names = states[0].case.title if len(states) == 1 else f"{len(states)} cases"
            share = share_done(len(cases), len(states), number, self._first_look)
            tell(f"comparing {names}, round {number}", share)
            self._round(states, number)
            self._loader.narrow(cases)
            spent = time.monotonic() - start
            if number == self._first_look:
                self.affordable = number * self._budget / spent
            over = [self._over(state, out_of_time=spent >= self._budget) for state in states]
            yield from (state for state, done in zip(states, over, strict=True) if done)
            states = [state for state, done in zip(states, over, strict=True) if not done]

    def inspect(
        self, timings: Iterable[Result], tell: Callable[[str], None]
    ) -> Iterable[list[Result]]:
        """Each case's results, with the profiles and extra metrics that the request asks for."""
        request = self._setup.request
        if request.profile or self._suite.extra_metrics(request):
            return inspect_both(self._setup, self._loader, list(timings), tell)
        return ([timing] for timing in timings)

    def close(self) -> None:
        self._pair.close()

    def _over(self, state: PairedCase, *, out_of_time: bool) -> bool:
        if state.wants_alone:
            return False
        hopeless = len(state.waits) >= self._first_look and min(state.waits) > HOPELESS_WAITING
        if out_of_time and hopeless:
            return True
        return bool(state.errors) or state.rule.settled(state.logs, out_of_time=out_of_time)

    def _round(self, states: Sequence[PairedCase], number: int) -> None:
        self._pair.ready()
        # If a pair takes seconds to start, as with torch, sample for longer in each.
        worthwhile = min(self._pair.start_up / 3 / len(states), LONGEST_SAMPLING)
        self._seconds = max(self._limits.seconds, worthwhile)
        for state in states:
            if not state.errors:
                self._attempt(state, (HEAD, BASE), self._take_turns)
        # These come last, so that both processes have done exactly the same work before their
        # turns.
        for state in states:
            if number == 1 and state.checks and BASE not in state.errors and not _is_broken(state):
                self._attempt(state, (BASE,), self._check_base)
            if state.wants_alone:
                self._attempt(state, (HEAD,), self._alone)
        if number == 1:
            self._note_imports(states)
        self._pair.close()

    def _attempt(
        self, state: PairedCase, sides: Sequence[str], work: Callable[[PairedCase], None]
    ) -> None:
        """Do some work on a case, and record any error against the side that caused it."""
        self._setup.poll()
        self._pair.ready()
        for side in sides:
            if error := self._pair.lacks(side, state.case):
                state.errors[side] = error
        if state.errors.keys() & set(sides):
            return
        try:
            with contextlib.ExitStack() as stack:
                for side in sides:
                    stack.enter_context(self._pair.children[side].releasing())
                work(state)
        except CaseError as error:
            state.errors[self._pair.side_of(error)] = error

    def _take_turns(self, state: PairedCase) -> None:
        timers = {
            side: VariantTimer(self._pair.children[side], CANDIDATE)
            for side in self._pair.shuffled()
        }
        for side, timer in timers.items():
            timer.child.set_up(state.case)
            timer.child.call(describe(CANDIDATE), "first_call", variant=CANDIDATE)
            if len(state.turns[side]) < FINGERPRINTED_ROUNDS:
                state.outputs[side].add(timer.child.call("the check", "fingerprint"))
            timer.child.pause()
        take_samples(state.case, list(timers.values()), self._seconds, self._rng)
        for side, timer in timers.items():
            state.turns[side].append(timer.samples)
        # One thread's waiting slows both sides alike. With several, one wait can hold up the rest
        # for far longer than the call takes, and the ratio is luck.
        threaded = (timer.waiting for timer in timers.values() if timer.threaded)
        state.waits.append(max(threaded, default=0))

    def _check_base(self, state: PairedCase) -> None:
        """Check the base's output too: it may be fast only because it is wrong."""
        CaseSamples().check(self._pair.children[BASE], state.case)

    def _alone(self, state: PairedCase) -> None:
        head = self._pair.children[HEAD]
        timers = state.alone.check(head, state.case)
        if state.needs_own_samples:
            state.alone.sample(timers, state.case, self._seconds, self._rng)
        elif self._suite.meter.counts or max(state.turns[HEAD][-1]) > LONGEST_SAMPLING:
            head.call("the check", "check_again")
        else:  # Only to see whether many calls make its output wrong.
            state.alone.sample(timers, state.case, self._limits.seconds, self._rng)

    def _note_imports(self, states: Sequence[PairedCase]) -> None:
        with contextlib.suppress(CaseError):
            for side, child in self._pair.children.items():
                if child.alive:
                    self.versions[side] = child.call("listing the libraries", "versions")
            doubt = self._pair.doubt()
            for state in states:
                state.doubt = doubt


def _without_base(failure: Result) -> Result:
    return replace(with_hint(failure), base=Base(status=Status.SKIPPED))


def _is_broken(state: PairedCase) -> bool:
    return HEAD in state.errors and state.errors[HEAD].status.broken
