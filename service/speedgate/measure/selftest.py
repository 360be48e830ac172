"""Compare the working tree with itself, to learn how far the gate can be trusted here."""

import random
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import replace

import scipy

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import from_pairs
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import ProgressListener
from speedgate.measure.kinds.spec import variations
from speedgate.measure.model import CaseNoise, SelfTest
from speedgate.measure.paired import measurement_of, stopping_rule
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.service import chosen_cases
from speedgate.model import Refused, Result


def selftest(checkout: Checkout, trials: int, listener: ProgressListener) -> SelfTest:
    pairs: dict[str, list[float]] = defaultdict(list)
    blamed: Counter[str] = Counter()
    alarms, affordable = 0, []
    with machine_lock(checkout.settings.lock, "speedgate selftest", listener.doing, lambda: None):
        setup, start = checkout.setup(None, None, lambda: None), time.monotonic()
        for trial in range(trials):
            listener.doing("comparing the working tree with itself", trial, trials)
            results, rounds = _compare(checkout, setup)
            affordable.append(rounds)
            timed = _timed(results, checkout)
            # Leave out the baselines: a speedup under its floor blocks, but is not a false alarm.
            evidence = [
                from_pairs(replace(each, baselines=()), each.base) for each in timed if each.base
            ]
            slower = [row for row in judging.judge(evidence, checkout.policy) if row.blocks]
            alarms += bool(slower)
            blamed.update(row.quantity_key for row in slower)
            for each in evidence:
                pairs[each.result.quantity_key] += (
                    each.result.base.log_ratios if each.result.base else ()
                )
        seconds = (time.monotonic() - start) / trials

    rule, rng = stopping_rule(checkout.request, checkout.policy, len(timed)), random.Random(0)
    return SelfTest(
        trials=trials,
        false_alarms=alarms,
        at_most=1.0
        if alarms == trials
        else float(scipy.special.betaincinv(alarms + 1, trials - alarms, 0.95)),
        seconds=seconds,
        cases=tuple(
            CaseNoise(
                **case.quantity_fields,
                threshold=checkout.policy.threshold_for(case),
                false_alarms=blamed[case.quantity_key],
                noise=statistics.stdev(pairs[case.quantity_key]),
                detectable=rule(case).detectable(
                    pairs[case.quantity_key], statistics.median(affordable), rng
                ),
            )
            for case in sorted(timed, key=lambda case: case.title)
        ),
    )


def _compare(checkout: Checkout, setup: PairedSetup) -> tuple[list[Result], float]:
    """One comparison as `compare` makes it, and the pairs that its budget would allow."""
    suites = variations(checkout.suites, checkout.request)
    measurements = [measurement_of(setup, suite) for suite in suites]
    with chosen_cases(checkout.request, suites, measurements, lambda _: None) as chosen:
        rule = stopping_rule(checkout.request, checkout.policy, len(chosen))
        results = [
            result
            for measurement in measurements
            for result in measurement.measure(
                [case for owner, case in chosen if owner is measurement], rule, lambda *_: None
            )
        ]
    return results, min(
        (measurement.affordable for measurement in measurements if measurement.affordable),
        default=0,
    )


def _timed(results: list[Result], checkout: Checkout) -> list[Result]:
    judged = [each for each in results if not checkout.policy.ignores(each)]
    for each in judged:
        side = each if each.status.broken else each.base
        if side and side.status.broken:
            raise Refused(f"fix the suite first: {each.case_id} is {side.status}: {side.message}")
    timed = [each for each in judged if each.base and each.base.log_ratios]
    if not timed:
        raise Refused("every case is skipped or ignored, so there is nothing to test")
    return timed
