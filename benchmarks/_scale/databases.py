"""Where the databases are kept: in SQLite files, or on a PostgreSQL server."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg
import sqlalchemy as sa

from _scale.filling import fill, is_filled
from speedgate.db import Database


def filled(place: Path | str, size: int, *, afresh: bool) -> str:
    """The URL of a database with `size` results, in a folder or on the server at a URL."""
    name = f"speedgate_scale_{size}"
    if isinstance(place, Path):
        url, exists = f"sqlite:///{place}/{name}.db", (place / f"{name}.db").exists()
    else:
        url = sa.make_url(place).set(database=name).render_as_string(hide_password=False)
        exists = _execute(place, f"SELECT FROM pg_database WHERE datname = '{name}'") > 0
    if exists and not afresh:
        with contextlib.closing(Database(url)) as database:
            if is_filled(database):
                return url
    if isinstance(place, Path):
        for suffix in ("db", "db-wal", "db-shm"):
            (place / f"{name}.{suffix}").unlink(missing_ok=True)
    else:
        _execute(place, f"DROP DATABASE IF EXISTS {name}")
        _execute(place, f"CREATE DATABASE {name}")
    print(f"Filling {name}.", end=" ", file=sys.stderr, flush=True)
    start = time.monotonic()
    with contextlib.closing(Database(url)) as database:
        fill(database, size)
    if isinstance(place, str):  # Or autovacuum would do it while we measure.
        _execute(url, "VACUUM ANALYZE")
    print(f"That took {time.monotonic() - start:.0f} s.", file=sys.stderr)
    return url


def _execute(url: str, statement: str) -> int:
    with psycopg.connect(url, autocommit=True) as connection:
        return connection.execute(statement.encode()).rowcount


@contextlib.contextmanager
def postgresql(folder: Path) -> Iterator[str]:
    """A server with the default settings, on a socket in the folder that keeps its data."""
    debian = os.pathsep.join(map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]))
    pg_ctl = shutil.which("pg_ctl") or shutil.which("pg_ctl", path=debian)
    if pg_ctl is None:
        sys.exit("PostgreSQL's server is not installed: install it, or give a server's URL")
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    folder.mkdir(mode=0o700, exist_ok=True)
    if user:
        shutil.chown(folder, user)

    def control(*arguments: str) -> None:
        command = [pg_ctl, "--silent", "--wait", "-D", "data", *arguments]
        subprocess.run(command, cwd=folder, user=user, env={"PATH": os.defpath}, check=True)

    if not (folder / "data").exists():
        control("init", "-o", "-A trust -U scale -E UTF8 --no-locale")
    control("start", "-l", "log", "-o", f"-h '' -k '{folder}'")
    try:
        yield f"postgresql://scale@/postgres?host={folder}"
    finally:
        control("stop")
