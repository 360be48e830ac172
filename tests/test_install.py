"""The service's own distribution, in an environment that has only what it depends on."""

import os
import shlex
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from tests.support import LIBRARY, WORK_SUITE, Sandbox

ROOT = Path(__file__).parent.parent


def link_dependencies(distribution, site, extras=()):
    """Stands in for downloading them."""
    for need in map(Requirement, distribution.requires or []):
        if need.marker and not any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
            continue
        found = metadata.distribution(need.name)
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(found.locate_file(top))
        link_dependencies(found, site, need.extras)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner") / "speedgate"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    options = ["-q", "--no-deps", "--no-build-isolation", "--target", site, ROOT / "service"]
    env = os.environ | {"CC": "false", "CXX": "false"}
    subprocess.run([sys.executable, "-m", "pip", "install", *options], env=env, check=True)
    (distribution,) = metadata.distributions(path=[str(site)])
    assert "Tag: py3-none-any" in distribution.read_text("WHEEL")
    link_dependencies(distribution, site)
    assert not [*site.glob("torch*"), *site.glob("speedgate_kernels*")]
    script = folder / "bin/speedgate"
    script.write_text(f"#!{folder}/bin/python\nfrom speedgate.cli import main\nmain()\n")
    script.chmod(0o755)
    return folder


@pytest.fixture
def light(environment, sandbox) -> Sandbox:
    sandbox.program = [environment / "bin/speedgate"]
    return sandbox


def test_the_whole_project_depends_on_all_that_the_service_does(environment):
    (service,) = metadata.distributions(name="speedgate", path=[str(*environment.glob("lib/*/*"))])
    whole = metadata.distribution("speedgate")
    assert set(service.requires) < set(whole.requires)
    assert service.version == whole.version


def test_three_commands_reach_a_verdict_on_a_pytest_suite(light):
    light.write("src/lib/__init__.py", LIBRARY.format(2_000))
    light.write("tests/test_lib.py", "import lib\ndef test_work(benchmark): benchmark(lib.work)")
    light.commit()
    light.git("branch", "-m", "master")
    _, *arguments = shlex.split(light.cli("init").stdout.splitlines()[-1])
    light.write("src/lib/__init__.py", LIBRARY.format(20_000))
    assert light.json(*arguments, expect=1)["rows"][0]["name"] == "test_work"


def test_it_serves_the_pages_and_says_how_to_get_the_built_in_suites(light):
    light.suite("mine.py", "@benchmark\ndef work(): return int")
    service = light.serve("--demo", "--suite", "mine.py")
    assert "pip install ." in service.process.log.read_text()
    assert [each["name"] for each in service.http.get("/api/v1/suites").json()] == ["mine"]
    run = service.ended(service.submit("mine"))
    assert run["status"] == "finished"
    for path in ("/", "/submit", f"/runs/{run['id']}", "/static/plotly.min.js", "/docs"):
        assert service.http.get(path).status_code == 200
    assert "pip install ." in light.cli("suites").stderr
    for arguments in (["run"], ["run", "cse"], ["submit", "cse"]):
        assert "pip install ." in light.cli(*arguments, expect=2).stderr


def test_a_whole_worker_offers_the_built_in_suites_through_a_light_service(light):
    service = light.serve()
    light.program = [sys.executable, "-m", "speedgate"]
    light.await_output(light.start("worker", "--pool", "big"), "Serving")
    offered = {each["name"]: each["pools"] for each in service.http.get("/api/v1/suites").json()}
    assert offered["cse"] == ["big"]


@pytest.mark.parametrize(
    ("head", "fail", "code", "warns"),
    [(LIBRARY.format(20_000), "false", 1, False), ("", "false", 0, True), ("", "true", 4, False)],
    ids=["regression", "inconclusive", "inconclusive and strict"],
)
def test_the_actions_last_step_gives_the_jobs_result(light, environment, head, fail, code, warns):
    light.write("lib.py", LIBRARY.format(2_000) if head else "")
    light.suite("my $suite.py", WORK_SUITE)
    light.commit()
    light.write("lib.py", head or LIBRARY.format(2_000))
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    light.env |= {
        "RUNNER_TEMP": str(environment.parent),
        "ARGUMENTS": 'compare --suite "my $suite.py"',
        "FAIL_IF_INCONCLUSIVE": fail,
    }
    light.program = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    assert ("::warning::" in light.cli(expect=code).stdout) == warns


def test_result_files_need_nothing_of_posix_and_nothing_that_is_slow_to_import(sandbox):
    absent = ["fcntl", "resource", "termios", "pwd", "grp"]
    absent += ["alembic", "dbos", "fastapi", "httpx", "scipy"]
    start = f"import sys; sys.modules |= dict.fromkeys({absent}); import speedgate.__main__"
    sandbox.program = [sys.executable, "-c", start]
    for name, seconds in [("old", 1), ("new", 3)]:
        sandbox.write(f"{name}.json", f'[{{"name": "a", "value": {seconds}, "unit": "s"}}]')
    sandbox.commit()
    sandbox.cli("import", "old.json")
    sandbox.cli("gate", "new.json", "--branch", "fix", expect=1)
    assert "+200%" in sandbox.cli("diff", 1, 2).stdout
