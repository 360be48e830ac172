import json

import pytest

from speedgate.measure.revisions.ci import CiContext, detect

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
