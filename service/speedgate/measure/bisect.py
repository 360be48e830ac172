"""Find the commits behind a change, by paired measurements."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from speedgate.analysis.changes.bisection import Proving, Search, with_culprit
from speedgate.analysis.verdicts.stopping import SamplingRule
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import ProgressListener
from speedgate.measure.kinds.spec import variations
from speedgate.measure.model import Bisection
from speedgate.measure.paired import Paired, measurement_of
from speedgate.measure.probes import BUDGET, Prober
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.revisions import git
from speedgate.measure.revisions.commits import Commits
from speedgate.measure.service import chosen_cases
from speedgate.model import Culprit, Findings, Probe, ProbeKind, Refused, Result, Status


def bisect(
    checkout: Checkout,
    good_ref: str,
    bad_ref: str,
    listener: ProgressListener,
    *,
    improvement: bool,
    profile: bool,
) -> Bisection:
    top = checkout.top
    good, bad = git.resolve(top, good_ref), git.resolve(top, bad_ref)
    if git.merge_base(top, good, bad) == bad:
        raise Refused(f"{good_ref} already contains {bad_ref}: give the older commit first")
    request = replace(checkout.request, budget=checkout.request.budget or BUDGET)
    checkout = replace(checkout, request=request)
    with machine_lock(checkout.settings.lock, "speedgate bisect", listener.doing, lambda: None):
        prober = Prober(
            repository=top,
            setup=lambda base, head: checkout.setup(base, head, lambda: None),
            cases=_chosen(checkout, good, bad, listener),
            request=request,
            policy=checkout.policy,
            tell=listener.doing,
            improvement=improvement,
        )
        rules = {title: Proving(target) for title, target in prober.targets.items()}
        whole = prober.measure(ProbeKind.WHOLE, good, bad, rules)
        if all(each.failed_at for each in whole):
            raise Refused(f"{whole[0].case} must run at both ends, but {whole[0].message}")
        start = Findings(good=good, bad=bad, probes=tuple(whole))
        found = Bisector(prober, start, profile=profile).run()
    return Bisection.of(found, improvement=improvement)


def _chosen(
    checkout: Checkout, good: str, bad: str, listener: ProgressListener
) -> dict[str, tuple[Paired, Result]]:
    """The cases that the filter selects. One that it names exactly is taken alone."""
    request, setup = checkout.request, checkout.setup(good, bad, lambda: None)
    suites = variations(checkout.suites, request)
    measurements = [measurement_of(setup, suite) for suite in suites]
    with chosen_cases(request, suites, measurements, listener.doing) as chosen:
        if failure := next((case for _, case in chosen if case.status is not Status.OK), None):
            raise Refused(f"the suite {failure.suite} must run at both ends, but {failure.message}")
        exact = [(m, case) for m, case in chosen if request.filter in (case.case_id, case.label)]
        return {case.title: (measurement, case) for measurement, case in exact or chosen}


class Bisector:
    """Carries a search on from its findings so far, which hold at least the whole range's probes.

    `save` is called whenever they grow. It may raise to stop the search.
    """

    def __init__(
        self,
        prober: Prober,
        found: Findings,
        *,
        profile: bool,
        save: Callable[[Findings], None] = lambda _: None,
    ) -> None:
        self._prober, self._found, self._profile, self._save = prober, found, profile, save

    def run(self) -> Findings:
        whole = [each for each in self._found.probes if each.kind is ProbeKind.WHOLE]
        search = Search(self._prober.targets, Commits(self._prober.repository), self._measure)
        for finding in search.findings(whole):
            if isinstance(finding, Culprit):
                self._name(finding)
            elif finding not in self._found.ranges:
                self._note(replace(self._found, ranges=(*self._found.ranges, finding)))
        return self._found

    def _measure(
        self, kind: ProbeKind, base: str, head: str, rules: Mapping[str, SamplingRule]
    ) -> list[Probe]:
        """Measure only what is not known. A range of one commit has had its check already."""
        kinds = (kind, ProbeKind.WHOLE) if kind is ProbeKind.CHECK else (kind,)
        known = self._known(kinds, base, head)
        if missing := {case: rule for case, rule in rules.items() if case not in known}:
            new = self._prober.measure(kind, base, head, missing)
            self._note(replace(self._found, probes=(*self._found.probes, *new)))
            known |= {each.case: each for each in new}
        return [known[case] for case in rules]

    def _known(self, kinds: Sequence[ProbeKind], base: str, head: str) -> dict[str, Probe]:
        same = (each for each in self._found.probes if (each.against, each.commit) == (base, head))
        return {each.case: each for each in same if each.kind in kinds}

    def _name(self, culprit: Culprit) -> None:
        if self._profile and all(each.commit != culprit.commit for each in self._found.culprits):
            checks = self._known((ProbeKind.WHOLE, ProbeKind.CHECK), culprit.parent, culprit.commit)
            profiles = (self._prober.profile(checks[each.case]) for each in culprit.effects)
            culprit = replace(culprit, profile=next(filter(None, profiles), None))
        self._note(replace(self._found, culprits=with_culprit(self._found.culprits, culprit)))

    def _note(self, found: Findings) -> None:
        if found != self._found:
            self._found = found
            self._save(found)
