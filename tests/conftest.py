import contextlib

import pytest

from speedgate.store import Database
from tests.support import Sandbox


@pytest.fixture
def sandbox(tmp_path):
    with contextlib.closing(Sandbox(tmp_path)) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_sandbox(tmp_path_factory):
    with contextlib.closing(Sandbox(tmp_path_factory.mktemp("sandbox"))) as opened:
        yield opened


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database.in_file(tmp_path / "test.db")) as opened:
        yield opened
