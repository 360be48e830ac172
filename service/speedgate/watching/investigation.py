"""A worker's job for an alert: measure its two ends, search for its commits, and conclude."""

import math
import time
from collections.abc import Callable
from dataclasses import fields, replace
from datetime import timedelta

from speedgate.alerts.queries import alerts, deliveries, investigations
from speedgate.alerts.service import find_alert
from speedgate.db import Connection, take_turns
from speedgate.jobs import Step
from speedgate.measure import paired
from speedgate.measure.bisect import Bisector
from speedgate.measure.fetched import Fetched
from speedgate.measure.job import Job, OverBudget
from speedgate.measure.kinds.spec import variations
from speedgate.measure.probes import Prober
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.service import chosen_cases
from speedgate.model import (
    TIME,
    Alert,
    Findings,
    Investigation,
    InvestigationState,
    Policy,
    ProbeKind,
    Refused,
    Report,
    Result,
    Run,
    RunStatus,
    Status,
    now,
    same_commit,
)
from speedgate.runs.service import find
from speedgate.watching.service import sought

DAY = timedelta(days=1)


class Investigator:
    """Everything that it learns is stored at once, so another attempt carries on from there."""

    def __init__(self, job: Job, alert_id: int, python: str, give_way: Callable[[], None]) -> None:
        self._job, self._python, self._give_way = job, python, give_way
        self._alert = job.write(lambda connection: find_alert(connection, alert_id))
        assert self._alert.investigation is not None
        self._search = self._alert.investigation
        self._start = time.monotonic() - self._search.seconds

    def run(self, fetch: Callable[[Run], Fetched], step: Step) -> None:
        job, report = self._job, None
        seconds, over_budget = job.write(self._budget)
        job.deadline = time.monotonic() + seconds
        try:
            job.poll()
            # Without its commit, the run's `head_ref` says whose suites to use.
            report = self._investigate(fetch(replace(job.read(), commit=None)), step)
            status, why = RunStatus.FINISHED, None
        except OverBudget:
            status, why = RunStatus.CANCELLED, over_budget
        except (Refused, OSError) as error:
            status, why = RunStatus.FAILED, str(error)
        finally:
            job.deadline = math.inf
            self._store()
        job.end(status, why, report, lambda connection: self._conclude(connection, why))

    def _budget(self, connection: Connection) -> tuple[float, str]:
        """The seconds that are left, and what to say when they are used up."""
        settings = self._job.settings
        own = settings.investigation_budget
        limits = [
            (
                own - self._search.seconds,
                f"it used up its {own:g} s (SPEEDGATE_INVESTIGATION_BUDGET)",
            )
        ]
        if find(connection, self._job.run_id).watched:
            daily = settings.daily_budget
            left = daily - investigations.seconds_since(connection, now() - DAY)
            limits.append((left, f"the day's {daily:g} s are used up (SPEEDGATE_DAILY_BUDGET)"))
        return min(limits)

    def _investigate(self, fetched: Fetched, step: Step) -> Report:
        job, policy = self._job, Policy(threshold=self._job.settings.alert_threshold)
        policy = paired.measure_fetched(job, fetched, (self._python,) * 2, policy, step)
        run, begun = job.read(), {each.case for each in self._search.probes}
        titles = begun or {each.title for each in sought(self._alert)}
        assert run.base is not None
        assert run.commit is not None
        results = [each for each in run.results if each.title in titles]
        if not results:
            why = next((each.message for each in run.results if each.status.broken), None)
            raise Refused(why or "the repository's suites measure none of the alert's series")
        prober = self._prober(fetched, run, results, policy)
        if not self._search.probes:
            whole = prober.judged(ProbeKind.WHOLE, run.base, run.commit, results)
            self._save(Findings(good=run.base, bad=run.commit, probes=tuple(whole)))
        Bisector(prober, self._search, profile=True, save=self._save).run()
        return paired.judged(job, policy)

    def _prober(self, fetched: Fetched, run: Run, results: list[Result], policy: Policy) -> Prober:
        job = self._job

        def setup(base: str, head: str) -> PairedSetup:
            older, newer = (fetched.location(each, self._python) for each in (base, head))
            timeout = job.settings.timeout
            return PairedSetup(head=newer, base=older, request=run, timeout=timeout, poll=job.poll)

        suites, ends = variations(fetched.suites, run), setup(run.base or "", run.commit or "")
        measurements = [paired.measurement_of(ends, suite) for suite in suites]
        with chosen_cases(run, suites, measurements, job.tell) as chosen:
            listed = {(case.key, case.metric): (lister, case) for lister, case in chosen}
        cases = {}
        for each in results:
            if own := listed.get((each.key, each.metric)):
                cases[each.title] = own
            elif timing := listed.get((each.key, TIME)):  # An extra metric goes with the time.
                cases[each.title] = timing[0], Result(**each.quantity_fields, status=Status.OK)
        return Prober(
            repository=fetched.mirror.path,
            setup=setup,
            cases=cases,
            request=run,
            policy=policy,
            tell=job.tell,
        )

    def _save(self, found: Findings) -> None:
        learnt = {each.name: getattr(found, each.name) for each in fields(Findings)}
        self._search = replace(self._search, **learnt)
        self._store()
        self._give_way()

    def _store(self) -> None:
        self._search = replace(self._search, seconds=round(time.monotonic() - self._start, 1))
        self._job.write(lambda connection: investigations.save(connection, self._search))

    def _conclude(self, connection: Connection, why: str | None) -> None:
        take_turns(connection, "alerts")
        alert = find_alert(connection, self._alert.id)  # Series may have joined it meanwhile.
        testbed = find(connection, self._job.run_id).testbed
        search = concluded(self._search, alert, testbed, why)
        investigations.save(connection, search)
        proven = {p.case for p in search.probes if p.kind is ProbeKind.WHOLE and p.differs}
        shifts = (
            replace(each, paired=True) if each.title in proven and each.testbed == testbed else each
            for each in alert.shifts
        )
        changed = replace(alert, investigation=search, shifts=tuple(shifts), updated=now())
        alerts.save(connection, changed.settled())
        deliveries.send_now(connection, alert.id, again=bool(search.culprits))


def concluded(
    search: Investigation, alert: Alert, testbed: str | None, cut_short: str | None
) -> Investigation:
    """A search that has ended on `testbed`, with its state and the reason for that."""
    if search.culprits:
        return replace(search, state=InvestigationState.FOUND, message=cut_short)
    if search.ranges:
        return replace(search, state=InvestigationState.INCONCLUSIVE, message=cut_short)
    if doubt := cut_short or _doubt(search, alert, testbed):
        return replace(search, state=InvestigationState.INCONCLUSIVE, message=doubt)
    why = "measured side by side, the two ends differ by less than the threshold"
    return replace(search, state=InvestigationState.NOT_REPRODUCED, message=why)


def _doubt(search: Investigation, alert: Alert, testbed: str | None) -> str | None:
    """Why the two ends do not rule the alert out."""
    if not (
        same_commit(search.good, alert.good.commit) and same_commit(search.bad, alert.bad.commit)
    ):
        return "later results have moved the alert's range, so search again"
    whole = {each.case: each for each in search.probes if each.kind is ProbeKind.WHOLE}
    for shift in sought(alert):
        if (probe := whole.get(shift.title)) is None:
            return f"{shift.title} was not measured"
        if probe.failed_at:
            return f"{shift.title} must run at both ends, but {probe.message}"
        if probe.differs:
            return f"{shift.title} is slower, but only because a force-push dropped commits"
        if probe.noisy:
            return f"{shift.title} is too noisy to tell whether it slowed down"
        if shift.testbed != testbed:
            return (
                f"{shift.title} is no slower on {testbed}, but the alert is about {shift.testbed}"
            )
    return None
