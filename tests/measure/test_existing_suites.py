"""Suites of pytest, asv and pyperf, measured by real processes at two revisions."""

import sys
import textwrap

import pytest

from speedgate.measure.kinds.discovery import find_suites
from speedgate.model import Refused

PYTEST = {
    "pyproject.toml": """
        [tool.pytest.ini_options]
        addopts = "--benchmark-disable --strict-markers -p xdist -n 2 -m 'not benchmark'"
        required_plugins = ["pytest-benchmark"]
    """,
    "lib/tests/__init__.py": "",
    "lib/tests/words.txt": "a b c",
    "lib/tests/helpers.py": "THREE = 3",
    "lib/tests/conftest.py": """
        import pathlib, pytest
        @pytest.fixture(params=["words.txt"])
        def words(request):
            return pathlib.Path(__file__).with_name(request.param).read_text().split()
        def pytest_benchmark_update_json(config, benchmarks, output_json): pass
    """,
    "lib/tests/test_unloadable.py": "import absent_module\ndef test_it(benchmark): pass",
    "lib/tests/test_speed.py": """
        import os, packaging, pytest, unittest
        import lib
        from .helpers import THREE

        def test_ordinary(): raise SystemExit("only benchmarks are to run")

        @pytest.mark.benchmark(group="calls")
        @pytest.mark.parametrize("size", [3])
        def test_call(benchmark, words, size):
            assert len(words) == size == THREE and benchmark.group == "calls"
            benchmark.extra_info["words"] = len(words)
            print("chatter")
            os.chdir("/")
            assert benchmark(lib.work) == 1

        def test_wrong_at_head(benchmark): assert benchmark(lib.answer) == 42

        def test_own_packaging(benchmark): benchmark(lambda: packaging.SIDE)

        def test_pedantic(benchmark):
            assert benchmark.pedantic(list.pop, setup=lambda: (([7],), {}), rounds=5) == 7

        @pytest.mark.benchmark
        def test_marked(words): assert words.pop() == "c"

        @pytest.mark.benchmark
        class TestUnit(unittest.TestCase):
            def setUp(self): self.items = [1]
            def test_pop(self): self.items.pop()

        @pytest.mark.skip(reason="not today")
        def test_skipped(benchmark): benchmark(lib.work)
    """,
}

ASV = {
    "asv.conf.json": '{\n  // "benchmark_dir": "benchmarks",\n  "benchmark_dir": "timing",\n}',
    "timing/__init__.py": "",
    "timing/deep/__init__.py": "",
    "timing/deep/cases.py": """
        import lib

        class Sizes:
            params, param_names = ([1, 2], ["a"]), ["size", "letter"]
            def setup(self, size, letter):
                if size == 2: raise NotImplementedError
            def time_work(self, size, letter): lib.work()

        class Consumed:
            number = 1
            def setup(self): self.items = [1]
            def teardown(self): del self.items
            def time_pop(self): self.items.pop()

        class UsedUp:
            def setup(self): self.items = [1]
            def time_pop(self): self.items.pop()

        class Cached:
            def setup_cache(self):
                with open("made.txt", "x") as file: file.write("2")
                return 40
            def track_sum(self, cached): return cached + int(open("made.txt").read())
            track_sum.unit = "widgets"

        Alias = Cached

        def track_answer(): return lib.answer()
        def mem_list(): return [bytes(1 << 20)]
        def peakmem_block(): b"x" * (64 << 20)
        def timeraw_import(): return "import lib; assert lib.answer() in (42, 84)"
    """,
}

PYPERF = """
    import pyperf
    from lib import work

    def own_clock(loops): return sum(0.25 for _ in range(loops))
    async def waiting(): work()

    if __name__ == "__main__":
        runner = pyperf.Runner()
        runner.metadata["description"] = "all four"
        runner.bench_func("func", work)
        runner.bench_time_func("clock", own_clock, inner_loops=2)
        runner.bench_async_func("async", waiting)
        runner.timeit("statement", "items.copy()", setup="items = [1, 2]")
"""


def write_all(sandbox, files):
    for name, text in files.items():
        sandbox.write(name, text)


@pytest.fixture(scope="module")
def project(shared_sandbox):
    """At head, `work` takes 30 times as long and `answer` is doubled. The base has no suite."""
    for side, loops, answer in (("base", 300, 42), ("head", 9000, 84)):
        library = f"def work(): return sum(range({loops})) and 1\ndef answer(): return {answer}"
        files = {"lib/__init__.py": library, "packaging/__init__.py": f"SIDE = {side!r}"}
        write_all(shared_sandbox, files | {"packaging/version.py": "Version = str"})
        if side == "head":
            write_all(shared_sandbox, PYTEST | ASV | {"scripts/speed.py": PYPERF})
        shared_sandbox.commit(side)
    # Our own environment's plugins would take most of the time.
    shared_sandbox.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return shared_sandbox


def compared(project, suite, *more, expect):
    """The rows of the report and the results of the run, by label."""
    options = ("--suite", suite, "--threshold", "300%", "--budget", "0", *more)
    project.git("clean", "-fdxq")
    report = project.json("compare", "HEAD~1", *options, expect=expect)
    results = project.json("show", report["run"], "--samples", expect=None)["results"]
    assert project.git("status", "--porcelain", "--ignored") == ""
    return (
        {each["name"]: each for each in listed if each["metric"] == "time"}
        for listed in (report["rows"], results)
    )


def test_a_pytest_suite_inside_the_package_is_compared_with_its_own_fixtures_and_asserts(project):
    rows, results = compared(project, "lib/tests", expect=3)
    assert {name: each["status"] for name, each in results.items()} == {
        "test_call": "ok",
        "test_wrong_at_head": "incorrect",
        "test_own_packaging": "ok",
        "test_pedantic": "ok",
        "test_marked": "ok",
        "TestUnit::test_pop": "ok",
        "test_skipped": "skipped",
        "(import)": "failed",
    }
    call = results["test_call"]
    assert (call["suite"], call["params"]) == (
        "lib/tests/test_speed.py",
        {"size": 3, "words": "words.txt"},
    )
    assert call["counters"] == {"words": 3}
    assert rows["test_call"]["verdict"] == "regressed"
    assert results["test_wrong_at_head"]["value"] is None
    assert "assert 84 == 42" in results["test_wrong_at_head"]["message"]
    assert "not today" in results["test_skipped"]["message"]
    assert "absent_module" in results["(import)"]["message"]
    # pytest imports `packaging` too, and each side must still get its own.
    assert results["test_own_packaging"]["base"]["output_differs"]


def test_a_pytest_suite_without_settings_has_the_same_names_in_a_built_tree(sandbox):
    sandbox.write("tests/test_it.py", "def test_it(benchmark): benchmark(int)")
    sandbox.commit()
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    (result,) = sandbox.json("run", "tests", "--build", "true", env=quick)["results"]
    assert (result["suite"], result["status"]) == ("tests/test_it.py", "ok")


def test_an_asv_suite_gives_times_sizes_and_tracked_values(project):
    results = project.json("run", "asv.conf.json")["results"]
    found = {
        (each["name"].removeprefix("deep.cases."), *sorted(each["params"].items())): each
        for each in results
    }
    sized = "Sizes.time_work"
    assert found.pop((sized, ("letter", "a"), ("size", 2)))["status"] == "skipped"
    assert (sized, ("letter", "a"), ("size", 1)) in found
    assert len(found) == 8
    assert {each["status"] for each in found.values()} == {"ok"}
    assert (found["Cached.track_sum",]["value"], found["Cached.track_sum",]["unit"]) == (
        42,
        "widgets",
    )
    assert found["mem_list",]["value"] == pytest.approx(1 << 20, rel=0.01)
    assert 64 << 20 < found["peakmem_block",]["value"] < 128 << 20


def test_a_tracked_value_is_compared_between_revisions(project):
    options = ("--suite", "timing", "-k", "track_answer")
    (row,) = project.json("compare", "HEAD~1", *options, expect=1)["rows"]
    assert (row["name"], row["change"]) == ("deep.cases.track_answer", pytest.approx(1))


def test_a_pyperf_script_is_compared_and_profiled_without_pyperf(project):
    rows, results = compared(project, "scripts", "--profile", "--memory", expect=1)
    assert rows.keys() == {"func", "clock", "async", "statement"}
    assert [rows[name]["verdict"] for name in ("func", "async")] == ["regressed"] * 2
    assert results["clock"]["value"] == 0.125
    assert "lib.work" in str(results["func"]["profiles"])


def test_an_interpreter_without_pytest_is_named_with_the_cure(project, tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"')
    bare.chmod(0o755)
    (result,) = project.json("run", "lib/tests", "--python", bare, expect=3)["results"]
    assert "this suite needs pytest" in result["message"]
    assert "--python" in result["message"]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("from speedgate import benchmark", "own"),
        ("def test_it(benchmark): pass", "pytest"),
        ("import pytest\npytestmark = pytest.mark.benchmark", "pytest"),
        ("def time_it(): pass\ndef test_it(benchmark): pass", "pytest"),
        ("params = [1]\ndef time_it(benchmark): pass", "asv"),
        ("class Suite:\n    def time_it(self): pass", "asv"),
        ("from pyperf import Runner\nRunner().timeit('pass')", "pyperf"),
    ],
)
def test_the_kind_is_told_from_the_content_of_a_file_or_a_folder(tmp_path, text, kind):
    (tmp_path / "any.py").write_text(textwrap.dedent(text))
    (tmp_path / "helper.py").write_text("def time_call(function): pass")
    for path in (tmp_path, tmp_path / "any.py"):
        assert [suite.kind for suite in find_suites([str(path)])] == [kind]


def test_an_asv_file_inside_a_package_does_not_make_the_package_part_of_the_suite(tmp_path):
    (package := tmp_path / "lib").mkdir()
    (package / "__init__.py").touch()
    (package / "bench_core.py").write_text("def time_it(): pass")
    (suite,) = find_suites([str(package / "bench_core.py")])
    assert suite.shared(tmp_path) == [package / "bench_core.py"]


def test_a_folder_without_a_suite_is_refused_with_the_cure(tmp_path):
    (tmp_path / "helper.py").write_text("def assist(): pass")
    with pytest.raises(Refused, match=r"holds no suite of .* use --command"):
        find_suites([str(tmp_path)])
