import contextlib
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from speedgate.db import Database
from tests.support import serving

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
# A live page would make its test wait two seconds for each poll.
HASTE = """{
  const later = setTimeout;
  window.setTimeout = (work, ms, ...rest) => later(work, ms >= 2000 ? 200 : ms, ...rest);
}"""


@pytest.fixture(scope="module")
def service(new_sqlite):
    """Like `api`, but one for all the tests of a module."""
    with contextlib.closing(Database(new_sqlite())) as database, serving(database) as opened:
        yield opened


@pytest.fixture(scope="session")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if path is None:
        pytest.skip("the browser tests need `chromium` on PATH: apt-get install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def browse(browser):
    """Opens a page on a service; a console error, or a request to another host, fails the test."""
    faults = []

    def stop(route):
        faults.append(f"a request for {route.request.url}")
        route.abort()

    def open_page(service, **options):
        context = stack.enter_context(browser.new_context(base_url=service.url, **options))
        context.route(re.compile(f"^(?!{re.escape(service.url)}/)"), stop)
        context.add_init_script(HASTE)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: line.type == "error" and faults.append(line.text))
        opened = context.new_page()
        opened.set_default_timeout(60_000)
        opened.faults = faults
        return opened

    with contextlib.ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def page(api, browse):
    """A page on the `api` service. Mark its test `only_sqlite`, or it runs twice."""
    return browse(api)
