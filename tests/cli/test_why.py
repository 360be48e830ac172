"""--profile and --memory, from the command line to the verdict."""

import json

import pytest

from tests.support import only_sqlite

LIBRARY = """
import mmap, time

def helper(): time.sleep({pause})
def work(): helper(), hold(2 << 20)
def hold(size):
    with mmap.mmap(-1, size) as block:
        for offset in range(0, size, 4096): block[offset] = 1
def grows(): hold({megabytes} << 20)
"""
SUITE = """
import lib
@benchmark(name=["work", "grows"])
def call(name): return getattr(lib, name)
"""


@only_sqlite
def test_a_run_uploads_its_profiles_and_counts_cases(sandbox, api):
    sandbox.suite(
        "bench.py",
        """
        @benchmark
        def right(): return Variants(lambda: 4950, {"loop": lambda: sum(range(100))})
        @benchmark
        def wrong(): return Variants(lambda: 0, {"loop": lambda: sum(range(100))})
        """,
    )
    run = sandbox.json("run", "bench.py", "--profile", "--memory", "--server", api.url, expect=3)
    assert run["done"] == 2
    assert run["total"] == 2
    assert [
        (each["name"], each["metric"], sorted(each["profiles"])) for each in run["results"]
    ] == [
        ("right", "time", ["candidate", "loop"]),
        ("right", "peak_memory", []),
        ("wrong", "time", []),
    ]
    text = sandbox.cli("why", run["id"], "--format", "markdown", "--server", api.url).stdout
    assert text.split("---: |\n")[1].startswith("| sum |")


def test_compare_blocks_doubled_memory_and_names_the_function_that_slowed(sandbox):
    sandbox.write("lib.py", LIBRARY.format(pause=0.001, megabytes=2))
    sandbox.suite("bench.py", SUITE)
    sandbox.write("speedgate.toml", "threshold = '30%'")
    sandbox.commit()
    sandbox.write("lib.py", LIBRARY.format(pause=0.02, megabytes=4))
    options = ("--suite", "bench.py", "--profile", "--memory", "--budget", "0.1")
    printed = sandbox.cli("compare", *options, "--json-file", "report.json", expect=1).stdout
    report = json.loads((sandbox.folder / "report.json").read_text())
    memory = {r["params"]["name"]: r["verdict"] for r in report["rows"] if r["unit"] == "bytes"}
    assert memory["grows"] == "regressed"
    assert memory["work"] in ("unchanged", "noisy")
    (slower,) = (each for each in report["breakdowns"] if each["params"]["name"] == "work")
    assert slower["views"][0]["lines"][0]["name"] == "time.sleep"
    assert "lib.helper" in printed


MANY_CALLS = """
def tiny(x): return x
def many_calls():
    for number in range(20_000):
        tiny(number)
def one_lookup(items=list(range(10**6))): return -1 in items
def both(): many_calls(), one_lookup()

@benchmark
def work(): return both
"""


def test_small_calls_weigh_no_more_than_they_cost(sandbox):
    run = sandbox.json("run", sandbox.suite("calls.py", MANY_CALLS), "--profile")
    (breakdown,) = sandbox.json("why", run["id"])["breakdowns"]
    (view,) = breakdown["views"]
    assert view["after"] == pytest.approx(run["results"][0]["value"])
    lines = {line["name"]: line["after"] for line in view["lines"]}
    assert lines["calls.tiny"]["calls"] == 20_000
    assert lines["calls.one_lookup"]["share"] > 0.6
    frames = [(frame["depth"], frame["name"]) for frame in breakdown["frames"]]
    assert frames[0] == (0, "calls.both")
    assert {(1, "calls.many_calls"), (1, "calls.one_lookup")} < set(frames)
