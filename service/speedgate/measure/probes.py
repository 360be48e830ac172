"""Measure chosen cases between any two commits, for a search."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speedgate.analysis.changes.bisection import Target
from speedgate.analysis.timing.estimates import bounded_exp, estimate
from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import from_pairs, worse, worsening
from speedgate.analysis.verdicts.stopping import SamplingRule
from speedgate.measure.kinds.paired_case import PairedCase
from speedgate.measure.kinds.single import can_inspect
from speedgate.measure.paired import Paired, stopping_rule
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.revisions import git
from speedgate.model import (
    BASE,
    HEAD,
    Base,
    Breakdown,
    Direction,
    Policy,
    Probe,
    ProbeKind,
    Request,
    Result,
    Status,
    Verdict,
    abbreviated,
)
from speedgate.profiles.service import against_base

CHECKED = (ProbeKind.WHOLE, ProbeKind.CHECK)
"""The probes whose figures are reported, so both sides' outputs must be checked."""
BUDGET = 60.0
"""Unless the request says otherwise: the seconds after which a probe stops at its second look."""


@dataclass(frozen=True, kw_only=True)
class Prober:
    repository: Path
    setup: Callable[[str, str], PairedSetup]
    """Lays out and builds a base and a head."""
    cases: Mapping[str, tuple[Paired, Result]]
    """By title, each with the measurement that listed it."""
    request: Request
    policy: Policy
    tell: Callable[[str], None]
    improvement: bool = False

    @property
    def targets(self) -> dict[str, Target]:
        rule = stopping_rule(self.request, self.policy, len(self.cases))
        return {title: Target(self._sign(c), rule(c)) for title, (_, c) in self.cases.items()}

    def measure(
        self, kind: ProbeKind, base: str, head: str, rules: Mapping[str, SamplingRule]
    ) -> list[Probe]:
        subject = git.subject_of(self.repository, head)
        self.tell(f"measuring {abbreviated(head)} against {abbreviated(base)}: {subject}")
        setup = self.setup(base, head)
        results: list[Result] = []
        for lister in dict.fromkeys(self.cases[title][0] for title in rules):
            cases = [case for each, case in map(self.cases.__getitem__, rules) if each is lister]
            timed = [case for case in cases if not case.extra_metric]
            states = [PairedCase(case, rules[case.title], int(kind in CHECKED)) for case in timed]
            with contextlib.closing(lister.between(setup, cases)) as measurement:
                results += map(_result, measurement.sample(states, lambda *_: None))
            results += [self._extra(setup, case) for case in cases if case.extra_metric]
        return self.judged(kind, base, head, results)

    def judged(
        self, kind: ProbeKind, base: str, head: str, results: Sequence[Result]
    ) -> list[Probe]:
        """Paired results as probes."""
        sampled = [(r, r.base) for r in results if r.base and len(r.base.log_ratios) > 2]
        evidence = [from_pairs(*each) for each in sampled if kind is not ProbeKind.HALF]
        rows = {row.title: row for row in judging.judge(evidence, self.policy)}
        subject = git.subject_of(self.repository, head)
        blank = functools.partial(Probe, kind=kind, commit=head, subject=subject, against=base)
        probes = []
        for result in results:
            probe, row = _filled(blank(case=result.title), result), rows.get(result.title)
            if row and row.verdict is (Verdict.IMPROVED if self.improvement else Verdict.REGRESSED):
                probe = replace(probe, differs=True, slower=not self.improvement)
            elif row and row.verdict is Verdict.NOISY:
                ends = (self._sign(result) * _log(end) for end in (row.low, row.high))
                noisy = max(ends) > _log(self.policy.threshold_for(result))
                probe = replace(probe, noisy=noisy, message=row.message if noisy else None)
            probes.append(probe)
        return probes

    def profile(self, check: Probe) -> Breakdown | None:
        """Where the time goes on both sides of a probe. None if its case cannot be profiled."""
        lister, case = self.cases[check.case]
        if not can_inspect(case):
            return None
        self.tell(f"profiling {abbreviated(check.commit)} against its parent")
        base = Base(status=Status.OK, log_ratios=check.log_ratios)
        timing = replace(case, value=check.value, baselines=(), base=base)
        setup = self.setup(check.against, check.commit)
        profiled = _inspected(lister, setup, timing, profile=True, metrics=())[0]
        return against_base(profiled) if profiled.profiles else None

    def _extra(self, setup: PairedSetup, case: Result) -> Result:
        """An extra metric has a fixed number of pairs."""
        timing = Result(**case.case_fields, status=Status.OK, base=Base(status=Status.OK))
        lister = self.cases[case.title][0]
        found = _inspected(lister, setup, timing, profile=False, metrics=(case.metric,))
        return next(each for each in found if each.metric == case.metric)

    def _sign(self, case: Result) -> int:
        return worse(case.direction) * (-1 if self.improvement else 1)


def _inspected(
    lister: Paired, setup: PairedSetup, timing: Result, *, profile: bool, metrics: tuple[str, ...]
) -> list[Result]:
    request = replace(setup.request, profile=profile, metrics=metrics, memory=False)
    with contextlib.closing(lister.between(replace(setup, request=request), [timing])) as both:
        (results,) = both.inspect([timing], lambda _: None)
    return results


def _result(state: PairedCase) -> Result:
    """Unlike a run's result, this one may rest on a single pair and lack its checks."""
    if error := state.errors.get(HEAD):
        return replace(state.case, status=error.status, message=str(error))
    if error := state.errors.get(BASE):
        return replace(state.case, base=Base(status=error.status, message=str(error)))
    base = Base(status=Status.OK, log_ratios=tuple(state.logs), output_differs=state.output_differs)
    value = statistics.median(map(statistics.median, state.turns[HEAD]))
    return replace(state.case, value=value, base=base, waiting=state.waiting)


def _filled(probe: Probe, result: Result) -> Probe:
    """Add a paired result's figures to a probe, or the reason why it has none."""
    if result.status is not Status.OK or result.base is None:
        return replace(probe, failed_at=probe.commit, message=result.message)
    if not (logs := result.base.log_ratios):
        return replace(probe, failed_at=probe.against, message=result.base.message)
    probe = replace(probe, value=result.value, log_ratios=logs)
    if len(logs) < 3:
        return replace(probe, change=bounded_exp(statistics.fmean(logs)) - 1)
    ratio = estimate(logs)
    low, high = ratio.interval()
    return replace(probe, change=bounded_exp(ratio.mean) - 1, low=low - 1, high=high - 1)


def _log(change: float | None) -> float:
    return worsening(1, 1 + (change or 0), Direction.LOWER)
