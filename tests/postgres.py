"""A PostgreSQL server of the tests' own, on a socket in a scratch folder."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

SETTINGS = ["listen_addresses=", "fsync=off", "shared_buffers=32MB", "max_connections=200"]


def _programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in (*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1]):
        return initdb.parent
    pytest.skip("the PostgreSQL tests need its server programs: apt-get install postgresql")


class Postgres:
    def __init__(self, settings=SETTINGS):
        self._programs, self._settings = _programs(), settings
        self._names = (f"test{number}" for number in itertools.count())
        # pytest's own folders are closed to other users, and PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="speedgate-pg-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "test", "-E", "UTF8", "--no-locale")
        self.start()

    def start(self):
        options = [
            f"-c {each}" for each in (*self._settings, f"unix_socket_directories={self.folder}")
        ]
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", " ".join(options))

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, name):
        return f"postgresql://test@/{name}?host={self.folder}"

    def create(self, template="template0"):
        """A new database's name."""
        name = next(self._names)
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def drop(self, url):
        self.execute(f"DROP DATABASE {urlsplit(url).path[1:]} (FORCE)")

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        subprocess.run(
            [self._programs / program, "-D", "data", *arguments],
            cwd=self.folder,
            user=self._user,
            env={"PATH": os.defpath},
            stdout=subprocess.DEVNULL,
            check=True,
        )
