import json
import re
import signal
import subprocess
import sys

import pytest

from tests.support import eventually, is_running
from tests.web.samples import text

TRIVIAL = "@benchmark(n=[1, 2])\ndef work(n): return int"
MIXED = """
@benchmark
def faster():
    print("chatter on stdout must not reach the harness")
    return Variants(
        lambda: sum(range(10)) and 1,
        {"slowest": lambda: sum(range(90_000)) and 1, "slow": lambda: sum(range(3_000)) and 1},
        counters=lambda output: {"items": output},
    )

@benchmark
def fast_and_wrong():
    return Variants(lambda: sum(range(10)), {"whole": lambda: sum(range(1000))})

@benchmark
def spoils_its_input():
    data = [3, 2, 1]
    return Variants(lambda: data.clear() or [], {"sorted": lambda: sorted(data)})

@benchmark
def returns_the_baselines_buffer():
    out = [0]
    return Variants(lambda: out, {"fill": lambda: out.__setitem__(0, 1) or out})

def square(x): return x * x

@benchmark
def litters():
    import multiprocessing, threading
    pool = multiprocessing.get_context("spawn").Pool(1)
    threading.Thread(target=time.sleep, args=[600], daemon=True).start()
    os.chdir("/")
    return lambda: time.sleep(0.005) or pool.apply(square, [2])

@benchmark
def after_litter():
    import threading
    assert (threading.active_count(), os.path.exists("mixed.py")) == (1, True)
    return lambda: time.sleep(0.005)

@benchmark
def raises(): return lambda: {}["key"]

@benchmark
def hangs(): return Variants(int, {"stuck": lambda: time.sleep(600)})

@benchmark
def crashes(): return lambda: (print("last words", flush=True), os.abort())

@benchmark
def exits(): os._exit(7)

@benchmark
def quits(): sys.exit("bye")

@benchmark
def skips(): raise Skip("no GPU")

@benchmark
def last():
    assert "SPEEDGATE_TOKEN" not in os.environ
    with open("pids", "a") as file:
        print(os.getpid(), file=file)
    return int
"""
STUCK = """
import subprocess
@benchmark
def quick(): return int

@benchmark
def stuck():
    helper = subprocess.Popen(["sleep", "600"])
    with open("pids.tmp", "w") as file:
        print(os.getpid(), helper.pid, file=file)
    os.rename("pids.tmp", "pids")
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def mixed(shared_sandbox):
    shared_sandbox.suite("mixed.py", MIXED)
    secret = {"SPEEDGATE_TOKEN": "secret"}
    run = shared_sandbox.json("run", "mixed.py", "--timeout", "5", expect=3, env=secret)
    assert run["status"] == "finished"
    return {result["name"]: result for result in run["results"]}


def test_the_headline_is_against_the_fastest_baseline(mixed):
    result = mixed["faster"]
    assert [baseline["name"] for baseline in result["baselines"]] == ["slow", "slowest"]
    assert all(
        b["low"] <= b["speedup"] <= b["high"] and b["speedup"] > 1 for b in result["baselines"]
    )
    assert result["metric"] == "time"
    assert result["unit"] == "s"
    assert result["counters"] == {"items": 1}


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("fast_and_wrong", "incorrect", "differs from whole: output is 45, expected 499500"),
        ("spoils_its_input", "incorrect", "0 items, expected 3"),
        ("returns_the_baselines_buffer", "incorrect", "is 0, expected 1"),
        ("raises", "failed", "the candidate raised KeyError: 'key'"),
        ("hangs", "failed", "timed out after 5 s in the baseline stuck"),
        ("crashes", "failed", "killed by SIGABRT in the candidate\nlast words"),
        ("exits", "failed", "exited with code 7 in the set-up"),
        ("quits", "failed", "SystemExit: bye"),
        ("skips", "skipped", "no GPU"),
    ],
)
def test_a_case_without_a_right_result_has_a_message_and_no_figures(mixed, name, status, says):
    result = mixed[name]
    assert result["status"] == status
    assert result["value"] is None
    assert result["baselines"] == []
    assert says in result["message"]


def test_later_cases_still_run_in_four_processes_which_then_end(mixed, shared_sandbox):
    pids = set((shared_sandbox.folder / "pids").read_text().split())
    assert mixed["last"]["status"] == "ok"
    assert len(pids) == 4
    assert not any(map(is_running, pids))


def test_a_case_may_start_processes_and_leaves_nothing_to_later_ones(mixed):
    assert [mixed[name]["message"] for name in ("litters", "after_litter")] == [None, None]


def test_importing_a_run_back_does_not_double_it(mixed, shared_sandbox):
    saved = shared_sandbox.write("run.json", shared_sandbox.cli("show", 1, "--json").stdout)
    assert [run["id"] for run in shared_sandbox.json("import", saved)] == [1]


def test_only_computing_without_baselines_gets_a_yardstick(mixed):
    computing, sleeping, with_baselines = mixed["last"], mixed["after_litter"], mixed["faster"]
    assert computing["yardstick"] > 0
    assert sleeping["yardstick"] is None
    assert with_baselines["yardstick"] is None


def test_the_run_is_stored_with_its_raw_samples(mixed, shared_sandbox):
    result = shared_sandbox.json("show", 1, "--samples")["results"][0]
    assert result | {"samples": {}} == mixed["faster"]
    assert {name: len(each) for name, each in result["samples"].items()} == dict.fromkeys(
        ["candidate", "slow", "slowest"], 4
    )


def test_the_table_goes_to_stdout_and_progress_to_stderr(sandbox):
    sandbox.suite("s.py", TRIVIAL)
    done = sandbox.cli("run", "s.py", "-k", "N=7", "--set", "n=7", "--set", "n=8")
    assert re.findall(r"^work +(\d+) ", done.stdout, re.M) == ["7"]
    assert "[  0%] measuring s/work[n=7]" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["kernel"], "Did you mean kernels?"),
        (["nowhere.py"], "there is no file or folder nowhere.py"),
        (["s.py", "-k", "zzz"], "no case's id contains 'zzz'"),
        (["s.py", "--set", "m=1"], "there is no parameter 'm'"),
        (["s.py", "--set", "n"], "write KEY=VALUE"),
        (["s.py", "--timeout", "0"], "--timeout"),
        (["s.py", "--server", "localhost"], "give a URL"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(sandbox, arguments, says):
    sandbox.suite("s.py", TRIVIAL)
    assert says in sandbox.cli("run", *arguments, expect=2).stderr


def test_a_suite_that_cannot_be_imported_fails_alone(sandbox):
    sandbox.suite("good.py", TRIVIAL)
    sandbox.write("bad.py", "def broken(:")
    results = sandbox.json("run", "bad.py", "good.py", "-k", "n=1", expect=3)["results"]
    assert [result["status"] for result in results] == ["failed", "ok"]
    assert "SyntaxError" in results[0]["message"].splitlines()[0]


def test_a_run_is_labelled_with_the_suites_own_repository(sandbox):
    sandbox.write("src/lib.py", "call = int")
    suite = sandbox.suite("bench/s.py", "import lib\n@benchmark\ndef work(): return lib.call")
    base = sandbox.commit()
    sandbox.git("switch", "-qc", "feature")
    head = sandbox.commit()
    run = sandbox.json("run", suite, cwd=sandbox.root)
    assert run["branch"] == "feature"
    assert run["commit"] == head
    assert run["base"] == base
    assert not run["dirty"]
    sandbox.write("src/lib.py", "call = float")
    assert sandbox.json("run", suite)["dirty"]


def test_an_idle_process_does_not_spin(sandbox):
    body = """
    import subprocess
    @benchmark
    def work():
        with open("pids", "a+") as file:
            file.seek(0)
            for pid in file.read().split():
                assert subprocess.getoutput(f"ps -o stat= -p {pid}").strip().startswith("T")
            print(os.getpid(), file=file)
        return int
    """
    assert sandbox.json("run", sandbox.suite("s.py", body))["results"][0]["status"] == "ok"


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "failed")]
)
def test_however_the_command_ends_its_processes_end_and_its_results_stay(sandbox, number, status):
    process = sandbox.start("run", sandbox.suite("s.py", STUCK))
    eventually((sandbox.folder / "pids").exists)
    waiting = sandbox.start("run", sandbox.suite("other.py", TRIVIAL), "-k", "n=1")
    sandbox.await_output(waiting, rf"waiting for speedgate measuring s \(process {process.pid}\)")

    process.send_signal(number)
    assert waiting.wait(60) == 0
    eventually(lambda: not any(map(is_running, (sandbox.folder / "pids").read_text().split())))
    run = sandbox.json("show", 1)
    assert run["status"] == status
    assert [result["name"] for result in run["results"]] == ["quick"]


@pytest.mark.parametrize(
    ("module", "forbidden"),
    [
        ("speedgate.cli", ["torch", "sqlalchemy", "scipy", "fastapi", "dbos", "pydantic"]),
        ("speedgate.app", ["torch", "sympy"]),
    ],
)
def test_heavy_libraries_stay_unimported(module, forbidden):
    script = f"import json, sys, {module}; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert set(forbidden).isdisjoint(loaded)


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("symbolic", "-k long_sum --set terms=50"),
        ("cse", "-k run_time --set tokens=4"),
        ("partition", "-k network --set nodes=40"),
        ("kernels", "-k aggregate["),
    ],
)
def test_a_built_in_suite_runs_and_is_right(sandbox, suite, options):
    run = sandbox.json("run", suite, *options.split())
    assert [(each["status"], bool(each["baselines"])) for each in run["results"]] == [("ok", True)]
    assert run["environment"]["torch"].startswith("2.")


UNCHECKED = """
out = [0]

@benchmark
def into_buffer():
    return Variants(lambda: out.__setitem__(0, -1), {"right": lambda: out.__setitem__(0, 1)})

@benchmark
def alone(): return int

@benchmark
def own_check(): return Variants(int, check=lambda actual: actual == 0)

@benchmark
def compared(): return Variants(int, {"other": lambda: 0})
"""


def test_only_a_result_that_was_checked_is_called_correct_anywhere(sandbox):
    service = sandbox.serve()
    suite = sandbox.suite("bench.py", UNCHECKED)
    run = sandbox.json("run", suite, "--server", service.url)
    checked = {each["name"]: each["checked"] for each in run["results"]}
    assert checked == {"into_buffer": False, "alone": False, "own_check": True, "compared": True}
    assert "4 ok (2 not checked)" in sandbox.cli("show", run["id"], "--server", service.url).stdout
    page = text(service.http.get(f"/runs/{run['id']}"))
    assert page.count("yeschart") == 2
    assert "2 not checked" in page
    assert page.count("× (not all checked)") == 2
    assert "50% 2 of 4, 2 unchecked" in text(service.http.get("/"))
    for case, doubted in ((None, True), ("into_buffer", True), ("compared", False)):
        badge = service.http.get("/badge/bench.svg", params={"case": case} if case else {})
        assert ("speedup, not checked" in badge.text) is doubted
