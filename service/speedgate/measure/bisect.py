"""Find the commit behind a slowdown, by paired measurements."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.changes.bisection import Suspects
from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import from_pairs, worsening
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import ProgressListener
from speedgate.measure.kinds.spec import variations
from speedgate.measure.model import Bisection, Probe
from speedgate.measure.paired import measurement_of, stopping_rule
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.revisions import git
from speedgate.measure.service import select
from speedgate.model import TIME, WHOLE_SUITE, Policy, Refused, Result, Row, Verdict, abbreviated


def bisect(
    checkout: Checkout, good_ref: str, bad_ref: str, listener: ProgressListener
) -> Bisection:
    if len(checkout.request.costs) > 1:
        raise Refused("bisect follows one metric: choose it with --metric")
    top = checkout.top
    good, bad = git.resolve(top, good_ref), git.resolve(top, bad_ref)
    if good == bad or git.merge_base(top, good, bad) != good:
        raise Refused(f"{good_ref} is not an ancestor of {bad_ref}: give the older commit first")
    # Skip branches that forked before GOOD, which may be slow for older reasons. Test their merge.
    order = ("--parents", "--ancestry-path", "--topo-order", "--reverse")
    lines = git.run(top, "rev-list", *order, f"{good}..{bad}").splitlines()
    parents = {commit: rest for commit, *rest in map(str.split, lines)}

    with machine_lock(checkout.settings.lock, "speedgate bisect", listener.doing, lambda: None):
        tester = _CommitTester(checkout, listener, good, bad)
        whole = tester.probe(good, bad, checkout.policy.threshold_for(tester.case))
        if whole.change is None:
            raise Refused(f"{tester.case.case_id} must run at both ends, but {whole.message}")
        result = Bisection(case=tester.case.title, good=good, bad=bad, probes=(whole,))
        if not whole.slower:
            return result
        halfway, suspects = math.sqrt(1 + whole.change) - 1, Suspects(parents)
        probes, fast = [whole], [good]
        while (commit := suspects.next()) is not None:
            # With this threshold, sampling continues until the commit is clearly on one side of
            # halfway.
            probes.append(probe := tester.probe(good, commit, halfway))
            slow = None if probe.change is None else probe.change > halfway
            suspects.mark(commit, slow=slow)
            fast += [commit] if slow is False else []
        before = parents[suspects.bad][0] if len(suspects.remaining) == 1 else fast[-1]
        check = tester.probe(before, suspects.bad, halfway / 2)
    return replace(
        result,
        probes=tuple(probes),
        suspects=tuple(suspects.remaining),
        culprit=suspects.bad if len(suspects.remaining) == 1 and check.slower else None,
        check=check,
    )


class _CommitTester:
    """Measures the one case that the filter selects, between any two commits."""

    def __init__(self, checkout: Checkout, listener: ProgressListener, good: str, bad: str) -> None:
        self._checkout, self._listener = checkout, listener
        setup = checkout.setup(good, bad, lambda: None)
        listed = {}
        for suite in variations(checkout.suites, checkout.request):
            with contextlib.closing(measurement_of(setup, suite)) as measurement:
                listed[suite] = measurement.cases()
        self.case = _the_one([case for cases in listed.values() for case in cases], checkout)
        self._suite = next(suite for suite, cases in listed.items() if self.case in cases)

    def probe(self, base: str, head: str, threshold: float) -> Probe:
        subject = git.subject_of(self._checkout.top, head)
        self._listener.doing(
            f"measuring {abbreviated(head)} against {abbreviated(base)}: {subject}"
        )
        row = self._row(base, head, Policy(threshold=threshold))
        return Probe(
            commit=head,
            subject=subject,
            against=base,
            change=row.change,
            low=row.low,
            high=row.high,
            slower=row.verdict is Verdict.REGRESSED,
            noisy=row.verdict is not Verdict.REGRESSED and _may_be_slower(row, threshold),
            message=row.message if row.change is None else None,
        )

    def _row(self, base: str, head: str, policy: Policy) -> Row:
        checkout = self._checkout
        setup = checkout.setup(base, head, lambda: None)
        with contextlib.closing(measurement_of(setup, self._suite)) as measurement:
            rule = stopping_rule(checkout.request, policy, cases=1)
            (result,) = measurement.measure([self.case], rule, lambda *_: None)
        assert result.base is not None
        return judging.judge([from_pairs(result, result.base)], policy)[0]


def _may_be_slower(row: Row, threshold: float) -> bool:
    if row.low is None or row.high is None:
        return False
    return max(worsening(1, 1 + end, row.direction) for end in (row.low, row.high)) > math.log1p(
        threshold
    )


def _the_one(cases: Sequence[Result], checkout: Checkout) -> Result:
    chosen = select(cases, checkout.request)
    for failure in (case for case in chosen if case.name == WHOLE_SUITE):
        raise Refused(f"the suite {failure.suite} must run at both ends, but {failure.message}")
    exact = [case for case in chosen if checkout.request.filter in (case.case_id, case.label)]
    chosen = exact or chosen
    if len(ids := list(dict.fromkeys(case.case_id for case in chosen))) > 1:
        raise Refused(f"-k selects {len(ids)} cases, and bisect needs one: {', '.join(ids[:5])}")
    return min(chosen, key=lambda case: case.metric != TIME)
