"""Search a range of commits for every one that changed a case. docs/bisect.md has an example.

The search halves the range with quick guesses until one commit is left, and checks that commit
against its parent. It then measures the commits before and after it, and starts again wherever a
case still differs. Only a check names a commit, so a wrong guess costs time and nothing else.
"""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from speedgate.analysis.timing.estimates import estimate
from speedgate.analysis.verdicts.evidence import LOOKS, tail_for
from speedgate.analysis.verdicts.stopping import SamplingRule, StoppingRule
from speedgate.model import Culprit, Effect, Probe, ProbeKind, SuspectRange

SURE = 3
"""A guess is taken once it is this many standard errors from being wrong."""
MOST_GUESSING = 12
"""The most pairs for one guess."""
NEGLIGIBLE = 1 / 4
"""A step under this share of a case's whole change is followed only if it shows at once."""


@dataclass(frozen=True)
class Target:
    """One case, as the search sees it."""

    sign: int
    """1 if the search is for a rise in its value, and -1 for a fall."""
    rule: StoppingRule
    """The rule by which a comparison would sample it."""
    whole: Sequence[float] = ()
    """The log ratios over the whole range, once they are known. They tell its noise."""

    @property
    def bar(self) -> float:
        return math.log1p(self.rule.threshold)

    def size(self, logs: Sequence[float]) -> float:
        return self.sign * statistics.median(logs)

    def doubt(self, logs: Sequence[float]) -> float:
        """How far `size` may be off. One pair has no spread, so that of `whole` stands in."""
        noise = max(statistics.stdev(each) for each in (self.whole, logs) if len(each) > 1)
        return SURE * noise / math.sqrt(len(logs))

    def is_negligible(self, size: float, doubt: float) -> bool:
        """Whether a step shows no sign of reaching the threshold, and surely is not a large one."""
        largest = max(self.bar, NEGLIGIBLE * self.size(self.whole))
        return size < max(self.bar, doubt / 2) and size + doubt <= largest


@dataclass(frozen=True)
class Proving:
    """Sample as a comparison does, but stop sooner where the answer is plain."""

    target: Target

    def settled(self, logs: Sequence[float], *, out_of_time: bool = False) -> bool:
        target, rule = self.target, self.target.rule
        signed = [target.sign * each for each in logs]
        noise_known = len(logs) > 1 and target.whole
        if noise_known and target.is_negligible(target.size(logs), target.doubt(logs)):
            return True
        if len(logs) in (max(rule.first // 2, 3), rule.first):
            step = estimate(signed)
            if step.mean - step.margin(tail_for(rule.rows, LOOKS)) > target.bar:
                return True
        return rule.settled(signed, out_of_time=out_of_time)


@dataclass(frozen=True)
class Guessing:
    """Sample the first half of a range until one of the halves surely holds part of `step`."""

    target: Target
    step: float

    def settled(self, logs: Sequence[float], *, out_of_time: bool = False) -> bool:
        share, doubt = self.target.size(logs) / self.step, self.target.doubt(logs) / abs(self.step)
        return len(logs) >= MOST_GUESSING or max(share, 1 - share) - doubt > 1 / 4


class History(Protocol):
    def parents(self, commit: str) -> Sequence[str]: ...

    def path(self, old: str, new: str) -> list[str]:
        """A line of commits, each a parent of the next, from the two's merge base to `new`."""


Measure = Callable[[ProbeKind, str, str, Mapping[str, SamplingRule]], list[Probe]]
"""Measures the second commit against the first, sampling each named case by its own rule."""
Finding = Culprit | SuspectRange


class Search:
    """Given the same answers it asks the same questions, so stored probes let it resume."""

    def __init__(self, targets: Mapping[str, Target], history: History, measure: Measure) -> None:
        self._targets, self._history, self._measure = dict(targets), history, measure
        self._failures: set[tuple[str, str | None]] = set()

    def findings(self, whole: Sequence[Probe]) -> Iterator[Finding]:
        """Explain the cases that differ in `whole`, which measured both ends of the range."""
        for each in whole:
            self._targets[each.case] = replace(self._targets[each.case], whole=each.log_ratios)
        path = self._history.path(whole[0].against, whole[0].commit)
        if path[0] != whole[0].against:  # A force-push. The commits that it dropped are not here.
            whole = self._rest(path, [each.case for each in whole if each.differs])
        return self._explain(path, whole)

    def _follow(self, path: list[str], probes: Sequence[Probe]) -> Iterator[Finding]:
        """Like `_explain`. But a move the other way, such as a revert, may hide a smaller step."""
        yield from self._explain(path, probes)
        opposite = [each for each in probes if not each.failed_at and self._went_back(each)]
        if opposite and len(path) > 2:
            low, high = self._likeliest(path, min(opposite, key=self._size))
            for side in (path[: low + 1], path[high:]):
                yield from self._follow(side, self._rest(side, [each.case for each in opposite]))

    def _explain(self, path: list[str], probes: Sequence[Probe]) -> Iterator[Finding]:
        """Explain the cases that differ in `probes`, which measured the ends of `path`."""
        proofs = [each for each in probes if each.differs]
        if len(path) < 2 or not proofs:
            return
        explained: set[str] = set()
        for finding in self._split(path, proofs):
            explained.update(each.case for each in finding.effects)
            yield finding
        if left := [each for each in proofs if each.case not in explained]:
            yield self._range(path, left, hidden=False)

    def _split(self, path: list[str], proofs: Sequence[Probe]) -> Iterator[Finding]:
        """Cut the path at the likeliest commit, and look at that and at both sides of it."""
        low, high = self._likeliest(path, max(proofs, key=self._size))
        checks = self._prove(ProbeKind.CHECK, path[low], path[high], [p.case for p in proofs])
        if differing := [each for each in checks if each.differs]:
            if high - low > 1:
                yield self._range(path[low : high + 1], differing, hidden=True)
            else:
                yield from self._blame(differing)
        measured = [each.case for each in checks if not each.failed_at]
        before = self._rest(path[: low + 1], measured)
        yield from self._follow(path[: low + 1], before)
        parts = [each for each in (*checks, *before) if not each.failed_at]
        left = [p.case for p in proofs if p.case in measured and not self._adds_up(p, parts)]
        yield from self._follow(path[high:], self._rest(path[high:], left))
        # A case that fails at the cut needs another one.
        failed = {each.case for each in checks if each.failed_at in path[1:-1]}
        yield from self._explain(path, [each for each in proofs if each.case in failed])

    def _likeliest(self, path: list[str], proof: Probe) -> tuple[int, int]:
        """The places of two commits with the change, and no measurable commit, between them."""
        case, target, step = proof.case, self._targets[proof.case], self._size(proof)
        low, high = 0, len(path) - 1
        while inside := [i for i in range(low + 1, high) if (case, path[i]) not in self._failures]:
            middle, rules = inside[(len(inside) - 1) // 2], {case: Guessing(target, step)}
            (probe,) = self._measure(ProbeKind.HALF, path[low], path[middle], rules)
            if probe.failed_at:
                self._failures.add((case, path[middle]))
            elif (size := self._size(probe)) / step > 1 / 2:
                high, step = middle, size
            else:
                low, step = middle, step - size
        return low, high

    def _blame(self, checks: Sequence[Probe]) -> Iterator[Culprit]:
        """Name the checked commit. If it is a merge, the culprits on its branch come first."""
        commit, parent = checks[0].commit, checks[0].against
        inside: list[Effect] = []
        for other in (each for each in self._history.parents(commit) if each != parent):
            branch = self._history.path(parent, other)
            for finding in self._explain(branch, self._rest(branch, [p.case for p in checks])):
                if isinstance(finding, Culprit):
                    inside += finding.effects
                    yield finding
        if effects := self._effects([each for each in checks if self._exceeds(each, inside)]):
            subject = checks[0].subject
            yield Culprit(
                **vars(effects[0]), commit=commit, subject=subject, parent=parent, effects=effects
            )

    def _range(self, path: list[str], proofs: Sequence[Probe], *, hidden: bool) -> SuspectRange:
        effects, (parent, *commits) = self._effects(proofs), path
        return SuspectRange(
            **vars(effects[0]),
            commits=tuple(commits),
            parent=parent,
            hidden=hidden,
            effects=effects,
        )

    def _prove(self, kind: ProbeKind, old: str, new: str, cases: Sequence[str]) -> list[Probe]:
        probes = self._measure(kind, old, new, {c: Proving(self._targets[c]) for c in cases})
        self._failures.update((each.case, each.failed_at) for each in probes)
        return probes

    def _rest(self, path: list[str], cases: Sequence[str]) -> list[Probe]:
        wanted = len(path) > 1 and cases
        return self._prove(ProbeKind.REST, path[0], path[-1], cases) if wanted else []

    def _adds_up(self, total: Probe, parts: Sequence[Probe]) -> bool:
        """Whether a case's parts account for its change, so that no other needs measuring."""
        target, own = self._targets[total.case], [p for p in parts if p.case == total.case]
        doubt = math.hypot(*(target.doubt(each.log_ratios) for each in (total, *own)))
        return target.is_negligible(abs(self._size(total) - sum(map(self._size, own))), doubt)

    def _went_back(self, probe: Probe) -> bool:
        target = self._targets[probe.case]
        return self._size(probe) + target.doubt(probe.log_ratios) < -target.bar

    def _exceeds(self, merge: Probe, inside: Sequence[Effect]) -> bool:
        """Whether a merge changed a case by clearly more than its branch's culprits did."""
        target, size = self._targets[merge.case], self._size(merge)
        parts = [magnitude(each) for each in inside if each.case == merge.case]
        least = max(target.bar, NEGLIGIBLE * size, 2 * target.doubt(merge.log_ratios))
        return not parts or size - sum(parts) > least

    def _size(self, probe: Probe) -> float:
        return self._targets[probe.case].size(probe.log_ratios)

    def _effects(self, proofs: Sequence[Probe]) -> tuple[Effect, ...]:
        return tuple(
            Effect(case=each.case, change=each.change or 0, low=each.low or 0, high=each.high or 0)
            for each in sorted(proofs, key=self._size, reverse=True)
        )


def magnitude(effect: Effect) -> float:
    """For sorting: doubling and halving are equally large."""
    return abs(math.log1p(effect.change)) if effect.change > -1 else math.inf


def with_culprit(culprits: Sequence[Culprit], new: Culprit) -> tuple[Culprit, ...]:
    """The culprits, largest change first. One that is found again for other cases is joined."""
    same = [*(each for each in culprits if each.commit == new.commit), new]
    effects = {effect.case: effect for each in same for effect in each.effects}.values()
    joined = replace(
        max(same, key=magnitude), effects=tuple(sorted(effects, key=magnitude, reverse=True))
    )
    others = (each for each in culprits if each.commit != new.commit)
    return tuple(sorted([*others, joined], key=magnitude, reverse=True))
