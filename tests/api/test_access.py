import json
import re

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from speedgate.access import projects, tokens
from speedgate.access.model import Project, Scope
from speedgate.api.access import needed_scope
from speedgate.api.limits import RateLimit
from speedgate.cli.remote import Remote
from speedgate.gate.service import gate
from speedgate.model import Policy, Refused
from speedgate.runs.serialization import write_export
from tests.records import run_of, stored, timing
from tests.support import only_sqlite, serving

PAGE = {"Accept": "text/html"}
SUBMISSION = {"suites": ["symbolic"]}


@pytest.fixture
def guarded(database):
    projects.create_project(database, Project(name="other"))
    with serving(database, require_auth=True) as service:
        yield service.http


def bearer(database, scope):
    return {"Authorization": f"Bearer {tokens.create_token(database, 'ci', Scope(scope)).secret}"}


def test_a_scope_allows_what_those_before_it_do(database, guarded):
    def answers(headers):
        return [
            guarded.get("/api/v1/runs", headers=headers).status_code,
            guarded.post("/api/v1/runs", json=SUBMISSION, headers=headers).status_code,
            guarded.get("/api/v1/tokens", headers=headers).status_code,
        ]

    assert answers({}) == answers({"Authorization": "Bearer sg_wrong"}) == [401] * 3
    assert answers(bearer(database, "read")) == [200, 403, 403]
    assert answers(bearer(database, "submit")) == [200, 202, 403]
    assert answers(bearer(database, "admin")) == [200, 202, 200]


@only_sqlite
def test_no_route_answers_a_stranger_or_lets_a_reader_change_anything(database, guarded):
    reader = bearer(database, "read")
    for template, methods in guarded.get("/openapi.json", headers=reader).json()["paths"].items():
        path = re.sub(r"\{.*?\}", "1", template)
        for method in methods:
            assert guarded.request(method, path).status_code == (200 if path == "/healthz" else 401)
            if method != "get":
                assert guarded.request(method, path, headers=reader).status_code == 403


@pytest.mark.parametrize(
    "path", ["/api/v1/alerts/1/triage", "/api/v1/runs/1/acceptances", "/api/v1/pins"]
)
def test_overruling_the_gate_or_an_alert_needs_an_admin(database, guarded, path):
    assert guarded.post(path, headers=bearer(database, "submit"), json={}).status_code == 403
    # An admin gets as far as the route's own check of the empty body.
    assert guarded.post(path, headers=bearer(database, "admin"), json={}).status_code == 422


def test_a_change_that_the_rules_do_not_know_needs_an_admin():
    assert needed_scope("POST", "/api/v1/added-later") is Scope.ADMIN


def test_a_token_opens_its_own_project_alone(database, guarded):
    ours, theirs = stored(database, timing(1)), bearer(database.within("other"), "admin")
    refused = guarded.get(f"/api/v1/runs/{ours}", headers=theirs)
    assert refused.status_code == 403
    assert "--project other" in refused.text
    assert guarded.get(f"/projects/other/api/v1/runs/{ours}", headers=theirs).status_code == 404
    queued = guarded.post("/projects/other/api/v1/runs", json=SUBMISSION, headers=theirs)
    assert guarded.get(queued.headers["Location"], headers=theirs).json()["status"] == "queued"
    tokens.create_token(database, "ours", Scope.READ)
    assert guarded.delete("/projects/other/api/v1/tokens/ours", headers=theirs).status_code == 404
    for name in ("other", "none", "a%00b"):
        assert guarded.get(f"/projects/{name}/api/v1/runs").status_code == 401


def test_a_secret_is_shown_once_stored_hashed_and_dead_once_revoked(database, guarded):
    admin = bearer(database, "admin")
    made = guarded.post("/api/v1/tokens", json={"name": "a", "scope": "read"}, headers=admin).json()
    with database.read() as connection:
        rows = connection.execute(sa.text("SELECT * FROM token")).all()
    assert made["secret"] not in f"{rows}{guarded.get('/api/v1/tokens', headers=admin).text}"
    assert guarded.get("/api/v1/runs", auth=("", made["secret"])).status_code == 200
    assert guarded.delete(f"/api/v1/tokens/{made['id']}", headers=admin).json()["revoked"]
    assert guarded.get("/api/v1/runs", auth=("", made["secret"])).status_code == 401


@only_sqlite
def test_a_public_project_can_be_read_by_anyone_and_changed_by_nobody(database, guarded):
    projects.change_project(database, "other", public=True)
    paths = ["/projects/other/", "/projects/other/api/v1/runs", "/api/v1/runs"]
    paths += ["/projects/other/api/v1/tokens", "/projects/other/metrics"]
    assert [guarded.get(path).status_code for path in paths] == [200, 200, 401, 401, 401]
    assert guarded.post("/projects/other/api/v1/runs", json=SUBMISSION).status_code == 401
    listed = re.findall(r'<li><a href="(.*?)"', guarded.get("/projects").text)
    assert listed == ["/projects/other/"]


@only_sqlite
def test_pages_sign_in_with_a_token_and_come_back(database, guarded):
    token = tokens.create_token(database.within("other"), "me", Scope.READ)
    wanted = "/projects/other/runs?branch=a%20b"
    form = guarded.get(wanted, headers=PAGE, follow_redirects=True)
    assert form.url.path == "/projects/other/signin"
    assert form.url.params["next"] == wanted
    assert guarded.post(form.url.path, data={"token": "wrong"}).status_code == 401
    for back in ("//site.example", "/\\site.example", "https://site.example", wanted):
        answer = guarded.post(form.url.path, data={"token": token.secret, "next": back})
        assert answer.headers["Location"] == (wanted if back == wanted else "/projects/other/")
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert "Sign out" in guarded.get("/projects/other/", headers=PAGE).text
    more = guarded.post("/projects/other/submit", headers=PAGE, follow_redirects=True)
    assert "the scope <b>submit</b>" in more.text
    guarded.post("/projects/other/signout")
    assert guarded.get("/projects/other/api/v1/runs").status_code == 401


@only_sqlite
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://site.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "http://site.example/page"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Origin": "https://speed.example"}, 202),
    ],
)
def test_another_sites_page_cannot_submit(database, headers, status):
    with serving(database, public_url="https://speed.example") as service:
        answer = service.http.post("/api/v1/runs", json=SUBMISSION, headers=headers)
    assert answer.status_code == status


@only_sqlite
def test_an_unknown_project_is_not_started_by_a_misspelling(api):
    answer = api.http.post("/projects/mylib/api/v1/imports", content=write_export([run_of()]))
    assert answer.status_code == 404
    assert "no project mylib" in answer.text
    page = api.http.get("/projects/<b>/runs", headers=PAGE, follow_redirects=True)
    assert page.status_code == 404
    assert "&lt;b&gt;" in page.text


@only_sqlite
def test_the_commands_that_a_project_prints_work_in_it(api, database):
    other = database.within(projects.create_project(database, Project(name="other")).name)
    (server,) = set(re.findall(r"--server ([^<]+)", api.http.get("/projects/other/").text))
    *_, slow = (stored(other, timing(value)) for value in (1, 1, 2))
    for project in ("default", "other"):
        step = Remote(server, None, project).call(gate, slow, Policy()).next_step
        assert re.search(rf"speedgate accept {slow} --server \S+/projects/other ", step)
    with pytest.raises(Refused, match="drop one"):
        Remote(server, None, "third")


def test_limits_on_size_queue_and_rate_say_which_was_reached(database):
    with serving(database, max_body="1KiB", max_queue=1, rate_limit=5) as service:
        large = service.http.post("/api/v1/imports", content=b" " * 1025)
        assert large.status_code == 413
        assert "1,024 bytes" in large.json()["detail"]
        assert service.http.post("/api/v1/imports", content=iter([b" " * 1025])).status_code == 413
        service.submit("symbolic")
        full = service.http.post("/api/v1/runs", json=SUBMISSION)
        assert full.status_code == 429
        assert "the queue is full" in full.text
        assert len(service.http.get("/api/v1/runs").json()) == 1
        hasty = [service.http.get("/api/v1/runs") for _ in range(3)][-1]
        assert hasty.status_code == 429
        assert "Retry-After" in hasty.headers
        assert service.http.get("/healthz").status_code == 200


def test_each_caller_regains_requests_evenly():
    now = 0
    limit = RateLimit(6, lambda: now)
    assert [limit.wait("a") for _ in range(7)] == [0] * 6 + [10]
    assert limit.wait("b") == 0
    now = 10
    assert [limit.wait("a"), limit.wait("a")] == [0, 10]


def test_metrics_count_requests_and_the_queue(api):
    api.submit("symbolic", pool="big")
    api.http.get("/api/v1/runs/99")
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(api.http.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["speedgate_runs_queued", "big"] == samples["speedgate_database_up",] == 1
    assert samples["speedgate_workers_alive", "big"] == 0
    assert samples["speedgate_http_requests_total", "GET", "read_run", "404"] == 1


def test_an_operator_sets_up_a_project_and_its_client_works_there(sandbox):
    assert "token create" in sandbox.cli("serve", "--host", "0.0.0.0", expect=2).stderr
    secret = sandbox.cli("token", "create", "ci", "--project", "mylib").stdout.strip()
    settings = {"SPEEDGATE_REQUIRE_AUTH": "1", "SPEEDGATE_LOG_FORMAT": "json"}
    service = sandbox.serve("--no-worker", env=settings)
    client = {"SPEEDGATE_SERVER": service.url, "SPEEDGATE_TOKEN": secret}
    run = sandbox.json("submit", "cse", "--project", "mylib", env=client)
    assert [each["id"] for each in sandbox.json("runs", "--project", "mylib")] == [run["id"]]
    assert "Did you mean mylib?" in sandbox.cli("runs", "--project", "mylob", expect=2).stderr
    sandbox.cli("token", "revoke", "ci", "--project", "mylib")
    assert "revoked" in sandbox.cli("runs", "--project", "mylib", env=client, expect=2).stderr
    log = service.process.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    posted = next(line for line in lines if line.get("method") == "POST")
    assert posted["status"] == 202
    assert posted["project"] == "mylib"
    assert posted["token"] == 1
    assert secret not in log
