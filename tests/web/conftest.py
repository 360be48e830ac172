import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]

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


@pytest.fixture(scope="module")
def service(shared_sandbox):
    """Serves the suite `steps`, which waits for the files `go-on` and `finish`."""
    return shared_sandbox.serve("--suite", shared_sandbox.suite("steps.py", STEPS))


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if path is None:
        pytest.skip("the browser tests need `chromium` on PATH: apt-get install chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def page(browser, service):
    """Fails its test on any console error, and on any request that is not for the service."""
    faults = []

    def stop(route):
        faults.append(f"a request for {route.request.url}")
        route.abort()

    with browser.new_context(base_url=service.url) as context:
        context.route(lambda url: not url.startswith(f"{service.url}/"), stop)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda line: line.type == "error" and faults.append(line.text))
        opened = context.new_page()
        opened.set_default_timeout(60_000)
        opened.faults = faults
        yield opened
    assert faults == []
