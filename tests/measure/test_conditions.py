"""What a case is measured under: its threads, its settings, and the load on the machine."""

import json
import os
import subprocess
import sys

import pytest

from speedgate.gate.service import preview
from speedgate.model import Cause, Policy, Verdict
from tests.records import paired, stored
from tests.support import only_sqlite

TORCH = """
    import torch

    @benchmark
    def changes_settings():
        torch.set_num_threads(3)
        torch.set_default_dtype(torch.float64)
        os.environ["LEFT_BEHIND"] = "1"
        return int

    @benchmark(dtype=[torch.float32])
    def sees_none_of_that(dtype):
        assert torch.get_default_dtype() is torch.float32 and "LEFT_BEHIND" not in os.environ
        assert dtype is torch.float64
        return Variants(int, counters=lambda _: {"used": torch.get_num_threads()})
"""


def test_each_case_gets_the_threads_that_it_is_labelled_with(sandbox):
    sandbox.suite("s.py", TORCH)
    run = sandbox.json("run", "s.py", "--threads", "1,2", "--set", "dtype=torch.float64")
    found = {(each["name"], each["params"]["threads"]): each for each in run["results"]}
    for threads in (1, 2):
        assert found["sees_none_of_that", threads]["counters"] == {"used": threads}
        assert found["changes_settings", threads]["counters"] == {"threads": 3}
        assert f"3 itself, in place of {threads}" in found["changes_settings", threads]["message"]


def test_a_command_is_told_its_thread_count(sandbox):
    command = 'echo "$OMP_NUM_THREADS $SPEEDGATE_THREADS" >> ../seen'
    run = sandbox.json("run", "--command", command, "--threads", "1,3")
    times = [each for each in run["results"] if each["metric"] == "time"]
    assert [each["params"] for each in times] == [{"threads": 1}, {"threads": 3}]
    assert set((sandbox.root / "seen").read_text().splitlines()) == {"1 1", "3 3"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a thread waited")
def test_a_timeout_that_waiting_caused_says_so(sandbox):
    core = min(os.sched_getaffinity(0))
    spin = f"import os\nos.sched_setaffinity(0, [{core}])\nwhile True: pass"
    sandbox.suite("s.py", f"@benchmark\ndef spin(): exec({spin!r})")
    neighbours = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(2)]
    try:
        run = sandbox.json("run", "s.py", "--timeout", "1", expect=3)
    finally:
        for each in neighbours:
            each.kill()
            each.wait()
    assert "It waited for a CPU for" in run["results"][0]["message"]
    assert run["load"] > 0


@only_sqlite
@pytest.mark.parametrize(
    ("new", "waiting", "verdict"),
    [
        (1.8, None, Verdict.REGRESSED),
        (1.8, 0.5, Verdict.NOISY),
        (0.6, 0.5, Verdict.NOISY),
        (1.0, 0.5, Verdict.UNCHANGED),
        (3.0, 0.5, Verdict.REGRESSED),
    ],
)
def test_a_change_that_waiting_can_explain_is_noisy(database, new, waiting, verdict):
    run = stored(database, paired(1.0, new, waiting=waiting), paired=True)
    (row,) = preview(database, run, Policy()).rows
    assert row.verdict is verdict
    assert (row.cause is Cause.WAITED_FOR_CPU) == (verdict is Verdict.NOISY)


def test_a_request_compares_two_of_a_workers_interpreters_by_name(sandbox):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", sandbox.root / "b"], check=True)
    suite = """
        @benchmark(n=[1])
        def nap(n):
            assert n == 5 and os.environ["OMP_NUM_THREADS"] == "1"
            return lambda: time.sleep(0.02 if sys.prefix.endswith("/b") else 0.002)
    """
    service = sandbox.serve("--suite", sandbox.suite("s.py", suite), "--python", "nightly=../b")
    asked = {"set": {"n": [5]}, "threads": [1], "budget": 1, "metrics": ["time"]}
    refused = service.http.post("/api/v1/runs", json={"suites": ["s"], "python": sys.executable})
    assert refused.status_code == 422
    assert "never a PATH" in json.dumps(refused.json())
    run_id = service.submit("s", base_python="nightly", **asked)
    service.until(run_id, lambda run: 0 < (run["progress"] or 0) < 1)
    assert service.ended(run_id)["status"] == "finished"
    (row,) = service.http.get(f"/api/v1/runs/{run_id}/gate").json()["rows"]
    assert (row["params"], row["verdict"]) == ({"n": 5, "threads": 1}, "improved")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["s.py", "--threads", "0"], "give whole numbers from 1 to 4096"),
        (["s.py", "--threads", "1", "--set", "threads=2"], "not both"),
        (["--harness", "true", "--metric", "cpu-time"], "a harness reports only its own figures"),
    ],
)
def test_what_cannot_be_measured_as_asked_is_refused(sandbox, arguments, reason):
    sandbox.suite("s.py", "@benchmark\ndef nothing(): return int")
    assert reason in sandbox.cli("run", *arguments, expect=2).stderr
