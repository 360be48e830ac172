"""The made-up history of a project. A longer one ends with the same runs as a shorter one."""

import hashlib
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from speedgate.model import Base, Baseline, Entry, Profile, Profiler, Result, Run, RunStatus, Status

Factors = NDArray[np.float64]

CASES, FEW_CASES = 500, 50
LAB, SMALL = "lab", "small"
"""The testbeds of most runs, and of the runs with few cases."""
OLD_BRANCH = "release-1.0"
SUITES = ("sort", "hash", "parse", "graph", "dense", "sparse", "text", "io", "tree", "codec")
BETWEEN_COMMITS = timedelta(hours=6)
RUNNER_LIFE = 400
"""After so many commits, the hosted runners get another processor: a new testbed."""
NOISE = 0.015


@dataclass(frozen=True)
class Step:
    """Some cases got slower at one commit. Ages count commits back from the latest."""

    age: int
    cases: list[int]
    factor: float
    mended: int | None


@dataclass(frozen=True)
class Plan:
    """A run without its results, and each case's time as a multiple of the usual."""

    run: Run
    factors: Factors


def commit(name: object) -> str:
    return hashlib.sha1(str(name).encode()).hexdigest()


class History:
    def __init__(self, results: int, end: datetime) -> None:
        self._end = end
        self.runs: list[tuple[int, Run]] = []
        """Oldest first, each with the age of the commit of main that it follows."""
        for self.commits in itertools.count(1):
            runs = list(self._runs(self.commits - 1))
            self.runs += [(self.commits - 1, each) for each in reversed(runs)]
            if (results := results - sum(each.done for each in runs)) <= 0:
                break
        self.runs.reverse()
        old = min(100, self.commits // 2)
        at = next(at for at, (age, _) in enumerate(self.runs) if age < self.commits - old)
        age = self.runs[at][0]
        release = self.run(age, OLD_BRANCH)
        self.runs[at:at] = [(age, replace(release, status=RunStatus.CANCELLED)), (age, release)]
        self.steps = list(filter(None, map(_step, range(self.commits - 1))))
        self._levels = np.ones((self.commits, CASES))
        for step in self.steps:
            if step.mended is None:
                self._levels[step.age + 1 :, step.cases] /= step.factor
            else:
                self._levels[step.mended + 1 : step.age + 1, step.cases] *= step.factor

    def plan(self, age: int, run: Run) -> Plan:
        noise = np.random.default_rng(int(commit((run.commit, run.testbed))[:8], 16))
        return Plan(run, self._levels[age, : run.done] * noise.lognormal(0, NOISE, run.done))

    def run(self, age: int, branch: str = "main", testbed: str = LAB, push: int = 0) -> Run:
        size = FEW_CASES if testbed == SMALL else CASES
        merged = self._end - age * BETWEEN_COMMITS
        on_main = branch == "main"
        date = merged if on_main else merged + timedelta(minutes=30 * (push + 1))
        libraries = {f"library{n}": f"{n}.{90 - age // (100 + 20 * n)}.0" for n in range(12)}
        suites = SUITES[: size // FEW_CASES]
        return Run(
            suites=suites,
            files={suite: f"benchmarks/{suite}.py" for suite in suites},
            status=RunStatus.FINISHED,
            branch=branch,
            commit=commit(age if on_main else (branch, push)),
            date=date,
            base=None if on_main else commit(age),
            base_date=None if on_main else merged,
            testbed=testbed,
            environment={"cpu": testbed, "threads": "8", "os": "Linux", **libraries},
            created=date + timedelta(minutes=1),
            started=date + timedelta(minutes=2),
            finished=date + timedelta(minutes=20),
            total=size,
            done=size,
        )

    def _runs(self, age: int) -> Iterator[Run]:
        """Those of one commit of main, and of the pull requests that branched from it."""
        rng = random.Random(age)
        yield self.run(age)
        yield self.run(age, testbed=SMALL)
        if age % 2 == 0:
            yield self.run(age, testbed=f"runner {age // RUNNER_LIFE}")
        if age % 4 == 0:
            yield self.run(age, testbed="arm")
        for number in range(rng.randrange(3)):
            branch = f"pull/{commit((age, number))[:8]}"
            testbed = SMALL if rng.random() < 0.3 else LAB
            for push in range(rng.randrange(1, 4)):
                run = self.run(age, branch, testbed, push)
                yield replace(run, status=RunStatus.FAILED) if rng.random() < 0.02 else run


def _step(age: int) -> Step | None:
    rng = random.Random(f"step {age}")
    if rng.random() > 1 / 8:
        return None
    cases = rng.sample(range(CASES), min(CASES, rng.choice([1, 1, 2, 5, 20, 50])))
    mended = age - rng.randrange(10, 200)
    stays = mended < 0 or rng.random() < 0.2
    return Step(age, cases, rng.uniform(1.1, 1.4), None if stays else mended)


def result(case: int, factor: float = 1.0) -> Result:
    """Five benchmarks to a suite, each at five sizes and in two types."""
    size, usual = 10 ** (2 + case % 5), 1e-6 * (1 + case % 17) * 4 ** (case % 5)
    value, speedup = usual * factor, (0.8 + case % 7 / 2) / factor
    counters = {"bytes": 8.0 * size} if case // FEW_CASES in (4, 5) else {}
    stock = Baseline(
        name="stock",
        value=value * speedup,
        speedup=speedup,
        low=speedup * 0.98,
        high=speedup * 1.02,
        rsd=0.025,
        counters=counters,
    )
    return Result(
        suite=SUITES[case // FEW_CASES],
        name=f"work{case // 10 % 5}",
        params={"n": size, "dtype": ("float32", "int64")[case // 5 % 2]},
        status=Status.OK,
        value=value,
        low=value * 0.985,
        high=value * 1.015,
        rsd=0.021,
        counters=counters,
        baselines=(stock,),
        source=commit(case // 10)[:16],
    )


def measured(plan: Plan, *, samples: bool = False) -> Run:
    """With its results, as an upload holds it."""
    run, rng = plan.run, np.random.default_rng(0)
    results = [result(case, factor) for case, factor in enumerate(plan.factors.tolist())]
    if run.status is not RunStatus.FINISHED:
        bare = dict.fromkeys(("value", "low", "high", "rsd"))
        why = "MemoryError: out of memory"
        results[-1] = replace(results[-1], status=Status.FAILED, message=why, baselines=(), **bare)
    for at, each in enumerate(results):
        if samples and each.value:
            times = {"candidate": each.value, "stock": each.baselines[0].value}
            results[at] = replace(
                each,
                samples={
                    name: tuple(map(tuple, (time * rng.lognormal(0, 0.02, (4, 8))).tolist()))
                    for name, time in times.items()
                },
                profiles={name: _profiles(time) for name, time in times.items() if run.profile},
                base=Base(status=Status.OK, log_ratios=tuple(rng.normal(0, 0.01, 6).tolist()))
                if run.paired
                else None,
            )
    return replace(run, results=tuple(results))


def _profiles(seconds: float) -> tuple[Profile, ...]:
    entries = tuple(
        Entry(
            name=f"function{n} (library.py:{10 * n})", seconds=seconds / 2 ** (n + 1), calls=n + 1
        )
        for n in range(25)
    )
    return tuple(Profile(profiler=each, entries=entries) for each in Profiler)
