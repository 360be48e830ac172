"""The pages of a run and of one of its results, over HTTP."""

import html
import math
import re
from dataclasses import replace

from speedgate.access.model import Project
from speedgate.access.projects import create_project
from speedgate.model import Base, Direction, Profile, Profiler, RunStatus, Status
from speedgate.runs.outline import MOST_FAILURES
from speedgate.runs.queries.outlines import LARGE
from speedgate.runs.schemas import PAGE_SIZE
from speedgate_web.pages.run import MAX_GATE_ROWS
from tests.records import stored, timing, untimed
from tests.support import only_sqlite
from tests.web.samples import broken, finished, text, timed, upload


def opened(service, *results, query="", **fields):
    return service.http.get(f"/runs/{upload(service, finished(*results, **fields))[0]}?{query}")


def href(page, label):
    found = re.search(rf'href="([^"]+)"[^>]*>{re.escape(label)}', page.text)
    return found and html.unescape(found[1])


def cases(page):
    return re.findall(r'<a href="/runs/\d+/results/\d+">(\w+)', page.text)


def test_a_run_page_has_its_failures_first_then_figures_environment_and_twins(service):
    results = (timed("fast", 4), broken("wrong", "1 is not 2\nthe traceback"))
    page = opened(service, *results, environment={"python": "3.99"})
    said = text(page)
    parts = (
        "s/wrong: incorrect. 1 is not 2",
        "the traceback",
        "fast4.00×3.64–4.401.00plain4.00yes",
        "python3.99",
    )
    assert sorted(parts, key=said.index) == list(parts)
    assert said.count("1 is not 2") == 1
    assert "Cancel" not in said
    assert "data-version" not in page.text
    twins = [service.http.get(url) for url in re.findall(r'href="(/api/[^"]+)"', page.text)]
    kinds = [twin.raise_for_status().headers["Content-Type"].split(";")[0] for twin in twins]
    assert kinds == ["application/json", "text/markdown", "text/csv", "application/json"]
    assert href(page, "chart") == f"/series/{twins[-1].json()['results'][0]['series']}"


def test_paging_keeps_the_view_and_the_figures_cover_every_page(service):
    results = [timed(f"case{n}", 8 if n < PAGE_SIZE else 0.5) for n in range(2 * PAGE_SIZE)]
    first = opened(service, *results, timed("other", 2), query="q=case&sort=-case&status=")
    second = service.http.get(href(first, "Next"))
    assert cases(first) + cases(second) == [each.name for each in reversed(results)]
    assert href(second, "Next") is None
    for expected in ("101 faster, 100 slower", "s: on average 2.00×", "200 of 201 match"):
        assert expected in text(first)
        assert expected in text(second)
    twin = service.http.get(re.findall(r'href="(/api/[^"]+)"', html.unescape(second.text))[-1])
    assert [each["name"] for each in twin.json()["results"]] == cases(second)
    assert cases(service.http.get(href(second, "case</a>")))[0] == "case0"
    assert set(cases(service.http.get(href(first, "100 slower")))) == set(cases(first))
    assert "There is no page 9" in text(service.http.get(first.url.copy_set_param("page", 9)))


def test_many_failures_and_a_long_report_are_cut_and_say_so(service):
    page = opened(service, *(broken(f"wrong{n}", f"fault{n}.") for n in range(30)), testbed="new")
    assert f"the first {MOST_FAILURES} of 30 incorrect" in text(page)
    assert all(text(page).count(f"fault{n}.") == 1 for n in range(30))
    judged = service.http.post(f"{page.url.path}/gate", follow_redirects=True)
    assert f"The full report has {30 - MAX_GATE_ROWS} more rows" in text(judged)


def test_a_run_can_be_judged_and_then_shows_the_latest_report(service):
    _, head = upload(service, finished(timed("gated")), finished(timed("gated", value=0.002)))
    assert "Judge this run" in text(service.http.get(f"/runs/{head}"))
    service.http.post(f"/api/v1/runs/{head}/gate", json={"threshold": "500%"})
    assert "Pass: " in text(service.http.get(f"/runs/{head}"))
    form = {"threshold": "5%"}
    judged = text(service.http.post(f"/runs/{head}/gate", data=form, follow_redirects=True))
    assert "Regression: s/gated regressed by 100%" in judged
    assert "Judge this run" not in judged


def test_a_run_links_to_its_previous_run_and_its_base(service):
    def run(branch, commit, **fields):
        return replace(finished(timed("a"), branch=branch, commit=commit, testbed="own"), **fields)

    base, later, previous, _, head = upload(
        service,
        run("main", "m1"),
        run("main", "m2"),
        run("topic", "t1"),
        run("topic", "t1", suites=("unrelated",)),
        run("topic", "t2", base="m1"),
    )
    links = {
        each: re.findall(
            rf"/compare\?base=([\w%]+)&amp;head={each}", service.http.get(f"/runs/{each}").text
        )
        for each in (base, later, head)
    }
    assert href(service.http.get(f"/runs/{head}"), "chart").endswith("?branch=topic")
    assert links == {base: [], later: [str(base)], head: ["branch%3Amain", str(previous)]}


def test_a_paired_run_links_to_its_own_two_sides(service):
    base = Base(status=Status.OK, log_ratios=(math.log(2),) * 6)
    page = opened(service, timed("a", 4, base=base), paired=True, base="b" * 40, commit="c" * 40)
    said = text(service.http.get(href(page, "Compare with its base")))
    for expected in ("Regression: 1 regressed", "speedup 8.00× → 4.00×", "timed side by side"):
        assert expected in said


def test_only_a_run_that_holds_profiles_links_to_them(service):
    profiles = {"candidate": (Profile(profiler=next(iter(Profiler)), entries=()),)}
    assert href(opened(service, timed("a"), profile=True), "Where the time goes") is None
    page = opened(service, timed("a", profiles=profiles), profile=True)
    assert href(page, "Where the time goes") == f"{page.url.path}/why"


def test_run_again_leads_to_one_new_run_however_often_it_is_pressed(service):
    run_id = service.submit("symbolic")
    assert "Run again" not in text(service.http.get(f"/runs/{run_id}"))
    service.http.post(f"/api/v1/runs/{run_id}/cancel")
    key = re.search(r'name="key" value="(.+?)"', service.http.get(f"/runs/{run_id}").text)[1]
    answers = [service.http.post(f"/runs/{run_id}/rerun", data={"key": key}) for _ in range(2)]
    assert [each.headers["Location"] for each in answers] == [f"/runs/{run_id + 1}"] * 2


def test_an_imported_run_shows_what_it_has_and_why_it_cannot_run_again(service):
    bare = {"low": None, "high": None}
    results = (
        timed("a", value=0.0, **bare),
        timed("a", value=-3.0, metric="score", unit="points", direction=Direction.HIGHER, **bare),
    )
    page = opened(service, *results, tool="asv")
    for expected in (
        "imported fromasv",
        "score (higher is better)",
        "-3.00",
        "Run that tool again",
    ):
        assert expected in text(page)
    for absent in ("preset", "Run again", "RSD", "speedup", "Standing"):
        assert absent not in text(page)
    assert "the file from asv had none" in text(service.http.get(href(page, "a</a>")))


def test_a_result_page_has_its_samples_by_process_and_its_own_curve(service):
    samples = {"plain": ((8.0,), ()), "candidate": ((1.0, 2.0, 6.0), (4.0,))}
    results = [
        timed("sort", 2, params={"n": n, "kind": kind}, samples=samples)
        for kind in "ab"
        for n in (1, 2)
    ]
    run_page = opened(service, *results)
    assert "process" not in run_page.text
    page = service.http.get(href(run_page, "sort"))
    assert "your code131.002.006.00 214.004.004.00 plain118.00" in text(page)
    assert re.findall(r"s/sort\[kind=(.)] by n", text(page)) == ["a"]
    assert service.http.get(href(page, "JSON")).json()["samples"]["plain"] == [[8.0], []]


@only_sqlite
def test_every_address_stays_in_its_project(api, database):
    create_project(database, Project(name="p"))
    export = api.http.get(f"/api/v1{opened(api, timed('a', 2)).url.path}").content
    (run,) = api.http.post("/projects/p/api/v1/imports", content=export).json()
    page = api.http.get(f"/projects/p/runs/{run['id']}")
    pages = (page, api.http.get(href(page, "a</a>")), api.http.get("/projects/p/submit"))
    for each in pages:
        addresses = re.findall(r'(?:href|action)="(/[^/"]*)', each.raise_for_status().text)
        assert set(addresses) == {"/projects", "/static"}
        assert each.text.count('aria-current="page"') == 1


def test_a_refused_rerun_has_the_same_status_on_the_page_as_in_the_api(api, database):
    run_id = stored(database, timed("a"), tool="asv")
    assert api.http.post(f"/api/v1/runs/{run_id}/rerun").status_code == 409
    assert api.http.post(f"/runs/{run_id}/rerun").status_code == 409


@only_sqlite
def test_the_markdown_of_a_filtered_or_cancelled_run_gives_the_whole_tally(api, database):
    results = timing(1, "fine"), *(untimed("failed", f"bad{n}") for n in range(3))
    run = stored(database, *results, status=RunStatus.CANCELLED, total=9)
    report = api.http.get(f"/api/v1/runs/{run}/report", params={"q": "fine"}).text
    assert "4 cases: 1 ok, 3 failed" in report
    assert "5 of its 9 cases have no result" in report
    assert "The filter (search = fine) shows 1 of them" in report
    assert "bad0" not in report


def test_a_page_of_a_large_run_says_the_same_from_its_outline_as_from_all_its_results(
    database, api
):
    results = [
        timing(1 + n % 97 / 100 + n / 1e7, f"case{n}", baseline=n % 3 and 1.5, checked=n != 1700)
        for n in range(LARGE + 1)
    ]
    results[1500] = untimed("incorrect", "case1500", "1 is not 2")
    run = stored(database, *results)
    quick, whole = (
        api.http.get(f"/runs/{run}?page=3{query}").text for query in ("", "&suite=suite")
    )
    for part in ('<dl id="summary">.*?</dl>', '"failures">.*?</section>', "<figure.*</figure>"):
        assert re.search(part, quick, re.DOTALL)[0] == re.search(part, whole, re.DOTALL)[0]
    for part in ("<tbody>.*</tbody>", "<h2>suite: on average .* .not all checked. over"):
        assert re.search(part, quick, re.DOTALL)[0] == re.search(part, whole, re.DOTALL)[0]
    assert re.findall(r">case(\d+)</a>", quick) == [
        str(2 * PAGE_SIZE + n) for n in range(PAGE_SIZE)
    ]
    assert "There is no page 99." in api.http.get(f"/runs/{run}?page=99").text


@only_sqlite
def test_an_average_is_over_the_fastest_baselines_in_whatever_order_they_came(database, api):
    slow, fast = (timing(1, baseline=each).baselines[0] for each in (10, 2))
    both = (replace(slow, name="slow"), fast)
    run = stored(database, *(timing(1, str(n), baselines=both) for n in range(LARGE + 1)))
    for page in (api.http.get(f"/runs/{run}").text, api.http.get("/").text):
        assert "2.00×" in page
    assert "on average 2.00×" in api.http.get(f"/runs/{run}").text
