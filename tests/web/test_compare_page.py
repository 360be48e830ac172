import csv
import html
import io
import json
import re

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from speedgate.cli import app
from speedgate_web.pages import compare
from tests.records import stored, timing, untimed
from tests.support import only_sqlite
from tests.web.samples import HOSTILE

pytestmark = only_sqlite

TABLE = """\
| op | speedup_old | RSD | speedup_new | RSD | increased_performance |
| --- | ---: | ---: | ---: | ---: | ---: |
| elu | 0.207 | 1.7% | 1.00 | 4.8% | **383%** |
"""


@pytest.fixture
def sides(database):
    same = timing(1, "same", baseline=2), timing(0.002, "bare")
    old = timing(4.83, "elu", baseline=1, rsd=0.017), timing(1, "=gone()")
    stored(database, *old, *same, commit="a" * 40, profile=True)
    new = timing(1, "elu", baseline=1, rsd=0.048)
    stored(database, new, *same, branch="pr", commit="b" * 40, profile=True)
    return {"base": "main", "head": "pr"}


def get(api, path, status=200, **params):
    response = api.http.get(path, params=params or None)
    assert response.status_code == status, response.text
    return response


def href(page, text):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>{text}</a>', page)[1])


def test_markdown_has_the_verdict_and_then_the_pull_request_table(api, sides):
    text = get(api, "/api/v1/compare", **sides, format="markdown").text
    assert text.startswith("## Pass: 1 missing, 1 improved, 2 unchanged\n")
    assert "Base: main at aaaaaaaaaa; run 1; box." in text
    assert f"### Speedup over stock\n\n{TABLE}\n<details>" in text
    assert "| suite | time | 3 | -40.8% | 2 | 0.643 | 1.41 | 120% |" in text
    searched = get(api, "/api/v1/compare", **sides, format="markdown", q="e").text
    assert f"{TABLE}| same |" in searched
    assert "<details>" not in searched


def test_csv_has_unrounded_numbers_and_no_formula(api, sides):
    text = get(api, "/api/v1/compare", **sides, format="csv").text
    gone, elu, *_ = csv.DictReader(io.StringIO(text))
    assert gone["case"] == "'=gone()"
    assert gone["head"] == ""
    assert gone["verdict"] == "missing"
    assert float(elu["change"]) == 1 / 4.83 - 1
    assert float(elu["speedup_old"]) == 1 / 4.83


def test_the_pages_links_give_the_same_data(api, sides, database):
    page = get(api, "/compare", **sides, q="elu", suite="", threshold="2%").text
    shown = get(api, href(page, "JSON")).json()
    assert [row["name"] for row in shown["rows"]] == ["elu"]
    assert shown["threshold"] == 0.02
    assert href(page, "elu") == f"/series/{shown['rows'][0]['head']['series']}?with_branch=pr"
    assert href(page, "why") == "/runs/2/why?case=suite%2Felu&against=1"
    assert "Regression: 1 regressed" in get(api, href(page, "Swap")).text
    stored(database, untimed("incorrect", "elu"), branch="pr", commit="c" * 40)
    assert TABLE in get(api, href(get(api, href(page, "Permanent link")).text, "Markdown")).text
    broken = get(api, "/compare", **sides).text
    assert "Broken: 1 incorrect" in broken
    assert "speedup_new" not in broken


def test_long_comparisons_are_paged(api, sides, monkeypatch):
    monkeypatch.setattr(compare, "PAGE_SIZE", 3)
    first = get(api, "/compare", **sides, sort="case").text
    second = get(api, href(first, "Next →")).text
    assert [">same</a>" in page for page in (first, second)] == [False, True]
    get(api, "/compare", **sides, page=99)


def test_the_form_suggests_names_and_explains_refusals(api, database):
    assert "No run has finished yet" in get(api, "/compare").text
    stored(database, timing(1, HOSTILE), branch=HOSTILE, testbed=HOSTILE, commit=HOSTILE)
    form = get(api, "/compare", base="1", head="").text
    chosen = get(api, href(form, "as head")).text
    unknown = get(api, "/compare", 404, base=f"{HOSTILE}?", head="1").text
    assert "is not a run&#39;s id, nor a branch or commit" in unknown
    assert "1 unchanged" in chosen
    assert not any("<img" in page for page in (form, chosen, unknown))
    for bad in ({"threshold": "5"}, {"sort": "x"}, {"head": "\0"}, {"head": "x" * 5000}):
        given = {"base": "1", "head": "1"} | bad
        assert (
            f'role="alert">{next(iter(bad))}: ' in get(api, "/compare", 400, **given).text.lower()
        )
        get(api, "/api/v1/compare", 422, **given)
    get(api, "/projects/other/api/v1/compare", 404, base="1", head="1")


def test_the_command_gives_the_same_locally_and_from_a_service(api, sides, database):
    def diff(*options, **env):
        done = CliRunner().invoke(app, ["diff", "main", "pr", *options], env=env)
        assert done.exit_code == 0, done.exception
        return done.stdout

    answer = get(api, "/api/v1/compare", **sides, q="elu", threshold="2%").json()
    for env in ({"SPEEDGATE_DATABASE_URL": database.url}, {"SPEEDGATE_SERVER": api.url}):
        assert json.loads(diff("--json", "-k", "elu", "--threshold", "2%", **env)) == answer
        assert TABLE in diff("--format", "markdown", **env)
    assert re.search(r"elu +0\.207 +1\.7% +1\.00 +4\.8% +383%", diff(**env))
    assert diff("--format", "csv", **env).startswith("suite,case,")


def test_markdown_is_copied_with_or_without_the_clipboard_api(api, sides, browse):
    page = browse(api, permissions=["clipboard-read", "clipboard-write"])
    page.goto("/compare?base=main")
    page.get_by_role("link", name="pr as head").click()
    expected = get(api, "/api/v1/compare", **sides, format="markdown").text
    page.evaluate("void (window.board = navigator.clipboard)")
    for script in ("", "delete Navigator.prototype.clipboard"):
        page.evaluate(f"async () => {{ await board.writeText('stale'); {script} }}")
        page.locator("[data-copy]").click()
        expect(page.locator("[data-copy]")).to_have_text("Copied")
        assert page.evaluate("board.readText()") == expected
        expect(page.locator("#markdown")).to_be_hidden()


def test_later_pages_continue_the_comparison_that_the_first_began(api, database):
    def cases(value):
        return [timing(value, f"case{n}") for n in range(compare.PAGE_SIZE + 1)]

    def head_on(page):
        shown = get(api, "/compare", base="main", head="pr", page=page).text
        return re.search(r"head=([^&]+)", href(shown, "Permanent link"))[1]

    stored(database, *cases(1))
    stored(database, *cases(1), branch="pr")
    first = head_on(1)
    stored(database, *cases(2), branch="pr")
    assert head_on(2) == first != head_on(1) == head_on(2)
