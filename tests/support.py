"""Real speedgate processes, each set in a scratch folder of its own."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import httpx
import pytest
import uvicorn

from speedgate.app import create_app
from speedgate.jobs import Queue
from speedgate.settings import Settings

SPEEDGATE = str(Path(sys.executable).with_name("speedgate"))
IMPORTS = "import os, sys, time\nfrom speedgate import FullOnly, Skip, Variants, benchmark\n"
LIBRARY = "def work(): return sum(range({})) and 1"
WORK_SUITE = "import lib\n@benchmark\ndef work(): return lib.work"
# Whatever CI or git set-up runs the tests must not leak into them.
FOREIGN = re.compile(
    r"SPEEDGATE_|GITHUB_|GITLAB_|GIT_|CI_|CI$|FORCE_COLOR|PYTHONDONTWRITE|OMP_WAIT|.*_proxy$", re.I
)
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
only_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def eventually(probe, seconds=90):
    """Wait until `probe` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


class Sandbox:
    """A working folder with its own state and lock. Closing it ends what it started."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "work"
        self.folder.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not FOREIGN.match(name)}
        self.env |= {
            "SPEEDGATE_HOME": str(root / "home"),
            "SPEEDGATE_LOCK": str(root / "lock"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CEILING_DIRECTORIES": str(root),
        }
        self.program = [SPEEDGATE]
        self._processes = []

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def suite(self, name, body):
        return self.write(name, IMPORTS + textwrap.dedent(body))

    def cli(self, *arguments, expect=0, env=None, cwd=None):
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            cwd=cwd or self.folder,
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert expect in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *map(str, arguments)]
        return subprocess.check_output(
            command, cwd=cwd or self.folder, env=self.env, text=True
        ).strip()

    def commit(self, message="change"):
        if not (self.folder / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *arguments, env=None):
        """A background command; its `log` is the file with all that it prints."""
        log = self.root / f"process-{len(self._processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*self.program, *map(str, arguments)],
                cwd=self.folder,
                env=self.env | (env or {}),
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._processes.append(process)
        return process

    def await_output(self, process, pattern):
        def probe():
            over = process.poll() is not None
            found = re.search(pattern, process.log.read_text())
            assert found or not over, process.log.read_text()
            return found

        return eventually(probe)

    def serve(self, *arguments, env=None):
        process = self.start("serve", "--port", "0", *arguments, env=env)
        return Service(process, self.await_output(process, r"http://[\d.]+:\d+")[0])

    def close(self):
        for process in self._processes:
            process.send_signal(signal.SIGINT)
        for process in self._processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()


class Service:
    def __init__(self, process, url):
        self.process, self.url = process, url
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False)

    def submit(self, *suites, **fields):
        response = self.http.post("/api/v1/runs", json={"suites": suites, **fields})
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def run(self, run_id):
        return self.http.get(f"/api/v1/runs/{run_id}").json()

    def until(self, run_id, condition):
        return eventually(lambda: condition(run := self.run(run_id)) and run)

    def ended(self, run_id):
        return self.until(run_id, lambda run: run["status"] not in ("queued", "running"))


@contextlib.contextmanager
def serving(database, **options):
    """A service on loopback, in a thread of this process; `options` are its settings."""
    settings = Settings(**{"token": None, "require_auth": False} | options)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        contextlib.closing(Queue(database.url, settings.max_queue)) as queue,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(database, queue, settings)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener.dup()],))
        thread.start()
        service = Service(None, f"http://127.0.0.1:{listener.getsockname()[1]}")
        try:
            with service.http:
                yield service
        finally:
            server.should_exit = True
            thread.join()
