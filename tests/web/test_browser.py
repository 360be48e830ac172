"""The pages in Chromium. The `page` fixture also checks the console and every request."""

import re

import pytest
from playwright.sync_api import expect

from speedgate.runs.queries import results, runs
from tests.support import only_sqlite
from tests.web.samples import HOSTILE, broken, finished, timed, upload

PHONE = {"width": 375, "height": 320}

STEPS = """
def await_file(name):
    while not os.path.exists(os.path.join(os.path.dirname(__file__), name)):
        time.sleep(0.05)

@benchmark
def first():
    return Variants(lambda: 499500, {"loop": lambda: sum(range(1000))})

@benchmark
def wrong():
    await_file("go-on")
    return Variants(lambda: 0, {"loop": lambda: sum(range(1000))})

@benchmark
def bare():
    return lambda: sum(range(1000))

@benchmark
def last():
    await_file("finish")
    raise Skip("not today")
"""


@pytest.fixture
def page(service, browse):
    return browse(service)


def row(page, name):
    return page.locator("#results tr", has=page.get_by_role("cell", name=name, exact=True))


def test_a_submitted_run_fills_in_place_until_it_is_over(sandbox, browse):
    service = sandbox.serve("--suite", sandbox.suite("steps.py", STEPS))
    page = browse(service, viewport=PHONE)
    page.goto("/submit")
    page.get_by_label("steps").check()
    page.get_by_role("button", name="Queue the run").dblclick()
    expect(page.locator("#activity")).to_contain_text("measuring steps/wrong")
    page.evaluate("window.neverReloaded = true")
    expect(page.locator("#activity")).to_contain_text("1/4")
    expect(row(page, "first")).to_contain_text("×")
    expect(page.locator("#chart-speedups .errorbar path.xerror")).to_have_count(1)

    page.get_by_label("Search").fill("half typed")
    table = page.locator("#results .scroller")
    table.focus()
    table.evaluate("table => table.scrollIntoView()")
    top = table.bounding_box()["y"]
    sandbox.write("go-on", "")
    expect(page.locator("#chart-times .point")).to_have_count(1)
    expect(row(page, "wrong")).to_have_text("wrongincorrectnochart")
    expect(page.locator("#chart-speedups .point")).to_have_count(1)
    expect(table).to_be_focused()
    assert table.bounding_box()["y"] == pytest.approx(top, abs=2)
    expect(table.locator("table")).to_have_class(re.compile("stacked"))

    sandbox.write("finish", "")
    expect(page).to_have_title("Run 1: finished · speedgate")
    expect(page.locator("#results")).to_contain_text("not today")
    expect(page.locator("main[data-version], #activity, button:text('Cancel')")).to_have_count(0)
    expect(page.get_by_label("Search")).to_have_value("half typed")
    assert page.evaluate("window.neverReloaded")
    assert len(service.http.get("/api/v1/runs").json()) == 1

    page.get_by_role("link", name="first").click()
    expect(page.locator(".charts .main-svg .scatterlayer .point").first).to_be_visible()
    expect(page.locator(".charts h3")).to_have_text(["your code", "loop"])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@only_sqlite
def test_a_row_keeps_the_focus_when_another_is_sorted_in_above_it(api, database, browse):
    run_id = api.submit("symbolic")

    def record(result, done):
        with database.write() as connection:
            runs.update(connection, run_id, testbed="rig", done=done)
            results.add(connection, runs.get(connection, run_id), [result])

    record(timed("slow", 2), 1)
    page = browse(api)
    page.goto(f"/runs/{run_id}")
    page.get_by_role("link", name="speedup").press("Enter")
    expect(page).to_have_url(f"/runs/{run_id}?sort=-speedup#results")
    page.get_by_role("link", name="slow", exact=True).focus()
    record(timed("fast", 9), 2)
    expect(page.locator("tbody td:first-child")).to_have_text(["fast", "slow"])
    expect(page.get_by_role("link", name="slow", exact=True)).to_be_focused()


def test_cancel_ends_a_run_and_the_list_follows(page, service):
    run_id = service.submit("symbolic", pool="unserved")
    page.goto("/runs")
    listed = page.locator(f"#run-{run_id}")
    expect(listed).to_contain_text("queued")
    page.get_by_label("Branch").fill("half typed")

    other = page.context.new_page()
    other.goto(f"/runs/{run_id}")
    other.get_by_role("button", name="Cancel").press("Enter")
    expect(other.locator("h1")).to_contain_text("cancelled")
    assert service.run(run_id)["status"] == "cancelled"

    expect(listed).to_contain_text("cancelled")
    expect(page.get_by_label("Branch")).to_have_value("half typed")
    expect(page.locator("main[data-version]")).to_have_count(0)


def test_a_live_page_says_that_the_service_is_away_and_then_catches_up(page, service):
    run_id = service.submit("symbolic", pool="unserved")
    page.goto(f"/runs/{run_id}")
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("not answering")
    service.http.post(f"/api/v1/runs/{run_id}/cancel")
    page.context.set_offline(False)
    expect(page.locator("h1")).to_contain_text("cancelled")
    expect(page.locator("#notice")).to_be_empty()
    page.faults[:] = [fault for fault in page.faults if "DISCONNECTED" not in str(fault)]


def test_users_text_stays_text_in_pages_and_charts(page, service):
    results = (timed(HOSTILE, 3, baseline=HOSTILE), broken("wrong", f"{HOSTILE}\n{HOSTILE}"))
    run = finished(*results, branch=HOSTILE, commit=HOSTILE, environment={HOSTILE: HOSTILE})
    (run_id,) = upload(service, run)
    service.http.post(f"/api/v1/runs/{run_id}/gate")
    page.goto(f"/runs/{run_id}")
    expect(page.locator(".ytick text")).to_have_text(f"s/{HOSTILE}")
    page.locator(".point").hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(f"3.00× over {HOSTILE}")
    page.set_viewport_size({"width": 700, "height": 700})
    expect(page.locator(".annotation-text").last).to_have_text(f"s/{HOSTILE}")
    for part in ("#gate", "#results", "#environment"):
        expect(page.locator(part)).to_contain_text(HOSTILE)

    page.locator("#summary").get_by_role("link", name=HOSTILE).click()
    expect(page.get_by_label("Branch")).to_have_value(HOSTILE)
    expect(page.locator("tbody tr")).to_contain_text([HOSTILE])


def test_users_text_stays_text_in_curves_and_samples(page, service):
    fields = {"baseline": HOSTILE, "samples": {HOSTILE: ((1.0, 2.0),), "candidate": ((1.0,),)}}
    sized = [timed(HOSTILE, 3, value=n, params={HOSTILE: n}, **fields) for n in (1, 10)]
    run = f"/runs/{upload(service, finished(*sized))[0]}"
    first = service.http.get(f"/api/v1{run}/results").json()["results"][0]
    page.goto(f"{run}/results/{first['series']}")
    expect(page.locator("#scaling .legendtext").last).to_have_text(f"{HOSTILE}, slope 1.00")
    expect(page.locator("#scaling .xtitle")).to_have_text(HOSTILE)
    expect(page.locator("#chart-spread .ytick")).to_have_text(["your code", HOSTILE])


def test_the_filters_live_in_the_address(page, service):
    upload(service, finished(branch="wanted"), finished(branch="other"))
    page.goto("/runs")
    page.get_by_label("Status").select_option("finished")
    page.get_by_label("Branch").fill("wanted")
    page.keyboard.press("Enter")
    expect(page).to_have_url("/runs?branch=wanted&status=finished")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert page.evaluate("typeof Plotly") == "undefined"


def test_a_chart_follows_the_colour_scheme_and_fits_a_phone(page, service):
    (run_id,) = upload(service, finished(timed("long" * 40, 2), broken("wrong", "why" * 80)))
    page.goto(f"/runs/{run_id}")
    expect(page.locator(".point")).to_have_count(1)
    expect(page.locator(".modebar-btn")).to_have_count(1)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    expect(page.locator(".main-svg").first).to_have_css("background-color", paper)
    expect(page.locator(".annotation", has_text="…")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_api_documentation_renders_offline(page):
    page.goto("/")
    page.get_by_role("navigation", name="Site").get_by_role("link", name="API").click()
    expect(page.locator('[data-path="/api/v1/runs/{id}/cancel"]')).to_be_visible()
