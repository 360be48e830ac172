"""Profiles and peak memory, from real measuring processes."""

import contextlib
import textwrap
from dataclasses import replace

import pytest

from speedgate.measure.kinds.single import SuiteMeasurement
from speedgate.measure.kinds.spec import Kind, SuiteSpec
from speedgate.measure.processes import metrics
from speedgate.measure.processes.pool import IN_PLACE, Loader, ProcessPool
from speedgate.measure.processes.profiling import ProfilingProcess, profile
from speedgate.measure.processes.turns import SamplingBudget
from speedgate.model import Profiler, Request, Status
from speedgate.model.metrics import PEAK_MEMORY
from tests.support import IMPORTS

MIB = 2**20
REQUEST = Request(suites=("suite",))
WITH_MEMORY = replace(REQUEST, metrics=(PEAK_MEMORY.name,))

PYTHON = """
import functools, mmap, tracemalloc

def nap(): time.sleep(0.002)
def rebuild(): return [1]
def consume(state):
    state.pop()
    for _ in range(3): nap()

@benchmark
def consumed(): return Variants(consume, setup=rebuild)

@benchmark
def native(): return functools.partial(sorted, range(1000))

@benchmark
def sprawling():
    scope = {}
    exec("".join(f"def f{i}(): pass\\n" for i in range(80)), scope)
    functions = [scope[f"f{i}"] for i in range(80)]
    return lambda: [function() for function in functions]

def shy():
    if sys.getprofile() or getattr(sys, "monitoring", None) and sys.monitoring.get_tool(2):
        os._exit(7)
    if tracemalloc.is_tracing():
        raise RuntimeError("not while traced")
    return 1

@benchmark
def hostile(): return Variants(shy, {"calm": lambda: abs(1)})

def mapped(size):
    with mmap.mmap(-1, size) as block:
        for offset in range(0, size, 4096): block[offset] = 1

@benchmark(kind=["native", "objects", "output", "nothing", "in turn"])
def memory(kind):
    inputs = b"x" * (32 << 20)
    return {
        "native": lambda: mapped(12 << 20),
        "objects": lambda: len([bytes(400) for _ in range(28_000)]),
        "output": lambda: inputs[: 12 << 20],
        "nothing": lambda: len(inputs),
        "in turn": lambda: [len(inputs[: 12 << 20]) for _ in range(3)],
    }[kind]

@benchmark
def state():
    grow = lambda size: lambda state: len(state[:size]) > 0
    return Variants(grow(4 << 20), {"greedy": grow(8 << 20)}, setup=lambda: b"x" * (9 << 20))
"""

TORCH = """
import numpy, torch

@benchmark
def tensors():
    x = torch.ones(1 << 20)
    def work(state):
        (state + 1).relu()
        time.sleep(0.001)
    return Variants(work, setup=lambda: x.cumsum(0))

@benchmark
def python(): return lambda: sum(range(100))

@benchmark(library=["torch", "numpy"])
def untouched(library):
    return lambda: sys.modules[library].empty(1 << 20, dtype=sys.modules[library].float64)
"""


def suite_of(folder, body):
    path = folder / "suite.py"
    path.write_text(IMPORTS + textwrap.dedent(body))
    return SuiteSpec("suite", Kind.OWN, path)


class Subject:
    """One process that serves a whole module's tests."""

    def __init__(self, suite):
        loader = Loader(suite, REQUEST, 60, lambda: None)
        self.pool = ProcessPool(loader, IN_PLACE, PEAK_MEMORY.environment)
        self.cases = {case.label: case for case in self.pool.start(1)}

    def child(self):
        return self.pool.ready(1)[0]

    def entries(self, label):
        stand = ProfilingProcess(self.child, self.cases[label])
        found = profile({"candidate": (stand, "candidate")})["candidate"]
        return {each.profiler: {entry.name: entry for entry in each.entries} for each in found}

    def peak(self, label):
        return metrics.sample(PEAK_MEMORY, self.child(), self.cases[label], ["candidate"])[
            "candidate"
        ]

    def close(self):
        self.pool.close()


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    with contextlib.closing(Subject(suite_of(tmp_path_factory.mktemp("p"), PYTHON))) as subject:
        yield subject


@pytest.fixture(scope="module")
def torch(tmp_path_factory):
    with contextlib.closing(Subject(suite_of(tmp_path_factory.mktemp("t"), TORCH))) as subject:
        yield subject


@pytest.fixture
def bench(tmp_path):
    effort = SamplingBudget(processes=2, seconds=0.01, timeout=60)
    with contextlib.closing(
        SuiteMeasurement(suite_of(tmp_path, PYTHON), WITH_MEMORY, None, lambda: None, effort)
    ) as it:
        yield it


def timed(bench, name):
    return bench.measure(next(case for case in bench.cases() if case.name == name))


def test_a_profile_holds_one_call_and_nothing_of_the_harness_or_the_set_up(python):
    ((profiler, entries),) = python.entries("consumed").items()
    assert profiler is Profiler.PYTHON
    calls = {name: entry.calls for name, entry in entries.items()}
    assert calls == {"time.sleep": 3, "suite.nap": 3, "suite.consume": 1, "list.pop": 1}
    assert next(iter(entries)) == "time.sleep"
    assert entries["time.sleep"].seconds > 0.004  # Three naps of 2 ms, estimated by sampling.


def test_a_callable_that_cprofile_cannot_see_still_has_its_time(python):
    assert list(python.entries("native")[Profiler.PYTHON]) == ["(native code)"]


def test_a_long_profile_is_cut_and_loses_no_call(python):
    entries = python.entries("sprawling")[Profiler.PYTHON]
    assert len(entries) == 50
    assert list(entries)[-1] == "(the rest)"
    assert sum(entry.calls for entry in entries.values()) in (81, 82)  # 3.12 inlines the list.


def test_operators_are_profiled_with_the_time_between_them(torch):
    found = torch.entries("tensors")
    operators = found[Profiler.OPERATORS]
    assert operators["aten::add"].calls == operators["aten::relu"].calls == 1
    assert "aten::cumsum" not in operators
    assert operators["(outside operators)"].seconds >= 0.001
    assert "time.sleep" in found[Profiler.PYTHON]


def test_a_call_that_runs_no_operator_has_only_a_python_profile(torch):
    assert list(torch.entries("python")) == [Profiler.PYTHON]


def test_a_profiler_or_a_gauge_that_fails_costs_only_its_own_figure(bench):
    timing = bench.profile(timed(bench, "hostile"))
    assert timing.status == Status.OK
    assert timing.headline.name == "calm"
    (lost,), (kept,) = timing.profiles["candidate"], timing.profiles["calm"]
    assert "exited with code 7 in profiling the candidate" in lost.message
    assert "abs" in [entry.name for entry in kept.entries]
    memory = bench.measure_metric(PEAK_MEMORY, timing)
    assert memory.metric == "peak_memory"
    assert memory.status == Status.SKIPPED
    assert memory.value is None
    assert "not while traced" in memory.message


@pytest.mark.parametrize("kind", ["native", "objects", "output", "in turn"])
def test_peak_memory_counts_what_a_call_holds_at_once_and_not_its_inputs(python, kind):
    assert python.peak(f"memory[kind={kind}]") == pytest.approx(12 * MIB, abs=PEAK_MEMORY.floor)


def test_a_peak_under_the_floor_is_the_floor(python):
    assert python.peak("memory[kind=nothing]") == PEAK_MEMORY.floor


@pytest.mark.parametrize(
    "label", ["tensors", "untouched[library=torch]", "untouched[library=numpy]"]
)
def test_peak_memory_counts_tensors_and_arrays(torch, label):
    assert torch.peak(label) == pytest.approx(8 * MIB, abs=PEAK_MEMORY.floor)


def test_baselines_are_weighed_too_without_the_state_and_give_no_speedup(bench):
    memory = bench.measure_metric(PEAK_MEMORY, timed(bench, "state"))
    assert memory.unit == "bytes"
    assert memory.speedup is None
    assert memory.value == pytest.approx(4 * MIB, abs=PEAK_MEMORY.floor)
    assert memory.headline.value == pytest.approx(8 * MIB, abs=PEAK_MEMORY.floor)
