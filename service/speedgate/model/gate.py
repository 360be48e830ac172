"""The gate's policy, its report, and the regressions that somebody has accepted."""

import contextlib
import fnmatch
import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum

from speedgate.model.breakdowns import Breakdown
from speedgate.model.names import normal_name
from speedgate.model.results import Direction, Quantity
from speedgate.model.runs import DEFAULT_BRANCH

LIFETIME = timedelta(days=30)
"""For how long an acceptance also covers later runs of its branch."""


def threshold_text(fraction: float) -> str:
    """What `parse_threshold` reads back: "5%" for 0.05."""
    return f"{fraction * 100:.12g}%"


def parse_threshold(given: object) -> float:
    """Read "5%" or 0.05. A bare 5 could mean either, so it is refused."""
    text = str(given).strip()
    with contextlib.suppress(ValueError):
        number = float(re.sub(r"^(\d+),(\d\d?\s*%)$", r"\1.\2", text).removesuffix("%"))
        if math.isfinite(number) and number >= 0:
            if text.endswith("%"):
                return float(f"{number / 100:.12g}")
            if number < 1:
                return number
    raise ValueError(f"{given!r} is not a threshold: write a percentage, such as 5%")


class Verdict(StrEnum):
    """The gate's judgement of one row. Reports list rows in this order."""

    INCORRECT = "incorrect"
    FAILED = "failed"
    REGRESSED = "regressed"
    NOISY = "noisy"
    MISSING = "missing"
    IMPROVED = "improved"
    NEW = "new"
    UNCHANGED = "unchanged"


class Cause(StrEnum):
    """Why a row's verdict is not what its change alone would give. `message` says it in words."""

    BASELINE_SLOWED = "baseline_slowed"
    BASELINE_CHANGED = "baseline_changed"
    WORSE_THAN_LATEST = "worse_than_latest"
    LATEST_AS_BAD = "latest_as_bad"
    SEEN_BEFORE = "seen_before"
    MACHINE_SLOWED = "machine_slowed"
    SPEEDUP_FLOOR = "speedup_floor"
    SOURCE_CHANGED = "source_changed"
    OUTPUT_DIFFERS = "output_differs"
    WHOLE_RUN = "whole_run"
    SAME_MACHINE = "same_machine"
    CLEARED = "cleared"
    WITHIN_NOISE = "within_noise"
    MAYBE_FASTER = "maybe_faster"
    BROKEN_BEFORE = "broken_before"
    WAITED_FOR_CPU = "waited_for_cpu"


class Unsettled(StrEnum):
    """What a pass leaves open."""

    EVERYTHING = "everything"
    """No case could be judged."""
    SOME = "some"
    """There is a suspect, or a case whose output differs from the base's."""


class Outcome(StrEnum):
    PASS = "pass"
    REGRESSION = "regression"
    BROKEN = "broken"
    INCONCLUSIVE = "inconclusive"

    @property
    def exit_code(self) -> int:
        return {"pass": 0, "regression": 1, "broken": 3, "inconclusive": 4}[self]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How to judge the rows that it selects. What it leaves unset comes from the policy."""

    match: str = "*"
    metric: str | None = None
    """A glob too. None selects every metric."""
    threshold: float | None = None
    min_speedup: float | None = None
    warn_only: bool = False
    ignore: bool = False

    @property
    def title(self) -> str:
        return f"{self.match} ({self.metric})" if self.metric else self.match

    def selects(self, case: Quantity) -> bool:
        if self.metric and not _fits(case.metric, self.metric):
            return False
        names = (case.case_id, f"{case.suite}/{case.name}", case.label, case.name)
        return any(_fits(name, self.match) for name in names)


def _fits(name: str, glob: str) -> bool:
    # Case ids hold brackets, so * and ? are the only wildcards.
    return fnmatch.fnmatchcase(normal_name(name), normal_name(glob).replace("[", "[[]"))


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The gate's thresholds. The first rule that selects a case applies to it."""

    threshold: float = 0.05
    min_speedup: float | None = None
    base_branch: str = DEFAULT_BRANCH
    strict: bool = False
    same_output: bool = False
    """In a paired run, a case is incorrect if head returns another value than the base."""
    rules: tuple[Rule, ...] = ()

    def rule_for(self, case: Quantity) -> Rule | None:
        for rule in self.rules:
            if rule.selects(case):
                return rule
        return None

    def ignores(self, case: Quantity) -> bool:
        rule = self.rule_for(case)
        return rule is not None and rule.ignore

    def only_warns(self, case: Quantity) -> bool:
        rule = self.rule_for(case)
        return rule is not None and rule.warn_only

    def threshold_for(self, case: Quantity) -> float:
        rule = self.rule_for(case)
        return self.threshold if rule is None or rule.threshold is None else rule.threshold

    def floor_for(self, case: Quantity) -> float | None:
        if case.extra_metric:
            return None
        rule = self.rule_for(case)
        return self.min_speedup if rule is None or rule.min_speedup is None else rule.min_speedup


@dataclass(frozen=True, kw_only=True)
class Acceptance(Quantity):
    """One regressed row of a run, accepted at that size for the run's branch."""

    id: int = 0
    """0 until it is stored."""
    run: int
    branch: str
    commit: str | None
    testbed: str
    reason: str
    created: datetime
    direction: Direction
    base: float | None
    """None if the row had nothing to compare with, and only fell under a speedup floor."""
    head: float
    change: float | None
    """head / base - 1, unless the base is None or 0."""
    speedup: float | None
    """The speedup, if that was under the policy's floor."""


@dataclass(frozen=True, kw_only=True)
class Row(Quantity):
    """The gate's verdict on one result."""

    direction: Direction = Direction.LOWER
    exact: bool = False
    verdict: Verdict
    rule: str
    suspect: bool = False
    """A `noisy` row that is unusually bad. Measuring the commit again will settle it."""
    checked: bool | None = None
    """Whether head's output was checked, as in `Result`."""
    warning: bool = False
    """The row does not block, but `message` holds something to look at."""
    cause: Cause | None = None
    message: str | None = None
    base: float | None = None
    head: float | None = None
    change: float | None = None
    """head / base - 1. `low` and `high` are its interval, widened for the number of rows.

    It is None for a change from 0. The interval is None for a change to 0 or across it.
    """
    low: float | None = None
    high: float | None = None
    detectable: float | None = None
    """The smallest change for the worse that the gate would catch 4 times in 5."""
    reproduce: str | None = None
    """A command that measures this row again."""
    accepted: Acceptance | None = None
    """The acceptance that lets this row pass although it is worse."""
    testbed: str | None = None
    """Set only in a report on runs from several testbeds."""

    @property
    def title(self) -> str:
        return f"{super().title} on {self.testbed}" if self.testbed else super().title

    @property
    def compared(self) -> bool:
        return self.base is not None and self.head is not None

    @property
    def blocks(self) -> bool:
        broken = self.verdict in (Verdict.INCORRECT, Verdict.FAILED)
        return broken or (self.verdict is Verdict.REGRESSED and not (self.warning or self.accepted))


@dataclass(frozen=True, kw_only=True)
class RunShift:
    """What all the times of a run did together: the machine's doing, or a change that slows all."""

    change: float
    """The factor by which the median row got worse, minus 1."""
    verdict: Verdict
    suspect: bool = False
    cause: Cause | None = None


@dataclass(frozen=True)
class PastRuns:
    """What the same policy makes of the base branch's own runs, each judged alone."""

    runs: int
    blocked: int
    lasting: int
    """How many of the blocked runs began a slowdown that stayed."""
    suspect: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """The gate's answer for a run."""

    outcome: Outcome
    summary: str
    unsettled: Unsettled | None = None
    next_step: str
    run: int
    testbed: str | None = None
    cut_short: bool = False
    """The run did not finish, so it holds back a pass of the runs that are judged with it."""
    compared_with: str
    change: float | None = None
    """The geometric mean of the factors by which the rows got worse, minus 1."""
    shift: RunShift | None = None
    """None for a paired run, and for one with too few times to tell."""
    past: PastRuns | None = None
    reruns: tuple[int, ...] = ()
    """The other runs of the same commit that were judged together with this one."""
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    breakdowns: tuple[Breakdown, ...] = ()
    """Where the time went in the first rows that regressed, if a paired run was profiled."""
    policy: Policy
    id: int | None = None
    """Set once the report is stored."""
    created: datetime | None = field(default=None, compare=False)
    """When it was stored."""
    outdated: str | None = field(default=None, compare=False)
    """Why a stored report no longer holds. Judging the run again replaces it."""
    url: str | None = None
    """The address of the run's page, in the answer of a service."""

    @property
    def suspects(self) -> list[Row]:
        return [row for row in self.rows if row.suspect]
