"""`run --commits`, and what a bare `run` measures."""

import signal

import pytest

from speedgate.measure import backfill
from speedgate.model import Refused
from speedgate.runs.schemas import CommitRange
from tests.support import eventually

ONE_SECOND = {"GIT_COMMITTER_DATE": "2024-05-06T07:08:09Z"}
# The value tells which commit was measured. Commit 2 waits for a file, to be interrupted.
SUITE = """
import os, pathlib, time
import built

def track_number():
    place = pathlib.Path(os.environ["PLACE"])
    while built.NUMBER == 2 and not (place / "go").exists():
        (place / "waiting").touch()
        time.sleep(0.02)
    return built.NUMBER
"""


@pytest.fixture(scope="module")
def commits(shared_sandbox):
    """Ten commits of main in one second, as after a rebase. The last merges another branch."""
    box = shared_sandbox
    box.env |= ONE_SECOND
    made = [box.commit(str(number)) for number in range(9)]
    box.git("switch", "-qc", "side", made[3])
    box.commit("on the side")
    box.git("switch", "-q", "main")
    box.git("merge", "-q", "--no-ff", "-m", "merge", "side")
    return [*made, box.git("rev-parse", "HEAD")]


@pytest.mark.parametrize(
    ("steps", "order"),
    [
        (None, [9, 1, 5, 7, 3, 8, 6, 4, 2]),
        (50, [9, 1, 5, 7, 3, 8, 6, 4, 2]),
        (5, [9, 1, 5, 7, 3]),
        (2, [9, 1]),
        (1, [9]),
    ],
)
def test_first_parents_come_from_coarse_to_fine(shared_sandbox, commits, steps, order):
    found = backfill.commits_in(shared_sandbox.folder, CommitRange.parse(f"{commits[0]}..", steps))
    assert list(map(commits.index, found)) == order


def test_commits_of_one_second_keep_their_order(shared_sandbox, commits):
    folder = shared_sandbox.folder
    dates = [backfill.revision_at(folder, each, "main").date for each in commits]
    assert dates == sorted(set(dates))
    assert dates[0].isoformat() == "2024-05-06T07:08:09+00:00"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("main", "write a range such as"),
        ("..main", "write a range such as"),
        ("side...main", "write a range such as"),
        ("--all..main", "write a range such as"),
        ("main..main~2", "give the older one first"),
        ("v9..main", "no commit 'v9'"),
    ],
)
def test_a_bad_range_is_refused(shared_sandbox, commits, text, says):
    with pytest.raises(Refused, match=says):
        backfill.commits_in(shared_sandbox.folder, CommitRange.parse(text))


def test_a_range_resumes_after_ctrl_c_and_retries_only_what_gave_no_value(sandbox):
    sandbox.env |= ONE_SECOND | {"PLACE": str(sandbox.root)}
    commits = [sandbox.commit(), sandbox.commit("it has nothing to build")]
    for number in (2, 3):
        sandbox.write("source", f"NUMBER = {number}")
        commits.append(sandbox.commit())
    sandbox.write("source", "uncommitted, and never measured")
    sandbox.write("benchmarks/numbers.py", SUITE)
    sandbox.write("speedgate.toml", "suites = ['benchmarks']\nbuild = 'cp source built.py'")
    before, command = sandbox.git("status", "--porcelain"), ("run", "--commits", "main~3..main")

    process = sandbox.start(*command)
    eventually(lambda: (sandbox.root / "waiting").exists() or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130, process.log.read_text()
    (sandbox.root / "go").touch()

    runs = sandbox.json(*command)
    assert [run["commit"] for run in runs] == commits[1:]
    assert [run["id"] for run in runs] == [4, 5, 1]
    assert [run["results"][0]["value"] for run in runs] == [None, 2, 3]
    assert "the build command" in runs[0]["results"][0]["message"]
    assert {(run["branch"], run["dirty"]) for run in runs} == {("main", False)}
    assert sandbox.git("status", "--porcelain") == before


def test_a_bare_run_measures_the_configured_suites_and_says_why_it_lacks_a_commit(sandbox):
    sandbox.write("benchmarks/sizes.py", "def track_size(): return 7")
    sandbox.write("speedgate.toml", "suites = ['benchmarks']")
    sandbox.commit()
    dubious = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_NOSYSTEM": "1"}
    done = sandbox.cli("run", env=dubious)
    assert "sizes.track_size" in done.stdout
    assert "symbolic" not in done.stdout
    assert "safe.directory" in done.stderr
