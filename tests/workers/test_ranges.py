"""A range of commits of a worker's repository, with the suites that it configures."""

from speedgate.runs.schemas import CommitRange, Submission
from tests.support import eventually, only_sqlite

# The value tells which commit was measured. The newest waits for a file, to be interrupted.
SUITE = """
import os, pathlib, time
import lib

def track_number():
    place = pathlib.Path(os.environ["PLACE"])
    while lib.NUMBER == 3 and not (place / "go").exists():
        (place / "waiting").touch()
        time.sleep(0.02)
    return lib.NUMBER
"""


def test_a_queued_request_holds_its_range():
    def held(**fields):
        return CommitRange.held_by(Submission(repository="lib", **fields).request())

    assert held(commits="v1..", steps=5) == CommitRange("v1", "HEAD", 5)
    assert held(commits="v1..main") == CommitRange("v1", "main")
    assert held(head="main", base="v1") is None


@only_sqlite
def test_a_restart_or_a_second_request_queues_no_commit_twice(api, fleet, sandbox):
    sandbox.env["PLACE"] = str(sandbox.root)
    commits = []
    for number in range(4):
        sandbox.write("lib.py", f"NUMBER = {number}")
        if number == 3:
            sandbox.write("benchmarks/numbers.py", SUITE)
            sandbox.write("speedgate.toml", "suites = ['benchmarks']")
        commits.append(sandbox.commit())
    worker = fleet.start("a", "--repository", "lib=.")
    api.submit(repository="lib", commits="main~2..main")
    eventually((sandbox.root / "waiting").exists)
    worker.kill()
    (sandbox.root / "go").touch()

    fleet.start("a", "--repository", "lib=.")
    second = api.ended(api.submit(repository="lib", commits=f"{commits[0]}.."))
    assert second["commit"] == commits[1]
    runs = [api.ended(each["id"]) for each in api.http.get("/api/v1/runs").json()]
    runs.sort(key=lambda run: commits.index(run["commit"]))
    assert [[each["value"] for each in run["results"]] for run in runs] == [[1], [2], [3]]
    assert {(run["branch"], run["dirty"]) for run in runs} == {("main", False)}
