"""A team's use of the pages, in a real browser: roles, signing in, decisions, phones and words."""

import contextlib
import re
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from speedgate.access.model import Project, Scope
from speedgate.access.projects import create_project
from speedgate.access.tokens import create_token, revoke_token
from speedgate.alerts.schemas import AlertFilter, Triage
from speedgate.alerts.service import list_alerts, triage_alert
from speedgate.gate.service import gate
from speedgate.model import Entry, Frame, Policy, Profile, Profiler
from tests.histories import examined, noisy, run_at, runs_of
from tests.records import paired, stored, timing, untimed
from tests.support import only_sqlite, serving

pytestmark = only_sqlite

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
LONG = "a_benchmark_with_a_rather_long_name"
PAGES = [
    *("/", "/runs", "/runs/12", "/runs/13", "/runs/14", "/runs/12/results/1", "/runs/12/why"),
    *("/series", "/series/1", "/alerts", "/alerts/1", "/decisions", "/submit", "/compare"),
    *(
        "/compare?base=1&head=12",
        "/compare?base=main&head=topic",
        "/runs/99",
        "/compare?base=x&head=y",
    ),
]


@pytest.fixture
def project(database):
    """Alert 1 on main; run 13, which regressed on a branch; and run 14, which is paired."""
    examined(database, runs_of(**{LONG: noisy((1, 8), (2, 4)), "tiny": noisy((1e-6, 12))}))
    slower = timing(4, LONG), timing(1e-6, "tiny"), untimed("skipped", "other")
    examined(database, [run_at(20, *slower, branch="topic")])
    gate(database, 13, Policy())
    stored(database, paired(1, 0.5, LONG, checked=False, baseline=3), paired=True)


@pytest.fixture
def guarded(database, project):
    with serving(database, require_auth=True) as service:
        service.tokens = {
            each: create_token(database, f"the {each}", each).secret for each in Scope
        }
        yield service


def sign_in(page, secret):
    page.get_by_label("Token").fill(secret)
    page.get_by_role("button", name="Sign in").click()


def signed_in(browse, service, scope, path="/", **options):
    page = browse(service, **options)
    page.goto(path)
    sign_in(page, service.tokens[scope])
    expect(page.locator("#who")).to_have_text(f"Signed in as the {scope} ({scope})")
    return page


def forgive(page, status):
    """The browser logs each refusal as an error."""
    page.faults[:] = [each for each in page.faults if f"status of {status}" not in str(each)]


def test_pages_use_plain_words_and_hide_no_figure_on_a_phone(api, project, browse):
    page = browse(api, **PHONE)
    jargon = r"`|RSD|geomean|testbed|\bseries\b|standing|preset|\bpool|candidate|paired|detectable"
    cut_off = """[...document.querySelectorAll("main td")].filter((cell) =>
        cell.checkVisibility() && !cell.matches(".clipped") &&
        (cell.getBoundingClientRect().right > innerWidth || cell.scrollWidth > cell.clientWidth + 1)
    ).map((cell) => cell.textContent)"""
    for path in PAGES:
        page.goto(path)
        text = re.sub(r"speedgate \w+ .*", "", page.locator("body").inner_text())
        assert re.findall(jargon, text, re.I) == [], path
        assert page.evaluate(cut_off) == [], path
    forgive(page, 404)


def test_a_word_is_explained_by_mouse_keyboard_and_touch(api, project, browse):
    page = browse(api, has_touch=True)
    page.goto("/runs/13")
    word = page.get_by_role("button", name="can detect").first
    meaning = page.locator(".meaning", has_text="caught 4 times in 5")
    for opening in (word.click, lambda: word.press("Enter"), word.tap):
        expect(meaning).to_be_hidden()
        opening()
        expect(meaning).to_be_in_viewport()
        page.keyboard.press("Escape")


def test_two_taps_compare_a_case_and_buttons_zoom(api, project, browse):
    page = browse(api, **PHONE)
    page.goto("/series/1")
    points = page.locator("#history .subplot.xy .point")

    def tap(number):
        points.nth(number).scroll_into_view_if_needed()
        box = points.nth(number).bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    page.get_by_role("button", name="Zoom in").tap()
    expect(page).to_have_url(re.compile("zoom="))
    page.get_by_text("Overlay up to").tap()
    page.get_by_role("button", name="Overlay").tap()
    expect(page).to_have_url(re.compile(r"zoom=\d+-\d+"))
    page.get_by_role("button", name="Zoom out").tap()
    tap(2)
    expect(page.locator("#picked")).to_contain_text("Base: Run 3")
    page.wait_for_timeout(500)
    expect(page.locator("#picked")).to_be_visible()
    tap(10)
    expect(page).to_have_url(re.compile("/compare.base=3&head=11&q="))
    expect(page.locator("#filters")).to_contain_text("1 of 2 rows")


@pytest.mark.parametrize(
    ("scope", "offered"),
    [
        (Scope.READ, set()),
        (Scope.SUBMIT, {"Judge again", "Queue the run"}),
        (Scope.ADMIN, {"Judge again", "Queue the run", "Accept the slowdown", "Dismiss", "Hide"}),
    ],
)
def test_a_page_offers_only_what_the_token_allows(guarded, scope, offered):
    guarded.http.headers["Authorization"] = f"Bearer {guarded.tokens[scope]}"
    pages = "".join(guarded.http.get(path).text for path in PAGES)
    changes = {"Judge again", "Queue the run", "Accept the slowdown", "Dismiss", "Hide"}
    assert changes & set(re.findall(r">([\w ]+)</button>", pages)) == offered
    assert "Badges for a README" not in pages


def test_an_admin_accepts_withdraws_and_judges_again(guarded, browse):
    page = signed_in(browse, guarded, Scope.ADMIN, "/runs/13")
    report = page.locator("#gate")
    expect(report).not_to_contain_text("speedgate accept")
    page.locator("#accept").get_by_label("Reason").fill("worth it")
    page.get_by_role("button", name="Accept the slowdown").click()
    expect(report.locator("h2")).to_contain_text("Pass")
    expect(page.locator("#decisions")).to_contain_text(f"the admin accepted suite/{LONG} in run 13")
    page.get_by_role("button", name="Withdraw the acceptance").click()
    expect(report.locator("h2")).to_contain_text("Regression")

    page.get_by_label("threshold", exact=False).first.fill("lots")
    page.get_by_role("button", name="Judge again").click()
    expect(page.get_by_role("alert")).to_contain_text("not a threshold")
    page.locator("[name=threshold]").fill("5%")
    page.get_by_label("against the branch").fill("release")
    page.get_by_role("button", name="Judge again").click()
    expect(report).to_contain_text("nothing to compare with")
    page.goto("/runs")
    expect(page.locator("#run-13")).to_contain_text("inconclusive")
    forgive(page, 422)


def test_typing_survives_a_sign_in_and_a_stale_page_is_told(guarded, database, browse):
    page = signed_in(browse, guarded, Scope.ADMIN, "/alerts/1")
    page.context.clear_cookies()
    page.get_by_label("Reason").fill("worth it & more")
    page.get_by_role("button", name="Acknowledge").click()
    sign_in(page, guarded.tokens[Scope.READ])
    expect(page.get_by_role("alert")).to_contain_text("scope is read")
    sign_in(page, guarded.tokens[Scope.ADMIN])
    expect(page.get_by_label("Reason")).to_have_value("worth it & more")

    triage_alert(database.acting_as("a colleague"), 1, Triage(action="dismiss", reason="noise"))
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.get_by_role("alert")).to_contain_text("a colleague dismissed alert 1 (noise)")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#decisions li")).to_have_count(2)
    forgive(page, 403)
    forgive(page, 422)


def test_one_box_ticks_every_alert(api, database, project, browse):
    examined(database, runs_of(30, other=noisy((1, 8), (2, 4))))
    page = browse(api)
    page.goto("/alerts")
    page.get_by_label("Tick all the alerts").check()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#alerts")).not_to_contain_text("open")
    assert [each.state for each in list_alerts(database, AlertFilter())] == ["dismissed"] * 2


def test_a_revoked_token_another_project_and_signing_out(guarded, database, browse):
    create_project(database, Project(name="team"))
    theirs = create_token(database.within("team"), "theirs", Scope.ADMIN).secret
    page = signed_in(browse, guarded, Scope.READ)
    revoke_token(database, "the read")
    expect(page.locator("#notice")).to_contain_text("You are signed out")
    page.goto("/runs/13")
    sign_in(page, theirs)
    expect(page.get_by_role("alert")).to_contain_text("for the project team, not for default")
    sign_in(page, guarded.tokens[Scope.ADMIN])
    expect(page).to_have_url(re.compile("/runs/13$"))
    assert len(page.context.cookies()) == 2
    page.get_by_role("button", name="Sign out").click()
    page.goto("/projects/team/")
    expect(page.get_by_role("heading", name="Sign in to team")).to_be_visible()
    forgive(page, 401)
    forgive(page, 403)


@contextlib.contextmanager
def tls_proxy(url, folder):
    """Ends TLS on loopback and passes the bytes on, so the service sees plain HTTP."""
    files = folder / "certificate.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost"
    subprocess.run(
        [*request.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*files)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                contextlib.suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", urlsplit(url).port)) as inner,
            ):
                while True:
                    (source, *_), _, _ = select.select([outer, inner], [], [])
                    if not (data := source.recv(1 << 16)):
                        return
                    (inner if source is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"https://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_signing_in_behind_a_tls_proxy_lasts_30_days(guarded, browse, tmp_path):
    with tls_proxy(guarded.url, tmp_path) as url:
        outside = SimpleNamespace(url=url, tokens=guarded.tokens)
        page = signed_in(browse, outside, Scope.ADMIN, "/alerts/1", ignore_https_errors=True)
        page.get_by_role("button", name="Dismiss").click()
        expect(page.locator("#state")).to_have_text("dismissed")
        assert page.url == f"{url}/alerts/1"
        (cookie,) = page.context.cookies()
        assert cookie["secure"]
        assert cookie["httpOnly"]
        assert cookie["expires"] - time.time() == pytest.approx(30 * 86_400, abs=600)


def sampled(**leaves):
    frames = [Frame(depth=1, name=name, seconds=seconds) for name, seconds in leaves.items()]
    return Profile(
        profiler=Profiler.PYTHON,
        entries=tuple(Entry(name=each.name, seconds=each.seconds, calls=1) for each in frames),
        frames=(Frame(depth=0, name="main", seconds=sum(leaves.values())), *frames),
    )


def test_a_flame_graph_shows_what_grew_and_zooms_and_searches(api, database, browse):
    profiles = {
        "(base)": (sampled(parse=10, render=10),),
        "candidate": (sampled(parse=3, render=1),),
    }
    stored(database, paired(1, 2, profiles=profiles), paired=True, profile=True)
    page = browse(api)
    page.goto("/runs/1/why")
    after = page.locator(".flame").last
    expect(after.locator(".grew")).to_have_text(["+1.00 s main", "+1.00 s parse"])
    render = after.locator(".same")
    whole = after.bounding_box()["width"]
    assert render.bounding_box()["width"] == pytest.approx(whole / 4, abs=1)
    page.get_by_label("Find").fill("PAR")
    expect(page.locator(".details")).to_contain_text("50.0% before, and 75.0%")
    render.click()
    assert render.bounding_box()["width"] == pytest.approx(whole, abs=1)
    expect(after.get_by_text("parse")).to_be_hidden()
    page.goto("/runs/1/results/1")
    expect(page.locator(".flame button")).to_have_text(["main", "parse", "render"])


def test_a_run_is_copied_as_markdown_with_its_failures_first(api, database, browse):
    why = 'raised OSError: /srv/bench/data/big.bin\n  File "/srv/my bench/suite.py", line 3'
    stored(database, timing(1), untimed("failed", "broken", why))
    page = browse(api, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/runs/1")
    page.get_by_role("button", name="Copy as Markdown").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.search("### (.*)", copied)[1] == "Failures"
    assert "big.bin" in copied
    assert "/srv" not in copied


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/series/1?since=2031-01-01&until=2030-01-01", "swap them"),
        ("/runs/12/why?against=999", "no run 999"),
        ("/runs/12?across=size", "no parameter"),
        ("/compare?base=1&head=12&threshold=5", "not a threshold"),
        ("/alerts?state=lost", "state = lost"),
    ],
)
def test_bad_input_keeps_its_page(api, project, path, cause):
    answer = api.http.get(path)
    assert answer.status_code in (400, 404)
    assert cause in re.search('id="left-out".*', answer.text)[0]
