"""Profile and weigh both revisions of a suite's cases, once their duel is over."""

import contextlib
import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from speedgate._benchmark import CANDIDATE
from speedgate.measure import weighing
from speedgate.measure.pair import BASE, HEAD, Arena, Pair
from speedgate.measure.process import CaseError
from speedgate.measure.profiling import Stand, profile
from speedgate.measure.suites import SuiteFile
from speedgate.measure.turns import variants_of
from speedgate.model import Base, Result, Status

PAIRS = 4
"""With fewer, Student's t is so wide that a few pages of noise would hide a doubling."""


def inspect_both(
    arena: Arena, suite: SuiteFile, timings: Sequence[Result], tell: Callable[[str], None]
) -> list[list[Result]]:
    """Each case's results: its timing, with profiles, then its peak memory, as they were asked."""
    results = {each.key: [each] for each in timings}
    right = [each for each in timings if each.status is Status.OK]
    if arena.request.profile:
        with contextlib.closing(Pair(arena, suite, random.Random())) as pair:
            for case in right:
                tell(f"profiling {case.case_id}")
                results[case.key] = [_profiled(pair, case)]
    if arena.request.memory and right:
        tell(f"weighing the memory of {suite.name}")
        scales = Scales(right)
        for _ in range(PAIRS):
            pair = Pair(arena, suite, random.Random(), weighing.THRIFTY)
            with contextlib.closing(pair):
                scales.weigh(pair, arena.poll)
        for case in right:
            results[case.key].append(scales.result(case))
    return list(results.values())


def _has_base(case: Result) -> bool:
    return case.base is not None and case.base.status is Status.OK


def _profiled(pair: Pair, case: Result) -> Result:
    head, base = (Stand(functools.partial(pair.child, side), case) for side in (HEAD, BASE))
    subjects = {variant: (head, variant) for variant in variants_of(case)}
    if _has_base(case):
        subjects[BASE] = (base, CANDIDATE)
    return replace(case, profiles=profile(subjects))


class Scales:
    """The peaks that pairs of processes have given so far, by case and side."""

    def __init__(self, cases: Sequence[Result]) -> None:
        self._cases = cases
        self._peaks: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
        self._errors: dict[tuple[str, str], CaseError] = {}

    def weigh(self, pair: Pair, poll: Callable[[], None]) -> None:
        for case in self._cases:
            poll()
            self._attempt(pair, case, HEAD, variants_of(case))
            if _has_base(case):
                self._attempt(pair, case, BASE, [CANDIDATE])

    def _attempt(self, pair: Pair, case: Result, side: str, variants: Sequence[str]) -> None:
        if (case.key, side) not in self._errors:
            try:
                peaks = weighing.weigh(pair.child(side), case, variants)
                self._peaks[case.key, side].append(peaks)
            except CaseError as error:
                self._errors[case.key, side] = error

    def result(self, case: Result) -> Result:
        base = Base(status=Status.OK) if _has_base(case) else case.base
        if error := self._errors.get((case.key, BASE)):
            base = Base(status=Status.SKIPPED, message=str(error))
        if error := self._errors.get((case.key, HEAD)):
            return replace(weighing.unweighed(case, error), base=base)
        result = weighing.weighed(case, self._peaks[case.key, HEAD])
        if base is None or base.status is not Status.OK:
            return replace(result, base=base)
        heads = result.samples[CANDIDATE]
        bases = tuple((each[CANDIDATE],) for each in self._peaks[case.key, BASE])
        logs = tuple(math.log(a / b) for (a,), (b,) in zip(heads, bases, strict=True))
        samples = result.samples | {HEAD: heads, BASE: bases}
        return replace(result, base=replace(base, log_ratios=logs), samples=samples)
