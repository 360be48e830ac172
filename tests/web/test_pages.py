"""The pages over HTTP: what a reader without JavaScript gets."""

import html
import re
import subprocess
import sys

import pytest

from speedgate_web.pages.runs import PAGE_SIZE
from tests.web.samples import broken, finished, text, timed, upload


def listed(response):
    return [int(found) for found in re.findall(r'<tr id="run-(\d+)"', response.text)]


def test_paging_keeps_the_filter_and_lists_each_run_once(service):
    runs = [finished(branch="a&b", commit=str(n)) for n in range(PAGE_SIZE + 2)]
    *ids, _ = upload(service, *runs, finished(branch="other"))
    first = service.http.get("/", params={"branch": "a&b", "status": ""})
    second = service.http.get(html.unescape(re.search(r'href="(\S+)" rel="next"', first.text)[1]))
    assert listed(first) + listed(second) == ids[::-1]
    assert 'rel="next"' not in second.text
    assert "No run matches" in text(service.http.get("/?branch=other&status=failed"))


def test_the_list_counts_results_and_marks_uncommitted_changes(service):
    results = (timed("a"), timed("b"), broken("c", "no"))
    upload(service, finished(*results, branch="counted", commit="0123456789abcdef", dirty=True))
    assert "2 ok, 1 incorrect counted 0123456789 + uncommitted changes" in text(
        service.http.get("/?branch=counted")
    )


def test_a_queued_run_shows_no_branch_and_says_why_it_waits(service):
    page = service.http.get(f"/runs/{service.submit('symbolic')}")
    assert "no worker serves the pool default" in text(page)
    assert "main" not in text(page)
    assert "main" not in text(service.http.get("/?status=queued"))


@pytest.mark.parametrize("path", ["/", "/runs/{}"])
def test_a_poll_gets_no_page_until_something_changes(service, path):
    run_id = service.submit("symbolic")
    url = path.format(run_id)
    known = {"If-None-Match": service.http.get(url).headers["ETag"]}
    assert service.http.get(url, headers=known).status_code == 304
    service.http.post(f"/api/v1/runs/{run_id}/cancel")
    changed = service.http.get(url, headers=known)
    assert f"Run {run_id} cancelled" in text(changed).replace(":", "")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs/99999", 404, "There is no run 99999"),
        (f"/runs/{10**30}", 404, "There is no run"),
        (f"/runs/-{10**30}", 404, "There is no page"),
        ("/runs/latest", 404, "There is no page at /runs/latest"),
        ("/runs/1?sort=size", 400, "'-speedup'"),
        (f"/runs/1?page={10**30}", 400, "Page: "),
        ("/runs/99999/results/1", 404, "There is no run 99999"),
        ("/<nowhere>", 404, "There is no page at /<nowhere>"),
        ("/static/absent.js", 404, "There is no page"),
        ("/?status=done", 400, "'finished'"),
        ("/?before=x", 400, "Before: "),
        ("/?branch=%00", 400, "Branch: "),
    ],
)
def test_a_wrong_address_gets_a_page_that_explains(service, path, status, words):
    response = service.http.get(path)
    assert response.status_code == status
    assert response.headers["Content-Type"].startswith("text/html")
    assert "default-src 'self'" in response.headers["Content-Security-Policy"]
    assert words in text(response)


@pytest.mark.parametrize("path", ["/api/v1/runs/99999", "/api/v1/nowhere"])
def test_the_api_keeps_its_json_errors(service, path):
    response = service.http.get(path)
    assert response.status_code == 404
    assert response.json()["detail"]


def test_pages_stay_out_of_the_openapi_schema(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    assert [path for path in paths if not path.startswith("/api/")] == ["/healthz", "/metrics"]


def test_plotly_is_served_from_its_wheel_without_being_imported(service):
    response = service.http.get("/static/plotly.min.js")
    assert "plotly.js" in response.text[:100]
    assert "immutable" in response.headers["Cache-Control"]
    probe = "import sys, speedgate_web; assert 'plotly' not in sys.modules"
    subprocess.run([sys.executable, "-c", probe], check=True)
