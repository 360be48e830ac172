"""Compare the working tree with itself, to learn how far the gate can be trusted here."""

import random
import statistics
import time
from collections import Counter, defaultdict
from dataclasses import replace

from scipy.special import betaincinv

from speedgate.analysis import verdicts
from speedgate.analysis.evidence import from_pairs
from speedgate.measure.duel import Duel
from speedgate.measure.lock import machine_lock
from speedgate.measure.pair import Arena
from speedgate.model import CaseNoise, Refused, Result, SelfTest
from speedgate.usecases.job import Watcher
from speedgate.usecases.measuring import chosen_cases
from speedgate.usecases.paired import stopping_rule
from speedgate.usecases.project import Project


def selftest(project: Project, trials: int, watcher: Watcher) -> SelfTest:
    pairs: dict[str, list[float]] = defaultdict(list)
    blamed: Counter[str] = Counter()
    alarms, affordable = 0, []
    with machine_lock(project.settings.lock, "speedgate selftest", watcher.doing, lambda: None):
        arena, start = project.arena(None, None, lambda: None), time.monotonic()
        for trial in range(trials):
            watcher.doing("comparing the working tree with itself", trial, trials)
            results, rounds = _compare(project, arena)
            affordable.append(rounds)
            timed = _timed(results, project)
            # Without the baselines: a speedup under its floor blocks, but is no false alarm.
            evidence = [
                from_pairs(replace(each, baselines=()), each.base) for each in timed if each.base
            ]
            slower = [row for row in verdicts.judge(evidence, project.policy)[0] if row.blocks]
            alarms += bool(slower)
            blamed.update(row.key for row in slower)
            for each in evidence:
                pairs[each.result.key] += each.result.base.log_ratios if each.result.base else ()
        seconds = (time.monotonic() - start) / trials

    rule, rng = stopping_rule(project.request, project.policy, len(timed)), random.Random(0)
    return SelfTest(
        trials=trials,
        false_alarms=alarms,
        at_most=1.0 if alarms == trials else float(betaincinv(alarms + 1, trials - alarms, 0.95)),
        seconds=seconds,
        cases=tuple(
            CaseNoise(
                suite=case.suite,
                name=case.name,
                params=case.params,
                threshold=project.policy.threshold_for(case),
                false_alarms=blamed[case.key],
                noise=statistics.stdev(pairs[case.key]),
                detectable=rule(case).detectable(
                    pairs[case.key], statistics.median(affordable), rng
                ),
            )
            for case in sorted(timed, key=lambda case: case.case_id)
        ),
    )


def _compare(project: Project, arena: Arena) -> tuple[list[Result], float]:
    """One comparison as `compare` makes it, and the pairs that its budget would allow."""
    duels = [Duel(arena, suite, project.budget) for suite in project.suites]
    with chosen_cases(project.request, project.suites, duels, lambda _: None) as chosen:
        rule = stopping_rule(project.request, project.policy, len(chosen))
        results = [
            result
            for duel in duels
            for result in duel.measure(
                [c for rig, c in chosen if rig is duel], rule, lambda _: None
            )
        ]
    return results, min((duel.affordable for duel in duels if duel.affordable), default=0)


def _timed(results: list[Result], project: Project) -> list[Result]:
    judged = [each for each in results if not project.policy.ignores(each)]
    for each in judged:
        side = each if each.status.broken else each.base
        if side and side.status.broken:
            raise Refused(f"fix the suite first: {each.case_id} is {side.status}: {side.message}")
    timed = [each for each in judged if each.base and each.base.log_ratios]
    if not timed:
        raise Refused("every case is skipped or ignored, so there is nothing to test")
    return timed
