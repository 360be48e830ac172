"""A day's work in the browser, with a real service and worker."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from speedgate.model import Run
from speedgate.runs.serialization import from_json
from tests.histories import commit
from tests.support import eventually
from tests.web.samples import upload

pytestmark = pytest.mark.slow

SUITE = """
@benchmark
def total():
    return Variants(lambda: sum(range(1_000)) and 1, {"longer": lambda: sum(range(9_000)) and 1})
"""


def copy_of(run, days, factor):
    """As if it had been measured so many days later, and had taken `factor` times as long."""
    (result,) = run.results
    (baseline,) = result.baselines
    ratios = {name: getattr(baseline, name) / factor for name in ("speedup", "low", "high")}
    times = {name: getattr(result, name) * factor for name in ("value", "low", "high")}
    scaled = replace(result, **times, baselines=(replace(baseline, **ratios),))
    date = run.date + timedelta(days=days)
    return replace(run, results=(scaled,), date=date, commit=commit(100 + days))


def test_from_submit_to_table_to_compare_to_triage(sandbox, browse):
    suite = sandbox.suite("tiny.py", SUITE)
    head = sandbox.commit()
    service = sandbox.serve("--suite", suite)
    page = browse(service, permissions=["clipboard-read", "clipboard-write"])
    site = page.get_by_role("navigation", name="Site")

    page.goto("/")
    page.get_by_role("link", name="Submit a built-in suite").click()
    page.get_by_role("checkbox", name="tiny").check()
    page.get_by_role("button", name="Queue the run").click()
    expect(page).to_have_title("Run 1: finished · speedgate")
    expect(page.locator("#results tbody tr")).to_contain_text([re.compile(r"total.*\d×")])

    # The measured commit made it ten times slower, and the next two leave it so.
    measured = from_json(Run, service.run(1))
    before = [copy_of(measured, days, 0.1) for days in range(-8, 0)]
    *_, good = upload(service, *before)
    upload(service, copy_of(measured, 1, 1), copy_of(measured, 2, 1))

    site.get_by_role("link", name="Runs").click()
    page.get_by_label(f"Run {good} as base").check()
    page.get_by_label("Run 1 as head").check()
    page.get_by_role("button", name="Compare").click()
    expect(page).to_have_url(f"/compare?base={good}&head=1")
    expect(page.locator("tbody tr", has_text="total").first).to_contain_text("-90.0%")

    eventually(lambda: service.http.get("/api/v1/alerts").json())
    site.get_by_role("link", name="Overview").click()
    expect(page.locator("#standings")).to_contain_text("-90.0%")
    page.get_by_text("Badges for a README").click()
    expect(page.get_by_alt_text("The badge of tiny")).not_to_have_js_property("naturalWidth", 0)
    page.get_by_role("link", name="Alert 1").click()
    expect(page.locator("#around .shapelayer path").first).to_be_attached()
    page.get_by_role("button", name="Copy the command").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = f"speedgate bisect {commit(99)[:12]} {head[:12]} --suite tiny.py -k tiny/total"
    assert page.evaluate("navigator.clipboard.readText()") == command

    page.get_by_label("Reason").fill("the bounds check is worth it")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("acknowledged: the bounds check is worth it")
    site.get_by_role("link", name="Overview").click()
    expect(page.locator("#open-alerts")).to_contain_text("None.")

    site.get_by_role("link", name="Alerts").click()
    page.get_by_label("Triage alert 1").check()
    page.get_by_role("button", name="Reopen").click()
    expect(page.locator("#alert-1").get_by_role("cell", name="open", exact=True)).to_be_visible()
