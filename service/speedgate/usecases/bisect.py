"""Find the commit behind a slowdown, by paired measurements."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis import verdicts
from speedgate.analysis.ancestry import Suspects
from speedgate.analysis.evidence import from_pairs
from speedgate.measure import git
from speedgate.measure.bench import WHOLE_SUITE
from speedgate.measure.duel import Duel
from speedgate.measure.lock import machine_lock
from speedgate.model import Bisection, Policy, Probe, Refused, Result, Row, Verdict
from speedgate.usecases.job import Watcher
from speedgate.usecases.measuring import select
from speedgate.usecases.paired import stopping_rule
from speedgate.usecases.project import Project


def bisect(project: Project, good_ref: str, bad_ref: str, watcher: Watcher) -> Bisection:
    top = project.top
    good, bad = git.resolve(top, good_ref), git.resolve(top, bad_ref)
    if good == bad or git.merge_base(top, good, bad) != good:
        raise Refused(f"{good_ref} is not an ancestor of {bad_ref}: give the older commit first")
    # A branch that forked before GOOD may be slow for older reasons, so its merge stands for it.
    order = ("--parents", "--ancestry-path", "--topo-order", "--reverse")
    lines = git.run(top, "rev-list", *order, f"{good}..{bad}").splitlines()
    parents = {commit: rest for commit, *rest in map(str.split, lines)}

    with machine_lock(project.settings.lock, "speedgate bisect", watcher.doing, lambda: None):
        prober = Prober(project, watcher, good, bad)
        whole = prober.probe(good, bad, project.policy.threshold_for(prober.case))
        if whole.change is None:
            raise Refused(f"{prober.case.case_id} must run at both ends, but {whole.message}")
        result = Bisection(case=prober.case.case_id, good=good, bad=bad, probes=(whole,))
        if not whole.slower:
            return result
        halfway, suspects = math.sqrt(1 + whole.change) - 1, Suspects(parents)
        probes, fast = [whole], [good]
        while (commit := suspects.next()) is not None:
            # The sampling goes on until it can tell which side of its threshold a change is on.
            probes.append(probe := prober.probe(good, commit, halfway))
            slow = None if probe.change is None else probe.change > halfway
            suspects.mark(commit, slow=slow)
            fast += [commit] if slow is False else []
        before = parents[suspects.bad][0] if len(suspects.remaining) == 1 else fast[-1]
        check = prober.probe(before, suspects.bad, halfway / 2)
    return replace(
        result,
        probes=tuple(probes),
        suspects=tuple(suspects.remaining),
        culprit=suspects.bad if len(suspects.remaining) == 1 and check.slower else None,
        check=check,
    )


class Prober:
    """Measures the one case that the filter selects, between any two commits."""

    def __init__(self, project: Project, watcher: Watcher, good: str, bad: str) -> None:
        self._project, self._watcher = project, watcher
        arena = project.arena(good, bad, lambda: None)
        listed = {}
        for suite in project.suites:
            with contextlib.closing(Duel(arena, suite)) as duel:
                listed[suite] = duel.cases()
        self.case = _the_one([case for cases in listed.values() for case in cases], project)
        self._suite = next(suite for suite in listed if suite.name == self.case.suite)

    def probe(self, base: str, head: str, threshold: float) -> Probe:
        subject = git.subject_of(self._project.top, head)
        self._watcher.doing(f"measuring {head[:10]} against {base[:10]}: {subject}")
        row = self._row(base, head, Policy(threshold=threshold))
        return Probe(
            commit=head,
            subject=subject,
            against=base,
            change=row.change,
            low=row.low,
            high=row.high,
            slower=row.verdict is Verdict.REGRESSED,
            message=row.message if row.change is None else None,
        )

    def _row(self, base: str, head: str, policy: Policy) -> Row:
        project = self._project
        arena = project.arena(base, head, lambda: None)
        with contextlib.closing(Duel(arena, self._suite, project.budget)) as duel:
            rule = stopping_rule(project.request, policy, cases=1)
            (result,) = duel.measure([self.case], rule, lambda _: None)
        assert result.base is not None
        return verdicts.judge([from_pairs(result, result.base)], policy)[0][0]


def _the_one(cases: Sequence[Result], project: Project) -> Result:
    chosen = select(cases, project.request)
    for failure in (case for case in chosen if case.name == WHOLE_SUITE):
        raise Refused(f"the suite {failure.suite} must run at both ends, but {failure.message}")
    exact = [case for case in chosen if project.request.filter in (case.case_id, case.label)]
    if len(exact or chosen) > 1:
        names = ", ".join(case.case_id for case in chosen[:5])
        raise Refused(f"-k selects {len(chosen)} cases, and bisect needs one: {names}")
    return (exact or chosen)[0]
