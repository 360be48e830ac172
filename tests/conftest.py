import contextlib
import os
import shutil

import pytest

from speedgate.db import Database
from speedgate.jobs import Queue
from tests.fleet import Fleet
from tests.postgres import Postgres
from tests.support import Sandbox, serving

# OpenMP threads that spin while other tests have the cores make torch's tests several times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

SLOW_FIXTURES = {"sandbox", "shared_sandbox", "postgres", "browser"}


def pytest_collection_modifyitems(items):
    """Mark as slow whatever starts speedgate processes, PostgreSQL or a browser."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        on_postgresql = any(isinstance(each, str) and each == "postgresql" for each in parameters)
        if on_postgresql or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # These files take minutes, mostly in waiting. At the end they would leave the cores idle.
    items.sort(key=lambda item: item.path.parent.name not in ("workers", "watching"))


@pytest.fixture
def sandbox(tmp_path):
    with contextlib.closing(Sandbox(tmp_path)) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_sandbox(tmp_path_factory):
    with contextlib.closing(Sandbox(tmp_path_factory.mktemp("sandbox"))) as opened:
        yield opened


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as server:
        yield server


def _migrated(url):
    with contextlib.closing(Database(url)) as database:
        Queue(database.url).close()


@pytest.fixture(scope="session")
def new_sqlite(tmp_path_factory):
    """Makes the URL of an empty, migrated database."""
    template = tmp_path_factory.mktemp("template") / "test.db"
    _migrated(f"sqlite:///{template}")
    return lambda: f"sqlite:///{shutil.copy(template, tmp_path_factory.mktemp('database'))}"


@pytest.fixture(scope="session")
def new_postgresql(postgres):
    template = postgres.create()
    _migrated(postgres.url(template))
    return lambda: postgres.url(postgres.create(template))


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs its test on both. `@only_sqlite` spares the second where no SQL is at stake."""
    url = request.getfixturevalue(f"new_{request.param}")()
    yield url
    if request.param == "postgresql":
        request.getfixturevalue("postgres").drop(url)


@pytest.fixture
def database(database_url):
    with contextlib.closing(Database(database_url)) as opened:
        yield opened


@pytest.fixture
def api(database):
    """The API and the pages over `database`, with no worker: far quicker than `sandbox.serve`."""
    with serving(database) as service:
        yield service


@pytest.fixture
def fleet(database_url, sandbox):
    return Fleet(sandbox, database_url)
