import json

import pytest

from speedgate.measure.revisions.ci import CiContext, detect
from speedgate.runs.serialization import write_export
from tests.records import run_of, timing
from tests.support import LIBRARY, WORK_SUITE

BASE, HEAD = "b" * 40, "c" * 40


@pytest.fixture
def github(tmp_path):
    def environment(event, **variables):
        (tmp_path / "event.json").write_text(json.dumps(event))
        fixed = {"ACTIONS": "true", "SHA": HEAD, "EVENT_PATH": str(tmp_path / "event.json")}
        return {f"GITHUB_{name}": value for name, value in (fixed | variables).items()}

    return environment


def pull(fork="team/lib"):
    base = {"sha": BASE, "repo": {"full_name": "team/lib"}}
    return {"pull_request": {"number": 7, "base": base, "head": {"repo": {"full_name": fork}}}}


def test_outside_ci_nothing_is_known():
    assert detect({"GITHUB_REF_NAME": "x", "CI_COMMIT_SHA": HEAD}) == CiContext()


def test_a_github_pull_request(github):
    found = detect(github(pull(), REF="refs/pull/7/merge", HEAD_REF="fix", BASE_REF="trunk"))
    assert found.branch == "fix"
    assert found.commit == HEAD
    assert found.base_branch == "trunk"
    assert found.pull_request == 7
    assert found.bases[:2] == ("refs/remotes/origin/trunk", BASE)


def test_a_forks_main_is_not_ours(github):
    assert (
        detect(github(pull("fork/lib"), HEAD_REF="main", BASE_REF="release")).branch
        == "fork/lib:main"
    )
    request = {
        "SOURCE_BRANCH_NAME": "main",
        "TARGET_BRANCH_NAME": "main",
        "SOURCE_PROJECT_PATH": "fork/lib",
    }
    env = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
    assert detect(env | {"GITLAB_CI": "true"}).branch == "fork/lib:main"


@pytest.mark.parametrize(
    ("branch", "before", "bases"),
    [("main", BASE, (BASE,)), ("main", "0" * 40, ()), ("fix", BASE, ("main",))],
)
def test_a_push_to_main_is_compared_with_what_it_replaced(github, branch, before, bases):
    gitlab = {
        "GITLAB_CI": "true",
        "CI_COMMIT_SHA": HEAD,
        "CI_COMMIT_REF_NAME": branch,
        "CI_COMMIT_BEFORE_SHA": before,
    }
    for env in (github({"before": before}, REF_NAME=branch, HEAD_REF="", BASE_REF=""), gitlab):
        assert detect(env) == CiContext(branch=branch, commit=HEAD, bases=bases)


def test_a_detached_ci_checkout_gets_its_branch_and_base(sandbox):
    sandbox.suite("s.py", "@benchmark\ndef work(): return int")
    base, head = sandbox.commit(), sandbox.commit()
    sandbox.git("switch", "-q", "--detach")
    request = {"SOURCE_BRANCH_NAME": "fix", "TARGET_BRANCH_NAME": "trunk", "DIFF_BASE_SHA": base}
    env = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
    env |= {"GITLAB_CI": "true", "CI_COMMIT_SHA": "not what is checked out"}
    run = sandbox.json("run", "s.py", env=env)
    assert run["branch"] == "fix"
    assert run["commit"] == head
    assert run["base"] == base
    assert sandbox.json("gate", run["id"], env=env, expect=4)["policy"]["base_branch"] == "trunk"
    paired = sandbox.json(
        "show", sandbox.json("compare", "--suite", "s.py", "--threshold", "90%", env=env)["run"]
    )
    assert paired["branch"] == "fix"
    assert paired["commit"] == head
    assert paired["base"] == base


REPOSITORY = {"id": 1, "full_name": "team/lib", "default_branch": "master"}


def workflow_run(source="team/lib", event="pull_request", branch="master", pulls=()):
    run = {"event": event, "head_branch": branch, "head_sha": "d" * 40, "pull_requests": pulls}
    run["head_repository"] = source and {"full_name": source}
    return {"repository": REPOSITORY, "workflow_run": run}


def listed(number, repository):
    return {"number": number, "base": {"ref": "release", "sha": BASE, "repo": {"id": repository}}}


COMMENT = {"repository": REPOSITORY, "issue": {"number": 7, "pull_request": {"url": "..."}}}


@pytest.mark.parametrize(
    ("name", "event", "branch", "number"),
    [
        ("workflow_run", workflow_run("fork/lib"), "fork/lib:master", None),
        ("workflow_run", workflow_run(branch="fix", pulls=[listed(3, 2), listed(7, 1)]), "fix", 7),
        ("workflow_run", workflow_run(pulls=[listed(7, 1)]), "team/lib:master", 7),
        ("workflow_run", workflow_run(event="push", pulls=[listed(3, 2)]), "master", None),
        ("workflow_run", workflow_run(source=None), "(detached)", None),
        ("workflow_run", workflow_run(branch=None), "(detached)", None),
        ("workflow_run", workflow_run(event="issue_comment"), "(detached)", None),
        ("workflow_run", {}, "(detached)", None),
        ("issue_comment", COMMENT, "pull/7", 7),
        ("issue_comment", {"issue": {"number": 7}}, "(detached)", None),
        ("check_suite", {"repository": REPOSITORY}, "(detached)", None),
        ("schedule", {}, "master", None),
    ],
)
def test_events_that_run_on_the_default_branch_are_labelled_by_what_they_say(
    github, name, event, branch, number
):
    found = detect(github(event, EVENT_NAME=name, REF_NAME="master", REF="refs/heads/master"))
    assert (found.branch, found.pull_request) == (branch, number)


def test_a_review_has_its_branches_in_the_event_alone(github):
    event = pull()
    event["pull_request"]["base"]["ref"], event["pull_request"]["head"]["ref"] = "trunk", "fix"
    found = detect(github(event, REF="refs/pull/7/merge", REF_NAME="7/merge"))
    assert (found.branch, found.base_branch, found.unmerged) == ("fix", "trunk", True)


def write_results(sandbox, seconds):
    sandbox.write("../out.json", json.dumps([{"name": "a", "value": seconds, "unit": "s"}]))
    return "../out.json"


def test_pushes_to_another_default_branch_are_compared_with_its_history(sandbox, github):
    gitlab = {"GITLAB_CI": "true", "CI_COMMIT_REF_NAME": "master", "CI_DEFAULT_BRANCH": "master"}
    env = github({"repository": REPOSITORY}, EVENT_NAME="push", REF_NAME="master")
    for each, expect in [(env, 4), (env, 0), (gitlab, 0)]:
        sandbox.commit()
        sandbox.cli("gate", write_results(sandbox, 1), env=each, expect=expect)


@pytest.mark.parametrize("command", ["import", "gate"])
def test_a_forks_artifact_is_stored_at_the_forks_commit(sandbox, github, command):
    env = github(
        workflow_run("fork/lib"), EVENT_NAME="workflow_run", REF_NAME="master", SHA=sandbox.commit()
    )
    sandbox.cli(command, write_results(sandbox, 1), env=env, expect=None)
    (run,) = sandbox.json("runs")
    assert (run["branch"], run["commit"]) == ("fork/lib:master", "d" * 40)


@pytest.mark.parametrize("command", ["import", "gate"])
def test_a_forks_artifact_enters_no_history_whatever_it_claims(sandbox, github, command):
    env = github(
        workflow_run("fork/lib"), EVENT_NAME="workflow_run", REF_NAME="master", SHA=sandbox.commit()
    )
    rows = "".join(f"a,1,s,{digit * 40},master\n" for digit in "ab")
    own = write_export([run_of(timing(1.0), branch="master", commit="c" * 40)])
    for text in (f"name,value,unit,commit,branch\n{rows}", own.decode()):
        sandbox.cli(command, sandbox.write("../out", text), env=env, expect=None)
    assert {run["branch"] for run in sandbox.json("runs")} == {"fork/lib:master"}


@pytest.mark.parametrize("name", ["pull_request_target", "issue_comment"])
def test_a_pull_request_is_never_judged_by_its_base(sandbox, github, name):
    sandbox.write("lib.py", LIBRARY.format(2_000))
    sandbox.suite("s.py", WORK_SUITE)
    base = sandbox.commit()
    sandbox.cli("gate", write_results(sandbox, 1), expect=4)
    sandbox.git("switch", "-qc", "fix")
    sandbox.write("lib.py", LIBRARY.format(20_000))
    head = sandbox.commit()
    sandbox.git("switch", "-q", "main")
    sandbox.write("left-by-the-install.txt", "")
    event, more = {"issue": COMMENT["issue"]}, {}
    if name == "pull_request_target":
        event, more = pull(), {"BASE_REF": "main", "HEAD_REF": "fix"}
        event["pull_request"]["head"]["sha"] = head
    env = github(event, EVENT_NAME=name, REF_NAME="main", SHA=base, **more)
    run = sandbox.json("run", "s.py", env=env)["id"]
    for command in (["compare", "--suite", "s.py"], ["gate", "../out.json"], ["gate", run]):
        assert "is its base" in sandbox.cli(*command, env=env, expect=2).stderr
    sandbox.git("switch", "-q", "--detach", head)
    sandbox.cli("compare", "--suite", "s.py", env=env, expect=1)
