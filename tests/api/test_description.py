"""The API's own page: everything is described, and every example works."""

import pytest

from speedgate.access.model import Scope
from speedgate.access.tokens import create_token
from speedgate.alerts.queries import watches
from speedgate.model import Watch, now
from speedgate.runs.queries import workers
from tests.gate.test_suspects import Runner
from tests.histories import examined, noisy, run_at
from tests.records import timing
from tests.support import only_sqlite, serving

pytestmark = only_sqlite


@pytest.fixture
def document(api):
    return api.http.get("/openapi.json").json()


def routes(document):
    return [(m, path, r) for path, methods in document["paths"].items() for m, r in methods.items()]


def send(service, method, path, route, **ids):
    given = [each for each in route.get("parameters", []) if each.get("required")]
    places = {each["name"]: each["example"] for each in given if each["in"] == "path"}
    query = {each["name"]: each["example"] for each in given if each["in"] == "query"}
    body = {}
    for kind, content in route.get("requestBody", {}).get("content", {}).items():
        body = {"json" if kind == "application/json" else "content": content["example"]}
    return service.http.request(method, path.format(**places | ids), params=query, **body)


def test_every_field_parameter_and_route_is_described(document):
    fields = {
        f"{name}.{field}": about
        for name, schema in document["components"]["schemas"].items()
        for field, about in schema.get("properties", {}).items()
    }
    for method, path, route in routes(document):
        fields[f"{method} {path}"] = route
        fields |= {f"{path} {each['name']}": each for each in route.get("parameters", [])}
    assert [name for name, about in fields.items() if not about.get("description")] == []


def test_every_example_works(api, database, document):
    def measured(at, value, **fields):
        return run_at(at, timing(value, suite="symbolic"), suites=("symbolic",), **fields)

    history = [measured(at, value) for at, value in enumerate(noisy((1, 8), (2, 8)))]
    examined(database, [*history, measured(20, 9, branch="slow")])
    doubtful = Runner(database, rough=True).push({3: 1.15}, pool="default").run
    create_token(database, "old", Scope.READ)
    with database.write() as connection:
        workers.save(
            connection, workers.WorkerRecord("w", "default", {"suite": ""}, ["mylib"], now())
        )
        watches.save(connection, Watch(repository="mylib", pool="default", due=now()))
    runs = {"acceptances": 17, "confirm": doubtful, "cancel": api.submit("symbolic")}
    # What undoes or hides something comes after what needs it.
    for method, path, route in sorted(
        routes(document), key=lambda r: ("hide" in r[1], r[0] == "delete")
    ):
        ids = (
            {"id": runs[last]} if (last := path.rpartition("/")[2]) in runs and "{" in path else {}
        )
        answer = send(api, method, path, route, **ids)
        assert answer.is_success, (method, path, answer.text)


def test_every_route_states_the_scope_that_it_really_needs_and_its_errors(database, document):
    secrets = {scope: create_token(database, scope, scope).secret for scope in Scope}
    with serving(database, require_auth=True) as service:
        for method, path, route in routes(document):
            for scope, secret in secrets.items() if path != "/healthz" else ():
                service.http.headers["Authorization"] = f"Bearer {secret}"
                status = send(service, method, path, route, id=99).status_code
                assert (status != 403) == scope.allows(Scope(route["x-scope"])), (method, path)
                assert str(status) in route["responses"], (method, path, status)


def test_a_new_run_and_a_report_carry_their_page_and_their_server(database):
    examined(database, [run_at(at, timing(1)) for at in range(6)])
    examined(database, [run_at(9, timing(2), branch="slow")])
    with serving(database, public_url="https://bench.example.com/") as service:
        made = service.http.post("/api/v1/runs", json={"suites": ["symbolic"]}).json()
        assert made["url"] == "https://bench.example.com/runs/8"
        report = service.http.post("/api/v1/runs/7/gate").json()
        assert report["url"] == "https://bench.example.com/runs/7"
        assert 'accept 7 --server https://bench.example.com --reason "WHY"' in report["next_step"]
        assert service.http.get("/api/v1/runs/7/gates").json() == [report]
