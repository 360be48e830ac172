import csv
import io
import socket

import pytest

from speedgate.runs.serialization import MAX_BYTES, write_export
from tests.records import run_of, timing

SUITE = '''
"""Sums of ranges."""
@benchmark(n=[10, 20])
def total(n):
    return Variants(lambda: n * (n - 1) // 2, {"loop": lambda: sum(range(n))})
'''


@pytest.fixture(scope="module")
def service(shared_sandbox):
    suite = shared_sandbox.write("sums.py", SUITE.replace("\n@", "\nfrom speedgate import *\n@"))
    shared_sandbox.commit()
    return shared_sandbox.serve("--suite", suite)


@pytest.fixture(scope="module")
def first(service):
    return service.ended(service.submit("sums"))


def test_built_in_and_registered_suites_are_listed(service):
    suites = service.http.get("/api/v1/suites").json()
    assert [each["name"] for each in suites] == ["symbolic", "cse", "partition", "kernels", "sums"]
    assert suites[-1] == {
        "name": "sums",
        "description": "Sums of ranges.",
        "builtin": False,
        "pools": ["default"],
    }


def test_a_submitted_run_is_measured_and_labelled_with_its_commit(first, shared_sandbox):
    assert first["status"] == "finished"
    assert first["done"] == 2
    assert first["total"] == 2
    assert first["commit"] == shared_sandbox.git("rev-parse", "HEAD")
    assert [each["params"] for each in first["results"]] == [{"n": 10}, {"n": 20}]
    assert socket.gethostname() not in first["testbed"]


def test_reports_come_as_markdown_and_csv(service, first):
    url = f"/api/v1/runs/{first['id']}/report"
    assert "| total | 10 |" in service.http.get(url).text
    rows = list(csv.DictReader(io.StringIO(service.http.get(url, params={"format": "csv"}).text)))
    assert float(rows[0]["speedup"]) == first["results"][0]["baselines"][0]["speedup"]


def test_an_unchanged_repeat_passes_through_the_command_line(service, first, shared_sandbox):
    server = ("--server", service.url)
    assert shared_sandbox.json("gate", first["id"], *server, expect=4)["outcome"] == "inconclusive"
    repeat = shared_sandbox.json("submit", "sums", "--wait", *server)
    report = shared_sandbox.json("gate", repeat["id"], "--threshold", "50%", *server)
    assert report["outcome"] == "pass"
    assert len(report["rows"]) == 2


def upload(service, *results, **labels):
    response = service.http.post(
        "/api/v1/imports", content=write_export([run_of(*results)]), params=labels
    )
    return response.json()[0]["id"]


def test_only_a_post_stores_the_report_and_no_threshold_sticks(service):
    upload(service, timing(1.0))
    url = f"/api/v1/runs/{upload(service, timing(1.3), branch='feature')}"
    lenient = service.http.post(f"{url}/gate", json={"threshold": "50%"}).json()
    preview = service.http.get(f"{url}/gate?threshold=5%25")
    assert lenient["outcome"] == "pass"
    assert preview.json()["outcome"] == "regression"
    assert preview.headers["Speedgate-Exit-Code"] == "1"
    assert service.http.get(f"{url}/gates").json() == [lenient]
    assert service.http.post(f"{url}/gate").json()["outcome"] == "regression"


def test_runs_are_paged_newest_first(service):
    ids = [upload(service, timing(1.0, name="paged"), branch="paged") for _ in range(3)]
    page = service.http.get("/api/v1/runs?limit=2&branch=paged")
    rest = service.http.get(page.links["next"]["url"])
    assert [run["id"] for run in page.json() + rest.json()] == ids[::-1]


def test_run_uploads_to_a_server(service, sandbox):
    suite = sandbox.suite("local.py", "@benchmark\ndef work(): return int")
    run = sandbox.json("run", suite, env={"SPEEDGATE_SERVER": service.url})
    assert service.run(run["id"]) | {"url": f"{service.url}/runs/{run['id']}"} == run
    raw = service.http.get(f"/api/v1/runs/{run['id']}?samples=true").json()
    assert len(raw["results"][0]["samples"]["candidate"]) == 4
    assert sandbox.json("runs") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field", "says"),
    [
        ("POST", "runs", {"suites": ["symbolc"]}, 422, "suites", "Did you mean symbolic?"),
        ("POST", "runs", {"suites": ["/tmp/x.py"]}, 422, "suites", "never files"),
        ("POST", "runs", {"suites": []}, 422, "suites", "at least 1"),
        ("POST", "runs", {"suite": ["cse"]}, 422, "suite", "Did you mean suites?"),
        ("POST", "runs", {"suites": ["cse"], "commit": "abc"}, 422, "commit", "unknown key"),
        ("POST", "runs", {"suites": ["cse"], "preset": "fast"}, 422, "preset", "'quick' or 'full'"),
        ("POST", "runs", {"suites": ["cse"], "pool": "../x"}, 422, "pool", "letters, digits"),
        ("POST", "runs", {"suites": ["sums"], "pool": "other"}, 422, "suites", "pool other"),
        ("GET", f"runs/{10**30}", None, 404, "id", "there is no run"),
        ("GET", "runs/x", None, 422, "id", "integer"),
        ("GET", "runs/1/gate?threshold=5", None, 422, "threshold", "such as 5%"),
        ("GET", "runs/1/gate?treshold=5%25", None, 422, "treshold", "Did you mean threshold?"),
        ("GET", "runs/1/report?format=pdf", None, 422, "format", "'csv'"),
        ("POST", "imports?date=soon", None, 422, "date", "valid date"),
    ],
)
def test_errors_name_the_field_and_the_cure(service, method, path, body, status, field, says):
    response = service.http.request(method, f"/api/v1/{path}", json=body)
    (error,) = response.json()["errors"]
    assert response.status_code == status
    assert error["field"] == field
    assert says in error["message"]


@pytest.mark.parametrize(
    ("kind", "says"),
    [("application/json", "not valid JSON"), ("text/plain", "Content-Type: application/json")],
)
def test_a_body_that_is_not_json_is_explained(service, kind, says):
    response = service.http.post("/api/v1/runs", content=b'{"', headers={"Content-Type": kind})
    assert response.status_code == 422
    assert says in response.json()["detail"]


def test_an_oversized_upload_is_refused_before_it_is_sent(service):
    with socket.create_connection((service.http.base_url.host, service.http.base_url.port)) as raw:
        head = (
            f"POST /api/v1/imports HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BYTES + 1}"
        )
        raw.sendall(f"{head}\r\n\r\n".encode())
        assert b" 413 " in raw.recv(100)


def test_a_finished_run_cannot_be_cancelled(service, first):
    assert service.http.post(f"/api/v1/runs/{first['id']}/cancel").status_code == 409


def test_a_token_guards_everything_but_the_health_check(sandbox):
    token = {"SPEEDGATE_TOKEN": "s3cret"}
    guarded = sandbox.serve("--no-worker", env=token)
    assert guarded.http.get("/healthz").json() == {"status": "ok"}
    assert guarded.http.get("/api/v1/runs", auth=("any", "s3cret")).status_code == 200
    assert guarded.http.get("/", auth=("any", "wrong")).status_code == 401
    assert "SPEEDGATE_TOKEN" in sandbox.cli("runs", "--server", guarded.url, expect=2).stderr
    assert sandbox.json("runs", "--server", guarded.url, env=token) == []


def test_a_taken_port_is_explained(service, sandbox):
    done = sandbox.cli("serve", "--port", service.http.base_url.port, expect=2)
    assert "Try --port" in done.stderr
