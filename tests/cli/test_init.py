import sys
import tomllib
from pathlib import Path

import pytest
import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKFLOW = ".github/workflows/speedgate.yml"
PYTEST = "import lib\ndef test_work(benchmark): benchmark(lib.work)"
PROJECT = '[project]\nname = "lib"\noptional-dependencies.test = ["pytest"]\n'


def configuration(sandbox):
    return tomllib.loads((sandbox.folder / "speedgate.toml").read_text())


@pytest.fixture
def project(sandbox):
    sandbox.write("tests/benchmarks/test_work.py", PYTEST)
    sandbox.write("pyproject.toml", PROJECT)
    sandbox.commit()
    return sandbox


def test_it_finds_every_kind_of_suite_and_nothing_else(sandbox):
    for name, text in {
        "asv/asv.conf.json": '{"benchmark_dir": "cases"}',
        "asv/cases/a.py": "def time_it(): pass",
        "perf/deep/own.py": "from speedgate import benchmark",
        "scripts/dumps.py": "import pyperf\npyperf.Runner().timeit('a', 'pass')",
        "tests/test_mixed.py": PYTEST,
        "tests/test_plain.py": "def test_benchmark_names(): pass",
        "tests/helper.py": "import pyperf\ndef bench(runner: pyperf.Runner): pass",
        "python/lib/__init__.py": "class Clock:\n def time_zone(self, benchmark): pass",
        "tools/other/__init__.py": "",
        "bench/plot.py": "import sys",
        "env/pyvenv.cfg": "",
        "env/benchmarks/test_theirs.py": PYTEST,
        "go.mod": "",
        "a_test.go": "package a\nfunc BenchmarkA(b *testing.B) {}",
        "setup.py": "setup(ext_modules=[])",
    }.items():
        sandbox.write(name, text)
    sandbox.commit()
    sandbox.git("branch", "-m", 'next+"ü"')
    sandbox.cli("init", cwd=sandbox.folder / "tests")
    found = configuration(sandbox)
    assert found["suites"] == [
        "asv/asv.conf.json",
        "perf",
        "scripts/dumps.py",
        "tests/test_mixed.py",
    ]
    assert found["paths"] == ["python", "src", "."]
    assert "pip install" in found["build"]
    assert [each["name"] for each in found["harnesses"]] == ["go"]
    assert found["base_branch"] == 'next+"ü"'
    workflow = yaml.safe_load((sandbox.folder / WORKFLOW).read_text())
    assert workflow[True] == {"pull_request": None, "push": {"branches": ['next\\+"ü"']}}


def test_the_default_branch_is_the_remotes(project):
    project.git("branch", "-m", "stable")
    project.git("clone", "-q", ".", "../clone")
    project.folder = project.root / "clone"
    project.git("switch", "-qc", "main")
    assert project.json("init")["base_branch"] == "stable"


@pytest.mark.parametrize(
    ("ci", "written", "example"),
    [("github", WORKFLOW, "github-actions.yml"), ("gitlab", ".gitlab-ci.yml", "gitlab-ci.yml")],
)
def test_the_examples_are_what_it_writes(project, ci, written, example):
    project.git("remote", "add", "origin", f"git@{ci}.com:team/lib.git")
    done = project.json("init", "--source", "https://github.com/OWNER/speedgate.git@main")
    assert done["written"] == ["speedgate.toml", written]
    version = "{}.{}".format(*sys.version_info)
    assert (project.folder / written).read_text() == (EXAMPLES / example).read_text().replace(
        "3.11", version
    )
    assert project.json("init")["written"] == []


def test_it_overwrites_nothing(project):
    own = {"pyproject.toml": f"{PROJECT}[tool.speedgate]\nsuites = ['x']", ".gitlab-ci.yml": "a: 1"}
    for name, text in own.items():
        project.write(name, text)
    done = project.json("init")
    assert (done["kept"], done["written"]) == (["pyproject.toml"], [".gitlab/speedgate.yml"])
    assert "include:" in done["notes"][0]
    assert {name: (project.folder / name).read_text() for name in own} == own


def test_without_a_source_on_github_the_workflow_installs_it(project):
    assert "SPEEDGATE_SOURCE" in project.cli("init").stdout
    steps = yaml.safe_load((project.folder / WORKFLOW).read_text())["jobs"]["speedgate"]["steps"]
    assert steps[-2]["env"] == {"SPEEDGATE_SOURCE": "${{ vars.SPEEDGATE_SOURCE }}"}


def test_the_next_command_names_an_environment_other_than_ours(project):
    project.env.pop("VIRTUAL_ENV", None)
    project.write(".venv/pyvenv.cfg", "")
    assert project.json("init")["next_command"] == "speedgate compare --python .venv"


def test_without_benchmarks_it_writes_nothing_and_says_what_to_try(sandbox):
    assert "not a git repository" in sandbox.cli("init", expect=2).stderr
    sandbox.commit()
    assert "--command" in sandbox.cli("init", expect=2).stderr
    assert "git URL" in sandbox.cli("init", "--source", "a b", expect=2).stderr
    assert sandbox.git("status", "--porcelain") == ""


def test_the_workflow_follows_what_the_project_already_says(project):
    needs = 'requires-python = ">=3.40"\n[dependency-groups]\ndev = ["pytest"]\n'
    project.write("pyproject.toml", f'[project]\nname = "lib"\n{needs}')
    project.write("speedgate.toml", "base_branch = 'develop'")
    project.cli("init")
    text = (project.folder / WORKFLOW).read_text()
    assert yaml.safe_load(text)[True]["push"] == {"branches": ["develop"]}
    assert '"3.40"' in text
    assert "--group dev" in text
