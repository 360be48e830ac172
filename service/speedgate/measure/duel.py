"""Measure a suite at two revisions, interleaved, in round after round of fresh process pairs."""

import contextlib
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.estimates import log_ratio
from speedgate.analysis.sequential import StoppingRule
from speedgate.analysis.summary import with_times
from speedgate.measure.bench import EFFORTS, Tally, unimportable, unmeasured
from speedgate.measure.pair import BASE, HEAD, Arena, Pair
from speedgate.measure.paired_inspection import inspect_both
from speedgate.measure.process import CaseError
from speedgate.measure.suites import SuiteFile
from speedgate.measure.turns import Arm, describe, interleave
from speedgate.model import Base, Preset, Result, Status

FINGERPRINTED_ROUNDS = 4
LONGEST_SAMPLING = 0.5


@dataclass(frozen=True)
class Pace:
    first_look: int
    """The pairs that every case gets."""
    seconds: float
    """The least sampling budget of one case in one pair."""
    budget: float
    """The seconds after which a suite's suspects get no rounds beyond the second look."""


PACES = {Preset.QUICK: Pace(6, 0.04, 10), Preset.FULL: Pace(12, 0.25, 120)}


@dataclass
class Match:
    """One case's progress."""

    case: Result
    rule: StoppingRule
    errors: dict[str, CaseError] = field(default_factory=dict)
    turns: dict[str, list[tuple[float, ...]]] = field(default_factory=lambda: {HEAD: [], BASE: []})
    outputs: dict[str, set[str | None]] = field(default_factory=lambda: {HEAD: set(), BASE: set()})
    alone: Tally = field(default_factory=Tally)
    """Head against its own baselines, as in an ordinary run."""
    doubt: str | None = None

    @property
    def logs(self) -> list[float]:
        return [log_ratio(*pair) for pair in zip(self.turns[HEAD], self.turns[BASE], strict=True)]

    def wants_solo(self, processes: int) -> bool:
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


class Duel:
    def __init__(self, arena: Arena, suite: SuiteFile, budget: float | None = None) -> None:
        self._arena, self._suite, self._budget = arena, suite, budget
        self.pace = PACES[arena.request.preset]
        self._seconds = self.pace.seconds
        self._processes = EFFORTS[arena.request.preset].processes
        self._rng = random.Random()
        self._pair = Pair(arena, suite, self._rng)
        self.versions: dict[str, dict[str, str]] = {HEAD: {}, BASE: {}}
        self.affordable = 0.0
        """How many pairs the budget would allow if every case were a suspect."""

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
        matches = [Match(case, rule(case)) for case in cases if case.status is Status.OK]
        start, number, budget = time.monotonic(), 0, self._budget or self.pace.budget
        while matches:
            number += 1
            again = ", further rounds" if number > self.pace.first_look else ""
            names = matches[0].case.case_id if len(matches) == 1 else f"{len(matches)} cases"
            tell(f"comparing {names}{again}")
            self._round(matches, number)
            spent = time.monotonic() - start
            if number == self.pace.first_look:
                self.affordable = number * budget / spent
            over = [self._over(match, out_of_time=spent >= budget) for match in matches]
            yield from (match.result() for match, done in zip(matches, over, strict=True) if done)
            matches = [match for match, done in zip(matches, over, strict=True) if not done]

    def inspect(
        self, timings: Iterable[Result], tell: Callable[[str], None]
    ) -> Iterable[list[Result]]:
        """Each case's results, with the profiles and the peak memory that the request asks for."""
        request = self._arena.request
        if request.profile or request.memory:
            return inspect_both(self._arena, self._suite, list(timings), tell)
        return ([timing] for timing in timings)

    def close(self) -> None:
        self._pair.close()

    def _over(self, match: Match, *, out_of_time: bool) -> bool:
        if match.wants_solo(self._processes):
            return False
        return bool(match.errors) or match.rule.settled(match.logs, out_of_time=out_of_time)

    def _round(self, matches: Sequence[Match], number: int) -> None:
        self._pair.ready()
        # Where a pair costs seconds to start, as with torch, it pays to get more out of each.
        worthwhile = min(self._pair.start_up / 3 / len(matches), LONGEST_SAMPLING)
        self._seconds = max(self.pace.seconds, worthwhile)
        for match in matches:
            if not match.errors:
                self._attempt(match, (HEAD, BASE), self._take_turns)
        # These come last, so that until here both processes have done exactly the same.
        for match in matches:
            if number == 1 and BASE not in match.errors and not _is_broken(match):
                self._attempt(match, (BASE,), self._check_base)
            if match.wants_solo(self._processes):
                self._attempt(match, (HEAD,), self._solo)
        if number == 1:
            self._note_imports(matches)
        self._pair.close()

    def _attempt(self, match: Match, sides: Sequence[str], work: Callable[[Match], None]) -> None:
        """Do some work on a case, and charge any error to the side that caused it."""
        self._arena.poll()
        self._pair.ready()
        for side in sides:
            if side in self._pair.errors:
                match.errors[side] = self._pair.errors[side]
            elif not self._pair.lists(side, match.case):
                match.errors[side] = CaseError(Status.SKIPPED, "this revision lists no such case")
        if match.errors.keys() & set(sides):
            return
        try:
            with contextlib.ExitStack() as stack:
                for side in sides:
                    stack.enter_context(self._pair.children[side].releasing())
                work(match)
        except CaseError as error:
            match.errors[self._pair.side_of(error)] = error

    def _take_turns(self, match: Match) -> None:
        arms = {side: Arm(self._pair.children[side], CANDIDATE) for side in self._pair.shuffled()}
        for side, arm in arms.items():
            arm.child.call("the set-up", "set_up", label=match.case.label)
            arm.child.call(describe(CANDIDATE), "first_call", variant=CANDIDATE)
            if len(match.turns[side]) < FINGERPRINTED_ROUNDS:
                match.outputs[side].add(arm.child.call("the check", "fingerprint"))
            arm.child.pause()
        interleave(list(arms.values()), self._seconds, self._rng)
        for side, arm in arms.items():
            match.turns[side].append(tuple(arm.samples))

    def _check_base(self, match: Match) -> None:
        """A base that is fast because it is wrong is no reference."""
        Tally().check(self._pair.children[BASE], match.case)

    def _solo(self, match: Match) -> None:
        match.alone.sample(self._pair.children[HEAD], match.case, self._seconds, self._rng)

    def _note_imports(self, matches: Sequence[Match]) -> None:
        with contextlib.suppress(CaseError):
            for side, child in self._pair.children.items():
                if child.alive:
                    self.versions[side] = child.call("listing the libraries", "versions")
            doubt = self._pair.doubt()
            for match in matches:
                match.doubt = doubt


def _is_broken(match: Match) -> bool:
    return HEAD in match.errors and match.errors[HEAD].status.broken


def _hinted(failure: Result) -> Result:
    first, newline, rest = (failure.message or "").partition("\n")
    if not any(name in first for name in ("ModuleNotFoundError", "FileNotFoundError")):
        return failure
    hint = (
        "Each side runs in a copy without the files that git ignores: make them with `build`, or "
        "find data from the suite's __file__."
    )
    return replace(failure, message=f"{first}. {hint}{newline}{rest}")
