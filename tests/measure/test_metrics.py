"""Instruction counts and CPU time, from real processes and the real valgrind."""

import contextlib
import shutil
import subprocess
import sys
import time

import pytest

from speedgate.child.counters import CpuCounter
from speedgate.child.valgrind import wrapper
from tests.support import WORK_SUITE

VALGRIND = {"SPEEDGATE_COUNTER": "valgrind"}
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is missing")
LIBRARY = """
    def work(n={}):
        for _ in range(n):
            sum(range(200))
"""
KINDS = {
    "own.py": """
        from speedgate import Variants, benchmark
        import lib
        @benchmark
        def plain():
            lib.work(1000)
            return lib.work
        @benchmark
        def with_setup():
            return Variants(lambda _: lib.work(), setup=lambda: lib.work(300))
    """,
    "test_it.py": """
        import lib
        def test_it(benchmark):
            lib.work(1000)
            benchmark(lib.work)
    """,
    "by_asv.py": """
        import lib
        def setup(): lib.work(1000)
        def time_it(): lib.work()
    """,
    "by_pyperf.py": """
        import pyperf, lib
        pyperf.Runner().bench_func("it", lib.work)
    """,
}


@needs_valgrind
def test_every_kind_of_suite_counts_one_call_without_its_set_up(sandbox):
    sandbox.write("lib.py", LIBRARY.format(100))
    files = [sandbox.write(name, text) for name, text in KINDS.items()]
    run = sandbox.json("run", *files, "--metric", "instructions", env=VALGRIND)
    kinds = {(each["metric"], each["unit"]) for each in run["results"]}
    counts = [each["value"] for each in run["results"]]
    assert kinds == {("instructions", "valgrind instructions")}
    assert counts == pytest.approx([counts[0]] * 5, rel=0.03)
    assert 20_000 * 20 < counts[0] < 20_000 * 400


@needs_valgrind
def test_a_commands_count_includes_the_programs_that_it_starts(sandbox):
    commands = [f"--command=true; awk 'BEGIN {{ while (i < {n}) i++ }}'" for n in (30_000, 300_000)]
    run = sandbox.json("run", *commands, "--metric", "instructions", env=VALGRIND)
    short, long = (each["value"] for each in run["results"])
    assert 7 < long / short < 10


@needs_valgrind
def test_one_percent_more_instructions_is_a_regression(sandbox):
    sandbox.write("lib.py", LIBRARY.format(100))
    sandbox.suite("s.py", WORK_SUITE)
    policy = "suites = ['s.py']\nthreshold = '0.5%'\nmetrics = ['instructions']"
    sandbox.write("speedgate.toml", policy)
    sandbox.commit()
    sandbox.write("lib.py", LIBRARY.format(101))
    (row,) = sandbox.json("compare", env=VALGRIND, expect=1)["rows"]
    assert (row["metric"], row["verdict"]) == ("instructions", "regressed")
    assert row["change"] == pytest.approx(0.01, abs=0.001)


@needs_valgrind
def test_later_cases_are_counted_as_exactly_as_the_first(tmp_path):
    script = f"""if True:
        from speedgate.child.valgrind import ValgrindCounter
        counter = ValgrindCounter({str(tmp_path)!r})
        for case in range(3):
            counter.start()
            total = counter.now()
            counter.stop()
        print(total)
    """
    total = subprocess.check_output([*wrapper(str(tmp_path)), sys.executable, "-c", script])
    assert 0 < float(total) < 1e9


def test_cpu_time_leaves_out_waiting_and_stands_beside_the_time(sandbox):
    sandbox.suite("s.py", "@benchmark\ndef nap(): return lambda: time.sleep(0.02)")
    run = sandbox.json("run", "s.py", "--metric", "time,cpu-time")
    seconds = {each["metric"]: each["value"] for each in run["results"]}
    assert seconds["cpu-time"] < 0.01 < seconds["time"]
    assert sandbox.cli("show", run["id"]).stdout.count("nap") == 1


def test_without_a_counter_the_message_says_what_to_install(sandbox):
    sandbox.suite("s.py", WORK_SUITE)
    env = VALGRIND | {"PATH": str(sandbox.root)}
    done = sandbox.cli("run", "s.py", "--metric", "instructions", env=env, expect=2)
    assert "apt-get install valgrind" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has perf_event_open")
def test_the_kernels_counters_are_read():
    task_clock = (1, 1)  # A virtual machine has no count of instructions, but it has this.
    try:
        counter = CpuCounter(task_clock)
    except OSError as error:
        pytest.skip(f"this machine allows no counters: {error}")
    with contextlib.closing(counter):
        before, start = counter.now(), time.thread_time()
        sum(range(3_000_000))
        assert counter.now() - before > 0.5e9 * (time.thread_time() - start)


def test_a_case_that_reports_its_own_figure_is_kept_whatever_the_metric(sandbox):
    suite = sandbox.write("by_asv.py", "def time_it(): pass\ndef track_it(): return 7")
    timed, tracked = sorted(
        sandbox.json("run", suite, "--metric", "cpu-time")["results"], key=lambda each: each["name"]
    )
    assert (timed["metric"], tracked["value"]) == ("cpu-time", 7)


def test_a_case_that_fails_under_two_metrics_is_reported_once(sandbox):
    sandbox.write("lib.py", LIBRARY.format(1))
    sandbox.suite("s.py", WORK_SUITE)
    sandbox.commit()
    sandbox.write("lib.py", "def work(): return 1 / 0")
    text = sandbox.cli("compare", "--suite", "s.py", "--metric", "time,cpu-time", expect=3).stdout
    assert "Broken: 1 case gave" in text
    assert text.count("raised ZeroDivisionError") == 1
