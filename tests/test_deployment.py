"""docker-compose.yml, without a Docker engine: its commands, run natively on loopback."""

import re
import subprocess
import sys
from pathlib import Path

import yaml

from speedgate.measure.revisions import git
from tests.support import Service, eventually

ROOT = Path(__file__).parent.parent
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_there_is_no_default_secret_and_no_root_user():
    assert SERVICES["database"]["environment"]["POSTGRES_PASSWORD"].startswith(
        "${POSTGRES_PASSWORD:?"
    )
    assert re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.M) == ["10001"]


def test_the_addresses_of_a_proxy_reach_the_service():
    assert SERVICES["service"]["environment"]["FORWARDED_ALLOW_IPS"].startswith(
        "${FORWARDED_ALLOW_IPS:-"
    )


def test_the_stack_starts_at_once_is_healthy_and_measures(sandbox, postgres):
    given = {"SPEEDGATE_DATABASE_URL": postgres.url(postgres.create()), "PGPASSWORD": "hush"}
    for name, value in SERVICES["worker"]["environment"].items():
        sandbox.env[name] = given.get(name, re.sub(r"\$\{\w+:-(.*)\}", r"\1", value))
    sandbox.suite(
        "leaks.py",
        """
        @benchmark
        def work():
            assert not {"PGPASSWORD", "SPEEDGATE_DATABASE_URL"} & set(os.environ)
            return int
        """,
    )

    def start(name, *more):
        local = {"0.0.0.0": "127.0.0.1", "8000": "0"}
        _, *arguments = (local.get(word, word) for word in SERVICES[name]["command"])
        return sandbox.start(*arguments, *more)

    def healthy(name):
        kind, *command = SERVICES[name]["healthcheck"]["test"]
        command = ["sh", "-c", *command] if kind == "CMD-SHELL" else [sys.executable, *command[1:]]
        command[-1] = command[-1].replace("$$", "$").replace("http://127.0.0.1:8000", url)
        return subprocess.run(command, env=sandbox.env, capture_output=True).returncode == 0

    url = ""
    assert not healthy("worker")
    server, _ = start("service"), start("worker", "--suite", "leaks.py")
    secret = sandbox.cli("token", "create", "me", "--scope", "admin").stdout.strip()
    url = sandbox.await_output(server, r"http://[\d.]+:\d+")[0]
    eventually(lambda: healthy("worker") and healthy("service"))
    service = Service(server, url)
    assert service.http.get("/api/v1/runs").status_code == 401
    service.http.headers["Authorization"] = f"Bearer {secret}"
    run = service.ended(service.submit("leaks"))
    assert [(each["status"], each["message"]) for each in run["results"]] == [("ok", None)]


def test_what_git_runs_inherits_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hush")
    monkeypatch.setenv("PLAIN", "seen")
    assert git.run(tmp_path, "-c", "alias.show-env=!echo $PLAIN$PGPASSWORD", "show-env") == "seen"
