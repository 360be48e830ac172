import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

from tests.support import LIBRARY, WORK_SUITE


def verdicts(report):
    return {row["name"]: row["verdict"] for row in report["rows"]}


@pytest.fixture
def repository(sandbox):
    """main has lib.py, and a suite that times it."""
    sandbox.write("lib.py", LIBRARY.format(2_000))
    sandbox.suite("bench.py", WORK_SUITE)
    sandbox.commit()
    return sandbox


def compare(sandbox, *arguments, suite="bench.py", **options):
    # A threshold that no noise reaches: these tests are about what is measured, not how well.
    return sandbox.json("compare", *arguments, "--suite", suite, "--threshold", "50%", **options)


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_an_uncommitted_slowdown_blocks_with_every_report_and_the_checkout_untouched(repository):
    repository.write("lib.py", LIBRARY.format(10_000))
    before, out = contents(repository.folder), repository.root
    (out / "summary").write_text("earlier step\n")
    files = ["--markdown", out / "r.md", "--junit", out / "r.xml", "--json-file", out / "r.json"]
    report = compare(
        repository, "main", *files, expect=1, env={"GITHUB_STEP_SUMMARY": str(out / "summary")}
    )
    assert contents(repository.folder) == before

    (row,) = report["rows"]
    assert report["outcome"] == "regression"
    assert row["rule"] == "default: threshold 50%"
    assert 0 < row["low"] < row["change"] < row["high"]
    assert row["head"] / row["base"] - 1 == pytest.approx(row["change"])
    assert json.loads((out / "r.json").read_text()) == report
    assert (out / "r.md").read_text().startswith("## Regression: bench/work regressed")
    assert (out / "summary").read_text() == f"earlier step\n\n{(out / 'r.md').read_text()}"
    assert ET.parse(out / "r.xml").find(".//testcase[@name='work']/failure") is not None

    (result,) = repository.json("show", report["run"])["results"]
    assert len(result["base"]["log_ratios"]) >= 12, "a suspect gets further rounds"
    assert repository.json("gate", report["run"], "--threshold", "5000%")["outcome"] == "pass"
    again = repository.cli(*row["reproduce"].split()[1:], expect=1)
    assert "bench/work regressed" in again.stdout


def test_the_base_is_the_merge_base_and_head_may_be_any_commit(repository):
    fork = repository.git("rev-parse", "HEAD")
    repository.git("switch", "-qc", "feature")
    head = repository.commit()
    repository.git("switch", "-q", "main")
    repository.write("lib.py", LIBRARY.format(100))
    repository.commit("main gets faster meanwhile")
    report = compare(repository, "main", "feature")
    run = repository.json("show", report["run"])
    assert verdicts(report) == {"work": "unchanged"}
    assert run["base"] == fork
    assert run["commit"] == head
    assert run["branch"] == "feature"


SIDES = """
import lib

@benchmark
def added(): return lib.added

@benchmark
def new_module():
    import untracked
    return untracked.call

@benchmark
def dropped():
    if not hasattr(lib, "dropped"):
        raise Skip("gone")
    return lib.dropped

@benchmark(n=lib.SIZES)
def sized(n): return int

@benchmark
def crashes(): return lib.crashes

@benchmark
def wrong(): return Variants(lib.wrong, {"right": lambda: sum(range(9000))})

@benchmark
def mended(): return Variants(lib.mended, {"right": lambda: sum(range(9000))})

@benchmark
def unchecked(): return lib.wrong

@benchmark
def fine(): return Variants(lambda: sum(range(10)) and 1, {"slow": lambda: sum(range(9000)) and 1})
"""


def test_each_way_in_which_the_sides_can_differ_has_its_verdict(sandbox):
    right, quick = "lambda: sum(range(9000))", "lambda: 0"
    sandbox.write(
        "lib.py", f"SIZES = [1]\ndropped = crashes = int\nwrong = {right}\nmended = {quick}"
    )
    sandbox.commit()
    sandbox.write(
        "lib.py",
        "from os import abort as crashes\n"
        f"SIZES = [2]\nadded = int\nwrong = {quick}\nmended = {right}",
    )
    sandbox.write("untracked.py", "call = int")
    sandbox.suite("bench.py", SIDES)
    report = compare(sandbox, "main", expect=3)
    rows = {row["name"] + "".join(map(str, row["params"].values())): row for row in report["rows"]}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "added": "new",
        "new_module": "new",
        "dropped": "missing",
        "sized1": "missing",
        "sized2": "new",
        "crashes": "failed",
        "wrong": "incorrect",
        "mended": "new",
        "unchecked": "noisy",
        "fine": "unchanged",
    }
    assert rows["wrong"]["change"] is None
    assert rows["unchecked"]["warning"]
    assert "another value" in rows["unchecked"]["message"]
    results = {each["name"]: each for each in sandbox.json("show", report["run"])["results"]}
    assert results["fine"]["baselines"][0]["speedup"] > 1


EDITABLE_FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        files = {{"lib": "{0}/lib/__init__.py", "lib.core": "{0}/lib/core.py"}}
        return importlib.util.spec_from_file_location(name, files[name]) if name in files else None
sys.meta_path.insert(0, Finder)
"""


@pytest.mark.parametrize("decoy", ["installed", "editable", "path", "suite"])
def test_each_side_imports_its_own_revision_whatever_else_offers_the_package(sandbox, decoy):
    source = "src" if decoy == "installed" else "unusual"
    sandbox.write(f"{source}/lib/__init__.py", "from lib.core import work")
    sandbox.write(f"{source}/lib/core.py", LIBRARY.format(2_000))
    hack = f"sys.path.insert(0, os.path.dirname(__file__) + '/{source}')\n" * (decoy == "suite")
    sandbox.suite("bench.py", hack + WORK_SUITE)
    sandbox.commit()
    sandbox.write(f"{source}/lib/core.py", LIBRARY.format(10_000))

    site = sandbox.root / "site-packages"
    site.mkdir()
    if decoy == "installed":
        (site / "lib.py").write_text(LIBRARY.format(10))
    if decoy == "editable":
        (site / "sitecustomize.py").write_text(EDITABLE_FINDER.format(sandbox.folder / source))
    path = sandbox.folder / source if decoy == "path" else site
    assert verdicts(compare(sandbox, "main", expect=1, env={"PYTHONPATH": str(path)})) == {
        "work": "regressed"
    }


def test_both_sides_run_the_working_trees_suite_and_its_helpers(repository):
    body = """
    import lib, helper
    from benchmarks import helper as again
    @benchmark
    def work(): return lambda: [lib.work() for _ in range(helper.N * again.N)]
    """
    repository.suite("benchmarks/s.py", body)
    repository.write("benchmarks/helper.py", "N = 1")
    repository.commit()
    repository.write("benchmarks/helper.py", "N = 3")
    report = compare(repository, "main", suite="s.py", cwd=repository.folder / "benchmarks")
    assert verdicts(report) == {"work": "unchanged"}
    assert not list(repository.folder.rglob("__pycache__"))


def test_a_suite_that_imports_nothing_of_the_repository_is_pointed_out(repository):
    repository.suite("alone.py", "@benchmark\ndef work(): return int")
    (row,) = compare(repository, "main", "--strict", suite="alone.py", expect=4)["rows"]
    assert "imported nothing" in row["message"]


def test_an_installed_copy_that_hides_an_unusual_layout_is_pointed_out(repository):
    repository.write("python/hidden/__init__.py", "")
    (repository.root / "site/hidden").mkdir(parents=True)
    (repository.root / "site/hidden/__init__.py").touch()
    repository.suite("bench.py", f"import hidden\n{WORK_SUITE}")
    (row,) = compare(repository, "main", env={"PYTHONPATH": str(repository.root / "site")})["rows"]
    assert row["warning"]
    assert 'add "python" to `paths`' in row["message"]


def test_a_suite_inside_a_package_imports_relatively_and_shadows_nothing(sandbox):
    sandbox.write("pkg/__init__.py", "")
    sandbox.write("pkg/statistics.py", LIBRARY.format(2_000))
    body = "from statistics import mean\n" + WORK_SUITE.replace(
        "import", "from . import statistics as"
    )
    sandbox.suite("pkg/speed.py", body)
    sandbox.commit()
    sandbox.write("pkg/statistics.py", LIBRARY.format(10_000))
    assert verdicts(compare(sandbox, suite="pkg/speed.py", expect=1)) == {"work": "regressed"}
    assert sandbox.json("run", "pkg/speed.py")["results"][0]["status"] == "ok"


def test_a_base_that_does_not_build_is_inconclusive_and_says_why(repository):
    repository.write("new", "")
    report = compare(repository, "main", "--build", "cat new", expect=4)
    assert report["summary"] == "the base could run no case"
    assert "--build 'cat new'" in report["rows"][0]["reproduce"]


def test_swapped_revisions_and_a_missing_main_are_refused(repository):
    repository.commit()
    assert "older revision first" in compare(repository, "main", "main~1", expect=2)["error"]
    repository.git("branch", "-m", "master")
    assert "base_branch" in compare(repository, expect=2)["error"]


def test_a_configured_build_runs_once_for_each_commit(sandbox):
    log = sandbox.root / "builds"
    build = f"echo >> {log} && mkdir $SPEEDGATE_TARGET && cp lib.in $SPEEDGATE_TARGET/lib.py"
    sandbox.write(
        "pyproject.toml",
        f"[tool.speedgate]\nbuild = '{build}'\nsuites = ['bench.py']\nthreshold = '50%'",
    )
    sandbox.write("lib.py", "work = int  # What the build installs must hide this.")
    sandbox.write(".gitattributes", "lib.in export-ignore")
    sandbox.suite("bench.py", WORK_SUITE)
    for size in (2_000, 10_000):
        sandbox.write("lib.in", LIBRARY.format(size))
        sandbox.commit()
    for _ in range(2):
        assert sandbox.json("compare", "HEAD~1", "HEAD", expect=1)["outcome"] == "regression"
    assert log.read_text() == "\n\n"

    (sandbox.folder / "lib.in").unlink()
    (row,) = sandbox.json("compare", "HEAD", expect=3)["rows"]
    assert "the build command exited with code 1" in row["message"]


def test_submodules_are_at_each_sides_commit(sandbox):
    sandbox.write("vendor/lib.py", LIBRARY.format(2_000))
    inner = sandbox.folder / "vendor"
    for command in ("init -q", "add -A", "commit -qm fast"):
        sandbox.git(*command.split(), cwd=inner)
    sandbox.write("speedgate.toml", "paths = ['vendor']")
    sandbox.suite("bench.py", WORK_SUITE)
    sandbox.commit()
    sandbox.write("vendor/lib.py", LIBRARY.format(10_000))
    assert verdicts(compare(sandbox, "main", expect=1)) == {"work": "regressed"}


def test_two_interpreters_run_the_same_code_each_with_its_own_libraries(sandbox):
    for name, size in (("old", 2_000), ("new", 10_000)):
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", sandbox.root / name], check=True
        )
        (site,) = (sandbox.root / name).glob("lib/*/site-packages")
        (site / "lib.py").write_text(f"__version__ = '{name}'\n{LIBRARY.format(size)}")
    ours_is_hidden = "import importlib.util\nassert not importlib.util.find_spec('numpy')\n"
    sandbox.suite("bench.py", ours_is_hidden + WORK_SUITE)
    sandbox.commit()
    pythons = ["--base-python", sandbox.root / "old/bin/python", "--python", sandbox.root / "new"]
    report = compare(sandbox, *pythons, expect=1)
    assert "lib old → new" in report["notes"][0]
    assert "--base-python" in report["rows"][0]["reproduce"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["nowhere"], "no commit 'nowhere'"),
        (["--", "--output=x"], "no commit '--output=x'"),
        (["main", "--base-python", "nowhere"], "no such program"),
        (["main", "--threshold", "5"], "such as 5%"),
        (["main", "-k", "zzz"], "no case's id contains"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_cause(repository, arguments, says):
    assert says in repository.cli("compare", "--suite", "bench.py", *arguments, expect=2).stderr


def test_a_shallow_clone_is_told_the_cure_and_the_cure_works(repository):
    repository.git("switch", "-qc", "feature")
    repository.commit()
    clone = repository.root / "clone"
    repository.git("clone", "-q", "--depth", "1", f"file://{repository.folder}", clone)
    repository.git("switch", "-q", "--detach", cwd=clone)
    error = compare(repository, "main", cwd=clone, expect=2)["error"]
    assert "fetch-depth: 0" in error
    subprocess.run(error.split("`")[-2], shell=True, cwd=clone, env=repository.env, check=True)
    assert compare(repository, cwd=clone)["outcome"] == "pass"


def test_a_comparison_uploads_to_a_server_with_its_policy(repository):
    service = repository.serve("--no-worker")
    report = compare(repository, "main", "--server", service.url)
    assert service.http.get(f"/api/v1/runs/{report['run']}/gates").json() == [report]
    assert report["policy"]["threshold"] == 0.5


def test_selftest_counts_false_alarms_and_tells_what_is_detectable(repository):
    repository.suite("other.py", WORK_SUITE)
    suites = ("--suite", "bench.py", "--suite", "other.py")
    test = repository.json("selftest", *suites, "--trials", "1", "--threshold", "50%")
    assert [case["suite"] for case in test["cases"]] == ["bench", "other"]
    assert test["trials"] == 1
    assert test["false_alarms"] == 0
    assert test["at_most"] == pytest.approx(0.95)
    assert test["cases"][0]["detectable"] > 0.5


def test_selftest_reports_a_suite_that_tells_two_equal_trees_apart(repository):
    # A build that is not reproducible: the second one, the base's, comes out faster.
    mark = repository.root / "built"
    build = f"if [ -e {mark} ]; then echo '{LIBRARY.format(200)}' > lib.py; else touch {mark}; fi"
    repository.write("speedgate.toml", f"build = {json.dumps(build)}")
    done = repository.cli("selftest", "--suite", "bench.py", "--trials", "1", expect=1)
    assert "1 false alarm in 1 comparison" in done.stdout
