import subprocess
from pathlib import Path

import pytest

from tests.support import LIBRARY, WORK_SUITE


@pytest.fixture(scope="module")
def origin(shared_sandbox):
    """main, a slower branch, and a pull request's ref that no branch holds."""
    box = shared_sandbox
    box.write("lib.py", LIBRARY.format(2_000))
    box.suite("bench/sums.py", WORK_SUITE)
    box.write("speedgate.toml", "suites = ['bench/sums.py']\nthreshold = '50%'")
    commits = {"main": box.commit()}
    box.git("switch", "-qc", "$(touch${IFS}pwned);x")
    box.write("lib.py", LIBRARY.format(10_000))
    commits["slow"] = box.commit()
    box.git("switch", "-q", "--detach", "main")
    commits["pull"] = box.commit("a pull request")
    box.git("update-ref", "refs/pull/7/head", "HEAD")
    box.git("switch", "-q", "main")
    box.write("lib.py", "uncommitted, and never measured")
    return commits


@pytest.fixture(scope="module")
def service(shared_sandbox, origin):
    box = shared_sandbox
    outside = box.suite("registered.py", WORK_SUITE)
    return box.serve(
        "--repository", "lib=.", "--repository", f"gone=file://{box.root}/gone", "--suite", outside
    )


def test_the_worker_fetches_and_compares_the_commits(service, shared_sandbox, origin):
    branch = "$(touch${IFS}pwned);x"
    run = shared_sandbox.json("submit", "--repository", "lib", "--head", branch, "--wait")
    assert run["commit"] == origin["slow"]
    assert run["base"] == origin["main"]
    assert run["branch"] == branch
    assert run["suites"] == ["sums"]
    assert not run["dirty"]
    assert not list(shared_sandbox.root.rglob("pwned"))
    (stored,) = service.http.get(f"/api/v1/runs/{run['id']}/gates").json()
    assert stored["outcome"] == "regression"
    assert stored["policy"]["threshold"] == 0.5
    report = shared_sandbox.json("gate", run["id"], "--server", service.url, expect=1)
    assert "--suite bench/sums.py" in report["rows"][0]["reproduce"]


def test_a_pull_requests_ref_and_a_registered_suite(service, origin):
    fields = {"repository": "lib", "head": "refs/pull/7/head", "base": "main", "threshold": "50%"}
    run = service.ended(service.submit("registered", **fields))
    assert run["status"] == "finished"
    assert run["commit"] == origin["pull"]
    assert run["branch"] == "(detached)"
    assert (
        service.http.get(f"/api/v1/runs/{run['id']}/gate?threshold=0.5").json()["outcome"] == "pass"
    )


@pytest.mark.parametrize(
    ("suites", "fields", "says"),
    [
        ([], {"repository": "lib", "head": "unpushed"}, "no branch, tag or commit 'unpushed'"),
        ([], {"repository": "lib", "head": "f" * 40}, "no branch, tag or commit"),
        (["sum"], {"repository": "lib", "head": "main"}, "Did you mean sums?"),
        ([], {"repository": "gone", "head": "main"}, "cannot fetch"),
    ],
)
def test_what_only_the_worker_can_know_fails_the_run_with_the_cause(service, suites, fields, says):
    run = service.ended(service.submit(*suites, **fields))
    assert run["status"] == "failed"
    assert says in run["message"]
    assert service.http.get(f"/api/v1/runs/{run['id']}/gate").json()["outcome"] == "inconclusive"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"repository": "/some/path", "head": "main"}, "repository"),
        ({"repository": "lib"}, "head"),
        ({"repository": "lib", "head": "--upload-pack=touch"}, "head"),
        ({"repository": "lib", "head": "main", "base": "refs/a:refs/b"}, "base"),
        ({"suites": ["cse"], "head": "main"}, "head"),
    ],
)
def test_a_request_carries_names_and_refs_only(service, body, field):
    response = service.http.post("/api/v1/runs", json=body)
    assert response.status_code == 422
    assert response.json()["errors"][0]["field"] == field


@pytest.mark.parametrize(
    ("head", "code", "says"),
    [
        ("$(touch${IFS}pwned);x", 1, "## Regression: sums/work"),
        ('-"', 2, "give a branch"),
        ("unpushed", 2, "push it first"),
    ],
)
def test_the_curl_recipe(service, shared_sandbox, head, code, says):
    script = Path(__file__).parents[2] / "examples/gate-with-curl.sh"
    done = subprocess.run(
        ["sh", script, "lib", head, "main"],
        cwd=shared_sandbox.folder,
        env=shared_sandbox.env | {"SPEEDGATE_SERVER": service.url},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code
    assert says in done.stdout + done.stderr
    assert code == 2 or "threshold 50%" in done.stdout
