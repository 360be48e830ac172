"""The form that queues a run."""

import re

import pytest

from speedgate.access.model import Project
from speedgate.access.projects import create_project
from speedgate.model import now
from speedgate.runs.queries import workers
from tests.support import only_sqlite, serving
from tests.web.samples import HOSTILE, text


def test_the_same_form_queues_one_run_and_a_changed_one_another(api, database):
    form = {"suites": ["cse", "symbolic"], "preset": "full", "filter": " sum ", "pool": ""}
    form |= {"memory": "true", "key": "one"}
    sent = [form, form, form | {"key": "two"}, form | {"preset": "quick"}]
    places = [api.http.post("/submit", data=each).headers["Location"] for each in sent]
    assert places[0] == places[1]
    assert len(set(places)) == len(api.http.get("/api/v1/runs").json()) == 3
    run = api.http.get(f"/api/v1{places[0]}").json()
    asked = [run[name] for name in ("suites", "preset", "filter", "pool", "profile", "memory")]
    assert asked == [["cse", "symbolic"], "full", "sum", "default", False, True]
    create_project(database, Project(name="p"))
    elsewhere = api.http.post("/projects/p/submit", data=form, follow_redirects=True)
    assert "queued" in text(elsewhere)
    assert elsewhere.url.path.startswith("/projects/p/runs/")


@only_sqlite
def test_a_full_queue_is_told_as_the_api_tells_it_and_the_form_stays(database):
    with serving(database, max_queue=1) as api:
        api.submit("symbolic")
        page = api.http.post("/submit", data={"suites": ["cse"]})
    assert page.status_code == 429
    assert "The queue is full" in text(page)
    assert 'value="cse" checked' in page.text


@only_sqlite
def test_the_form_offers_what_workers_serve(api, database):
    assert "No worker is up" in text(api.http.get("/submit"))
    with database.write() as connection:
        workers.save(
            connection, workers.WorkerRecord("a", "big", {"mine": HOSTILE}, ["lib"], now())
        )
        workers.save(connection, workers.WorkerRecord("b", "old", {"gone": "Left."}, [], None))
    page = api.http.get("/submit?suites=mine")
    for expected in (
        f"mine {HOSTILE} In the queue big",
        "gone Left. No worker serves",
        "Registered: lib",
    ):
        assert expected in text(page)
    assert re.findall(r'value="(\w+)" checked', page.text) == ["mine", "quick"]
    form = {"repository": "lib", "head": "topic", "pool": "big", "threshold": "2%"}
    run = api.http.get("/api/v1" + api.http.post("/submit", data=form).headers["Location"]).json()
    assert run["head_ref"] == "topic"
    assert run["base_ref"] == "main"
    assert run["threshold"] == 0.02


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"suites": []}, "suites", "Name at least 1 suite"),
        ({"suites": ["cse", "cze"]}, "suites", "Did you mean cse?"),
        ({"pool": "no such"}, "pool", "A pool's name is"),
        ({"filter": "\0"}, "filter", "String should"),
        ({"preset": "huge"}, "preset", "'quick' or 'full'"),
        ({"head": "topic"}, "head", "name a repository too"),
        ({"repository": "lib"}, "head", "Name the branch"),
        ({"repository": "lib", "head": "topic"}, "repository", "there is no repository 'lib'"),
        ({"threshold": "5"}, "threshold", "write a percentage"),
    ],
)
def test_an_error_stands_by_its_field_and_what_was_typed_stays(service, changes, field, words):
    form = {"suites": ["cse"], "filter": "typed <here>", "profile": "true"} | changes
    page = service.http.post("/submit", data=form)
    assert page.status_code == 422
    assert re.findall(r'<p id="(\w+)-error"', page.text) == [field]
    assert re.findall(r'aria-describedby="(\w+)-error" autofocus', page.text) == [field]
    assert words in text(page)
    assert re.findall(r'name="suites" value="(\w+)" checked', page.text) == form["suites"]
    assert 'name="profile" value="true" checked' in page.text
    assert ('value="typed &lt;here&gt;"' in page.text) == (field != "filter")
    assert service.http.get("/api/v1/runs").json() == []


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"\xff=%ff&suites=%ed%a0%80", 422), (b"x" * 10**5, 400)],
    ids=["broken", "long"],
)
def test_a_body_that_is_no_form_of_ours_gets_a_page(service, body, status):
    page = service.http.post("/submit", content=body)
    assert page.status_code == status
    assert page.headers["Content-Type"][:9] == "text/html"
