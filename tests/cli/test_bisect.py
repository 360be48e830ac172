import pytest

from tests.support import LIBRARY, WORK_SUITE

FAST, SLOW, BROKEN = LIBRARY.format(2_000), LIBRARY.format(20_000), "does not compile"


@pytest.fixture
def history(sandbox):
    def commit_all(*versions):
        sandbox.suite("bench.py", f"{WORK_SUITE}\n@benchmark\ndef workaround(): return int")
        sandbox.write(
            "speedgate.toml", "suites = ['bench.py']\nbuild = 'python lib.py'\nthreshold = '50%'"
        )
        return [
            sandbox.write("lib.py", text) and sandbox.commit(f"step {index}")
            for index, text in enumerate(versions)
        ]

    return commit_all


def test_the_culprit_is_found_past_a_commit_that_does_not_build(sandbox, history):
    commits = history(FAST, FAST, BROKEN, FAST, SLOW, SLOW)
    search = sandbox.json("bisect", commits[0], "HEAD", "-k", "work")
    assert search["culprit"] == commits[4]
    assert search["check"]["against"] == commits[3]
    assert search["suspects"] == [commits[4]]
    assert {probe["case"] for probe in search["probes"]} == {"bench/work"}
    (skipped,) = [probe for probe in search["probes"] if probe["change"] is None]
    assert skipped["commit"] == commits[2]
    assert "the build command" in skipped["message"]
    assert sandbox.git("status", "--porcelain") == ""
    assert sandbox.git("branch") == "* main"


def test_a_commit_that_does_not_build_beside_the_culprit_shares_the_suspicion(sandbox, history):
    commits = history(FAST, BROKEN, SLOW)
    done = sandbox.cli("bisect", commits[0], "HEAD", "-k", "work", expect=4)
    assert f"One of 2 commits: {commits[1][:10]}, {commits[2][:10]}." in done.stdout


def test_nobody_is_blamed_where_nothing_slowed_down(sandbox, history):
    commits = history(FAST, FAST)
    assert "shows no slowdown" in sandbox.cli("bisect", *commits, "-k", "work", expect=4).stdout


def test_bad_usage_names_the_cause(sandbox, history):
    old, new = history(FAST, FAST)
    assert "older commit first" in sandbox.cli("bisect", new, old, expect=2).stderr
    assert "no case's id contains" in sandbox.cli("bisect", old, new, "-k", "zz", expect=2).stderr


def test_a_speedup_is_found_and_profiled_and_a_wrong_result_is_none(sandbox, history):
    commits = history(SLOW, FAST, FAST.replace("and 1", "and 2").replace("2000", "2"))
    options = ("-k", "work", "--improvement")
    (culprit,) = sandbox.json("bisect", *commits[:2], *options, "--profile")["culprits"]
    assert (culprit["commit"], culprit["subject"]) == (commits[1], "step 1")
    assert culprit["low"] < culprit["change"] < min(culprit["high"], -0.5)
    assert culprit["profile"]["views"][0]["lines"][0]["name"] == "sum"
    wrong = sandbox.cli("bisect", *commits[1:], *options, expect=4).stdout
    assert "returns another value" in wrong


ERRATIC = """
import pathlib, lib
log = pathlib.Path({log!r})
if lib.ERRATIC:
    log.write_text(log.read_text() + ".")
def track_cost():
    return (50.5, 200.5)[len(log.read_text()) % 2] if lib.ERRATIC else 100.5
track_cost.unit = "seconds"
"""


def test_a_change_that_noise_hides_is_not_called_no_slowdown(sandbox):
    log = sandbox.root / "log"
    log.touch()
    sandbox.write("bench.py", ERRATIC.format(log=str(log)))
    sandbox.write("speedgate.toml", "suites = ['bench.py']")
    commits = [
        sandbox.write("lib.py", f"ERRATIC = {each}") and sandbox.commit() for each in (False, True)
    ]
    assert "too noisy to tell" in sandbox.cli("bisect", *commits, "--budget", 1, expect=4).stdout
