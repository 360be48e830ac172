"""Run a benchmark program, such as `go test -bench`, and read the figures that it reports.

One invocation gives one value for each of its cases.
"""

import random
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.verdicts.stopping import SamplingRule
from speedgate.measure.kinds.paired_case import PAIRED_BUDGETS, PairedCase, Tell, share_done
from speedgate.measure.kinds.single import CaseSamples, unimportable, unmeasured
from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.meters import thread_environment
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.processes.pool import Location
from speedgate.measure.processes.process import CaseError, Poll, run_command
from speedgate.measure.processes.turns import BUDGETS
from speedgate.model import BASE, HEAD, Base, Refused, Request, Result, Status
from speedgate.runs.serialization import MAX_BYTES

TIMEOUT = 600
"""The default limit on one invocation, which runs all of a program's benchmarks."""
CURE = (
    "Have it write one program's results, in a format that `speedgate import` reads, to standard "
    "output or to the file $SPEEDGATE_OUTPUT"
)
GOOGLE_HEADING = re.compile(rb'"executable":|CPU +Iterations|name,iterations,')
"""What Google Benchmark prints before its results, as JSON, as text or as CSV."""

Figures = dict[str, Result] | CaseError
"""One invocation's results by `quantity_key`, or why it has none."""


class _OutputFiles:
    """The places where one invocation may leave its results."""

    def __init__(self, folder: Path) -> None:
        self.printed = folder / "printed"
        self._written, self._google = folder / "written", folder / "google"

    def environment(self) -> dict[str, str]:
        # Google Benchmark takes its options from the environment too.
        google = {"BENCHMARK_FORMAT": "json", "BENCHMARK_OUT": str(self._google)}
        return {"SPEEDGATE_OUTPUT": str(self._written), **google}

    def read(self) -> bytes:
        printed = _content(self.printed)
        # Google Benchmark's file is free of what the benchmarks print. But a second program
        # overwrites the first one's, whose cases would then go unjudged.
        one_program = len(GOOGLE_HEADING.findall(printed)) <= 1
        return _content(self._written) or (one_program and _content(self._google)) or printed


def _content(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def invoke(suite: SuiteSpec, location: Location, timeout: float | None, poll: Poll) -> Figures:
    assert suite.read is not None
    if location.failure:
        return CaseError(Status.FAILED, location.failure)
    command = suite.commands[0]["run"]
    with tempfile.TemporaryDirectory(prefix="speedgate-") as scratch:
        files = _OutputFiles(Path(scratch))
        problem = run_command(
            ["/bin/sh", "-c", 'exec /bin/sh -c "$0" > "$1"', command, str(files.printed)],
            poll,
            cwd=location.folder(suite) or suite.path,
            env=location.environment() | files.environment() | thread_environment(suite.threads),
            timeout=timeout or TIMEOUT,
        )
        output = files.read()
    ending = output[-1000:].decode(errors="replace").strip()
    try:
        results = suite.read(output)
    except Refused as error:
        why = problem or f"printed no results that can be read: {error}. {CURE}"
        return CaseError(Status.FAILED, f"`{command}` {why}\n{ending}".strip())
    if problem and not any(each.status.broken for each in results):
        return CaseError(Status.FAILED, f"`{command}` {problem}\n{ending}".strip())
    if suite.threads:
        results = [replace(r, params={**r.params, "threads": suite.threads}) for r in results]
    return {each.quantity_key: each for each in results}


def _blank(reported: Result) -> Result:
    """A reported result as a case that has yet to be measured."""
    return Result(
        **reported.quantity_fields,
        direction=reported.direction,
        exact=reported.exact,
        source=reported.source,
        checked=False,
        status=Status.OK,
    )


def _value(figures: Figures, case: Result) -> float:
    if isinstance(figures, CaseError):
        raise figures
    reported = figures.get(case.quantity_key)
    if reported is None:
        raise CaseError(Status.SKIPPED, "the program did not report it")
    if reported.value is None:
        raise CaseError(reported.status, reported.message or reported.status)
    return reported.value


def _samples(values: Iterable[float]) -> CaseSamples:
    return CaseSamples({CANDIDATE: tuple((value,) for value in values)}, {CANDIDATE: {}})


class HarnessMeasurement:
    """Measures a program at one revision."""

    versions: Mapping[str, str] = {}

    def __init__(
        self, suite: SuiteSpec, request: Request, timeout: float | None, poll: Poll, where: Location
    ) -> None:
        self._suite, self._count = suite, BUDGETS[request.preset].processes
        self._invoke = partial(invoke, suite, where, timeout, poll)
        self._invocations: list[Figures] = []

    def start(self) -> None:
        """It must not run while other suites load."""

    def cases(self) -> list[Result]:
        self._invocations = [first := self._invoke()]
        if isinstance(first, CaseError):
            return [unimportable(self._suite, first)]
        return list(map(_blank, first.values()))

    def narrow(self, cases: Sequence[Result]) -> None:
        """The program runs all its cases every time."""

    def results(self, case: Result, tell: Callable[[str], None]) -> list[Result]:
        if case.status is not Status.OK:
            return [case]
        while len(self._invocations) < self._count:
            self._invocations.append(self._invoke())
        try:
            return [_samples(_value(each, case) for each in self._invocations).result(case)]
        except CaseError as error:
            return [unmeasured(case, error)]

    def close(self) -> None:
        """No process outlasts an invocation."""


class PairedHarnessMeasurement:
    """Measures a program at two revisions, alternately. A pair of invocations gives one ratio."""

    def __init__(self, setup: PairedSetup, suite: SuiteSpec) -> None:
        self._setup, self._suite = setup, suite
        self._limits = PAIRED_BUDGETS[setup.request.preset]
        self._budget = setup.request.budget or self._limits.budget_for(suite)
        self._order = random.sample([HEAD, BASE], 2)
        self._listed: dict[str, Figures] | None = None
        self.versions: dict[str, dict[str, str]] = {HEAD: {}, BASE: {}}
        self.affordable = 0.0

    def between(self, setup: PairedSetup, cases: Sequence[Result]) -> "PairedHarnessMeasurement":
        return PairedHarnessMeasurement(setup, self._suite)

    def cases(self) -> list[Result]:
        pair = self._listed = self._invoke_both()
        if isinstance(head := pair[HEAD], CaseError):
            return [replace(unimportable(self._suite, head), base=Base(status=Status.SKIPPED))]
        in_base = {} if isinstance(base := pair[BASE], CaseError) else base
        return list(map(_blank, (in_base | head).values()))

    def measure(
        self,
        cases: Sequence[Result],
        rule: Callable[[Result], SamplingRule],
        tell: Tell,
    ) -> Iterator[Result]:
        yield from (case for case in cases if case.status is not Status.OK)
        processes = BUDGETS[self._setup.request.preset].processes
        right = [case for case in cases if case.status is Status.OK]
        states = [PairedCase(case, rule(case), processes) for case in right]
        yield from (state.result() for state in self.sample(states, tell))

    def sample(self, states: Sequence[PairedCase], tell: Tell) -> Iterator[PairedCase]:
        total, start, number = len(states), time.monotonic(), 0
        while states:
            number += 1
            share = share_done(total, len(states), number, self._limits.first_look)
            tell(f"running {self._suite.name} on both sides, round {number}", share)
            pair, self._listed = self._listed or self._invoke_both(), None
            spent = time.monotonic() - start
            if number == self._limits.first_look:
                self.affordable = number * self._budget / spent
            over = [self._add(state, pair, out_of_time=spent >= self._budget) for state in states]
            yield from (state for state, done in zip(states, over, strict=True) if done)
            states = [state for state, done in zip(states, over, strict=True) if not done]

    def inspect(
        self, timings: Iterable[Result], tell: Callable[[str], None]
    ) -> Iterable[list[Result]]:
        """Only the program itself can profile its cases or count their memory."""
        return ([timing] for timing in timings)

    def close(self) -> None:
        """No process outlasts an invocation."""

    def _invoke_both(self) -> dict[str, Figures]:
        setup = self._setup
        self._order.reverse()  # So that steady drift favours neither side.
        return {
            side: invoke(self._suite, setup.location(side), setup.timeout, setup.poll)
            for side in self._order
        }

    def _add(self, state: PairedCase, pair: dict[str, Figures], *, out_of_time: bool) -> bool:
        """Add a pair's values to a case, and return whether the case is settled."""
        for side, figures in pair.items():
            try:
                state.turns[side].append((_value(figures, state.case),))
            except CaseError as error:
                state.errors.setdefault(side, error)
        if BASE in state.errors and HEAD not in state.errors:
            state.alone = _samples(value for (value,) in state.turns[HEAD])
            return not state.wants_alone
        return bool(state.errors) or state.rule.settled(state.logs, out_of_time=out_of_time)
