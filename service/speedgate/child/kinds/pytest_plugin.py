"""The pytest plugin that takes the place of pytest-benchmark and pytest-codspeed."""

from __future__ import annotations

import hashlib
import inspect
import os
import re
import sys
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite

from speedgate._benchmark import Skip
from speedgate.child import clock
from speedgate.child.cases import LoadedCase, Measure, Serve, SuiteRequest
from speedgate.child.checking import OutputMismatch
from speedgate.child.errors import describe_error
from speedgate.child.kinds.pytest_fixture import BenchmarkFixture
from speedgate.child.loading import digest, shown
from speedgate.child.naming import pytest_params
from speedgate.child.plain import self_timed
from speedgate.child.revision import RevisionFinder, installed_finder

NAMES = ("benchmark", "codspeed_benchmark")
"""Of the fixtures, and of the markers."""
# The replaced plugins' options, which a project's `addopts` and conftest.py may use.
FLAGS = "disable enable only skip disable-gc verbose quiet autosave save-data"
VALUED = (
    "min-time max-time min-rounds timer calibration-precision warmup warmup-iterations save json "
    "compare compare-fail cprofile cprofile-loops cprofile-top cprofile-dump time-unit storage "
    "netrc sort group-by columns name histogram precision confidence"
)
CODSPEED = "mode warmup-time max-time max-rounds"
# Other plugins' options that would distort a timing, or run the tests elsewhere.
NEUTRAL = {"no_cov": True, "numprocesses": 0, "dist": "no", "timeout": 0, "reruns": 0}


class Plugin:
    def __init__(self, suite: SuiteRequest, serve: Serve) -> None:
        self._suite, self._serve = suite, serve
        self._errors: dict[str, str] = {}
        self._fixture: BenchmarkFixture | None = None
        self._endings: list[tuple[Any, Any]] = []
        self.failure: Exception | None = None
        """Why there was nothing to serve."""

    def pytest_addoption(self, parser: Any) -> None:
        group = parser.getgroup("speedgate")
        for flag in ("--codspeed", *(f"--benchmark-{name}" for name in FLAGS.split())):
            group.addoption(flag, action="store_true")
        for prefix, names in (("benchmark", VALUED), ("codspeed", CODSPEED)):
            for name in names.split():
                group.addoption(f"--{prefix}-{name}", nargs="?")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        vars(early_config.known_args_namespace).update(NEUTRAL)
        if finder := installed_finder():
            os.chdir(finder.tree)
            finder.come_first()  # pytest has put its own finder before it.
            _cache_outside_checkouts(finder)
            finder.import_enclosing_packages()  # Or pytest may load the checkout's by its path.
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        vars(config.option).update(NEUTRAL, benchmark_disable=False, benchmark_skip=False)
        # Settings often keep benchmarks out of ordinary test runs, with -m "not benchmark".
        chosen = config.option.markexpr
        config.option.markexpr = re.sub(r"not\s+(\w*bench\w*)", r"(\1 or not \1)", chosen)
        yield

    def pytest_configure(self, config: Any) -> None:
        for name in NAMES:
            config.addinivalue_line("markers", f"{name}: measured by speedgate")

    def pytest_plugin_registered(self, plugin: Any, manager: Any) -> None:
        """A conftest.py may implement the hooks of the plugins that we replace."""
        for caller in manager.get_hookcallers(plugin) or ():
            for implementation in caller.get_hookimpls():
                implementation.optionalhook |= caller.name.startswith("pytest_benchmark_")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            self._errors[str(node.path)] = describe_error(error.__cause__ or error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        sys.stderr = sys.__stderr__  # It was redirected to catch pytest's own complaints.
        items = [each for each in session.items if _uses_fixture(each) or _is_marked(each)]
        declared = list(map(self._case, items))
        cases = list(filter(self._is_wanted, declared))
        try:
            if declared and not cases:
                raise LookupError(
                    "no test has the values that --set or --threads asks for: they can only choose "
                    f"among pytest's parameters, such as those of {declared[0].case_id}"
                )
            if not (cases or self._errors):
                raise LookupError(
                    "pytest collected no test with the `benchmark` fixture or marker: check that "
                    "the project's settings do not deselect or skip them"
                )
            self._serve(cases, self._errors)
        except Exception as error:
            self.failure = error
        return True

    @pytest.fixture
    def benchmark(self) -> BenchmarkFixture | None:
        return self._fixture

    @pytest.fixture
    def codspeed_benchmark(self) -> BenchmarkFixture | None:
        return self._fixture

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> bool | None:
        if _uses_fixture(pyfuncitem) or inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        assert self._fixture is not None
        arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
        call = partial(pyfuncitem.obj, **arguments)
        # A test may change its fixtures, so one that has any gets new ones for each call.
        if _has_own_fixtures(pyfuncitem):
            self._fixture.pedantic(call)
        else:
            self._fixture(call)
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        start = clock.now()
        yield
        cost, fixture = clock.now() - start, self._fixture
        if fixture and fixture.stats is None and not _uses_fixture(item):
            fixture.took(cost)  # Another plugin ran it, as with async and unittest tests.

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        outcome = yield
        self._endings.append((outcome.get_result(), call.excinfo))

    def _case(self, item: Any) -> LoadedCase:
        test, _, label = item.nodeid.partition("[")
        module, _, name = test.partition("::")
        given = item.callspec.params if hasattr(item, "callspec") else {}
        params = pytest_params(given, label[:-1])
        params = {key: shown(value) for key, value in params.items()}
        source = digest(getattr(item, "function", None))
        run = partial(self._run, item)
        return LoadedCase(module or item.path.name, name, params, source, run, str(item.path))

    def _is_wanted(self, case: LoadedCase) -> bool:
        """pytest has fixed the parameters, so --set can only choose among them."""
        chosen = self._suite.overrides
        return all(str(value) in chosen[k] for k, value in case.params.items() if k in chosen)

    def _run(self, item: Any, serve: Measure) -> None:
        def measure(trial: Any) -> None:
            trial.asserts = _asserts(getattr(item, "function", None))
            serve(trial)

        fixture = self._run_test(item, measure)
        if fixture.stats is None:
            raise Skip("the test ended without timing anything")
        if fixture.single_call is not None:
            # With the test's parent as the next item, pytest keeps the fixtures of wider scopes.
            trial = self_timed(lambda: self._run_test(item, measure, item.parent).single_call or 0)
            trial.outputs, trial.counters = [None], fixture.counters
            try:
                measure(trial)
            finally:
                item.session._setupstate.teardown_exact(None)

    def _run_test(self, item: Any, measure: Measure, following: Any = None) -> BenchmarkFixture:
        """Run a test with its set-up and tear-down, and raise whatever stopped it."""
        self._fixture, self._endings = BenchmarkFixture(item, measure), []
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        for report, raised in self._endings:
            if report.skipped:
                raise Skip(getattr(report, "wasxfail", None) or str(raised.value))
            if report.failed:
                error = raised.value if raised else AssertionError(str(report.longrepr))
                checked = isinstance(error, (AssertionError, pytest.fail.Exception))
                if checked and report.when == "call":
                    raise OutputMismatch(f"the test failed: {describe_error(error)}")
                raise error
        return self._fixture


def _asserts(test: Any) -> bool:
    """Whether the test has an `assert`, or calls something like `assert_allclose`."""
    try:
        return bool(re.search(r"^[^#\n]*\b(assert|raises\()", inspect.getsource(test), re.M))
    except (OSError, TypeError):
        return False


def _uses_fixture(item: Any) -> bool:
    return any(name in getattr(item, "fixturenames", ()) for name in NAMES)


def _has_own_fixtures(item: Any) -> bool:
    """Whether any fixture is made for this test alone. To pytest, a parameter is a fixture too."""
    fixtures = (each[-1] for each in item._fixtureinfo.name2fixturedefs.values())
    return any(
        each.scope == "function" and each.func.__name__ != "get_direct_param_fixture_func"
        for each in fixtures
    )


def _is_marked(item: Any) -> bool:
    return any(map(item.get_closest_marker, NAMES))


def _cache_outside_checkouts(finder: RevisionFinder) -> None:
    """pytest would write the bytecode of the tests into the user's checkout."""
    usual = rewrite.get_cache_dir

    def folder_for(file_path: Path) -> Path:
        if not finder.is_in_checkout(file_path):
            return usual(file_path)
        name = hashlib.sha256(bytes(file_path.parent)).hexdigest()[:16]
        return finder.tree / "__pycache__" / name

    rewrite.get_cache_dir = folder_for
