"""The docs name all that there is, and their examples work."""

import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import typer.main

from speedgate.app import create_app
from speedgate.cli import app
from speedgate.gate.config import ConfigDocument, read_config
from speedgate.gate.policy import RuleDocument
from speedgate.settings import Settings
from tests.support import only_sqlite

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


def page(name):
    return (ROOT / "docs" / name).read_text()


def block(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


def test_every_command_and_setting_is_documented():
    names = [f"`speedgate {name}" for name in COMMANDS]
    names += [f"`SPEEDGATE_{name.upper()}`" for name in Settings.model_fields]
    assert [name for name in names if name not in page("commands.md")] == []


@only_sqlite
def test_every_route_is_documented(database):
    paths = create_app(database, None, Settings()).openapi()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert routes == set(re.findall(r"^\| `((?:GET|POST|PUT|DELETE) /.*?)`", page("api.md"), re.M))


def test_every_key_of_the_configuration_is_documented():
    keys = ConfigDocument.model_fields | RuleDocument.model_fields
    assert [key for key in keys if f"`{key}`" not in page("gate.md")] == []


@pytest.mark.parametrize("path", [*PAGES, *(ROOT / "examples").glob("*.yml")], ids=lambda p: p.name)
def test_links_lead_somewhere_and_options_exist(path):
    text = path.read_text()
    links = re.findall(r"\]\(([^)#:]+)[)#]", text)
    assert [link for link in links if not (path.parent / link).exists()] == []
    for name, rest in re.findall(rf"speedgate ({'|'.join(COMMANDS)}) ([^`#\n]*)", text):
        command = getattr(COMMANDS[name], "commands", {}).get(
            rest.partition(" ")[0], COMMANDS[name]
        )
        known = {option for each in command.params for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", rest)) <= known


def test_the_example_configurations_are_valid():
    assert len(read_config(ROOT / "examples/speedgate.toml").policy().rules) == 3
    assert ConfigDocument.read(tomllib.loads(block("gate.md", "toml"))).rules[0].threshold == 0.02


def test_the_example_suites_run(sandbox):
    documented = sandbox.write("sorting.py", block("suites.md", "python"))
    run = sandbox.json("run", documented, ROOT / "examples/top_k.py")
    assert [(each["status"], each["message"]) for each in run["results"]] == [("ok", None)] * 4


def test_the_architecture_names_every_package_and_only_files_that_exist():
    source = ROOT / "service/speedgate"
    packages = {each.parent.name for each in source.glob("*/__init__.py")}
    assert packages <= set(re.findall(r"\w+", block("architecture.md", "text")))
    guides = page("architecture.md") + (ROOT / "CONTRIBUTING.md").read_text()
    for name in re.findall(r"`([\w/]+/\w+\.\w+)`", guides):
        assert "NAME" in name or (source / name).exists() or (ROOT / name).exists(), name


def test_no_two_public_classes_share_a_name():
    files = [*(ROOT / "service").rglob("*.py"), *(ROOT / "web").rglob("*.py")]
    names = Counter(
        name for file in files for name in re.findall(r"^class ([A-Z]\w*)", file.read_text(), re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []
