"""Find the suites in files and folders, and tell their kinds, without importing them."""

import ast
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from speedgate._text import decode
from speedgate.child.naming import ASV_BENCHMARK
from speedgate.measure.kinds.spec import BUILTIN_FOLDER, SUITE_FOLDERS, Kind, SuiteSpec
from speedgate.measure.revisions import git
from speedgate.model import BUILTIN_NAMES, Refused, unknown
from speedgate.model.runs import NO_BUILTIN_SUITES

ASV_CONFIGS = ("asv.conf.json", "asv.conf.jsonc")
# The file has comments, so it is not JSON.
BENCHMARK_DIR = re.compile(r'^(?:(?!//).)*?"benchmark_dir"\s*:\s*"([^"]*)"', re.M)
ASV_TRACES = re.compile(rb"^class \w+\(|\b(timeraw|time|mem|peakmem|track)_", re.M)
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
FIXTURES = {"benchmark", "codspeed_benchmark"}


def builtin_suites() -> list[SuiteSpec]:
    """All of them, or none if only the service is installed."""
    if find_spec("speedgate_kernels") is None:
        return []
    return [SuiteSpec(n, Kind.OWN, BUILTIN_FOLDER / f"{n}.py", n) for n in BUILTIN_NAMES]


def find_suites(names: Sequence[str], root: Path | None = None) -> list[SuiteSpec]:
    """Resolve the names of built-in suites, and the paths of files and folders.

    `root` is the repository that the paths lie in, if git cannot tell.
    """
    return distinct(suite for name in names for suite in _find(name, root))


def distinct(suites: Iterable[SuiteSpec]) -> list[SuiteSpec]:
    """Drop repeats. Different suites of one name are refused if their results would share it."""
    found: dict[str, SuiteSpec] = {}
    for suite in suites:
        other = found.get(suite.name)
        if other and (other.kind, other.path, other.files) == (suite.kind, suite.path, suite.files):
            continue
        if other and suite.kind in (Kind.PYTEST, Kind.ASV, Kind.PYPERF):
            suite = replace(suite, name=f"{suite.argument} ({suite.kind})")
        elif other:
            raise Refused(
                f"{other.path} and {suite.path} would both be the suite {suite.name}: rename one"
            )
        found[suite.name] = suite
    return list(found.values())


def _find(name: str, root: Path | None) -> list[SuiteSpec]:
    if name in BUILTIN_NAMES:
        if not (installed := builtin_suites()):
            raise Refused(NO_BUILTIN_SUITES)
        return [suite for suite in installed if suite.name == name]
    given = Path(name).expanduser()
    path = given.resolve()
    if not path.exists():
        if given.suffix or len(given.parts) > 1:
            raise Refused(f"there is no file or folder {name}")
        raise Refused(f"{unknown('suite', name, BUILTIN_NAMES)} For your own, give its path.")
    root = root or git.top(path if path.is_dir() else path.parent)
    if path.name in ASV_CONFIGS:
        path = _benchmark_dir(path)
    if path.is_dir():
        suites = _in_folder(path)
    else:
        kind = kind_of(path) or (Kind.PYTEST if TEST_FILE.fullmatch(path.name) else Kind.OWN)
        suites = [_suite(kind, path, [path])]
    if not suites:
        raise Refused(
            f"{name} holds no suite of speedgate, pytest-benchmark, CodSpeed, asv or pyperf. To "
            "time a program, use --command. To read the figures that one prints, use --harness"
        )
    inside = root is not None and path.is_relative_to(root)
    return [replace(s, argument=os.path.relpath(s.argument, root)) if inside else s for s in suites]


def _in_folder(folder: Path) -> list[SuiteSpec]:
    by_kind: dict[Kind | None, list[Path]] = defaultdict(list)
    for file in _python_files(folder):
        by_kind[kind_of(file)].append(file)
    others = by_kind.pop(None, [])
    # A module may only inherit or generate its benchmarks, or get the fixture from a conftest.py.
    if Kind.ASV in by_kind:
        by_kind[Kind.ASV] += [each for each in others if _may_hold_asv(each)]
    if any(each.name == "conftest.py" and b"benchmark" in each.read_bytes() for each in others):
        by_kind[Kind.PYTEST] += [each for each in others if TEST_FILE.fullmatch(each.name)]
    suites = []
    for kind, files in by_kind.items():
        assert kind is not None
        if kind in (Kind.OWN, Kind.PYPERF):
            suites += [_suite(kind, file, [file]) for file in files]
        elif files:
            suites.append(_suite(kind, folder, sorted(files)))
    return suites


def _suite(kind: Kind, named: Path, files: list[Path]) -> SuiteSpec:
    if kind in (Kind.OWN, Kind.PYPERF):
        return SuiteSpec(named.stem, kind, named, str(named))
    configured = _configured_root(files[0]) if kind is Kind.ASV else None
    path = configured or (_usual_root(named, files[0]) if kind is Kind.ASV else named)
    return SuiteSpec(named.stem, kind, path, str(named), tuple(files), configured is not None)


def _python_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or Path(parent, name, "pyvenv.cfg").exists())
        )
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(".py"))


def _parse(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, RecursionError):  # It may be for a newer Python than ours.
        return None
    except OSError as error:
        raise Refused(f"cannot read {file}: {error.strerror}") from None


def kind_of(file: Path) -> Kind | None:
    """The kind of suite that a Python file holds, if any."""
    tree = _parse(file)
    if tree is None:  # Its own tool will report the error.
        return Kind.PYTEST if TEST_FILE.fullmatch(file.name) else None
    words = Counter(word for node in ast.walk(tree) for word in _words(node))
    if words["import speedgate"]:
        return Kind.OWN
    if words["import pyperf"] and words["Runner"]:
        return Kind.PYPERF
    classes = (each.body for each in tree.body if isinstance(each, ast.ClassDef))
    methods = [each for body in classes for each in body if isinstance(each, ast.FunctionDef)]
    # A function such as `time_call(function)` is a helper, unless asv would pass it something.
    functions = [
        each
        for each in tree.body
        if isinstance(each, ast.FunctionDef) and (words["asv arguments"] or not each.args.args)
    ]
    timed = any(ASV_BENCHMARK.match(each.name) for each in (*methods, *functions))
    if timed and not (words["import pytest"] or (words["fixture"] and words["test"])):
        return Kind.ASV
    return Kind.PYTEST if words["fixture"] and file.name != "conftest.py" else None


def _words(node: ast.AST) -> Iterator[str]:
    """What a piece of code gives away about the kind of its file."""
    match node:
        case ast.Import(names=names):
            yield from (f"import {each.name}" for each in names)
        case ast.ImportFrom(module=module):
            yield f"import {module}"
        case ast.Name(id="Runner") | ast.Attribute(attr="Runner"):
            yield "Runner"
        case ast.Name(id="params" | "parameterize") | ast.Attribute(attr="params"):
            yield "asv arguments"
        case ast.FunctionDef(name="setup_cache"):
            yield "asv arguments"
        case ast.Attribute(attr=name, value=ast.Attribute(attr="mark") | ast.Name(id="mark")):
            if name in FIXTURES:
                yield "fixture"
        case ast.FunctionDef(name=name, args=args) | ast.AsyncFunctionDef(name=name, args=args):
            if any(each.arg in FIXTURES for each in (*args.args, *args.kwonlyargs)):
                yield "fixture"
            if name.startswith("test"):
                yield "test"


def _may_hold_asv(file: Path) -> bool:
    return ASV_TRACES.search(file.read_bytes()) is not None


def _benchmark_dir(config: Path) -> Path:
    named = BENCHMARK_DIR.search(decode(config.read_bytes()))
    folder = (config.parent / (named[1] if named else "benchmarks")).resolve()
    if not folder.is_dir():
        raise Refused(f"{config} puts the benchmarks in {folder}, which is not a folder")
    return folder


def _configured_root(file: Path) -> Path | None:
    """The folder that asv's names begin at: `version.TimeSuite.time_hash` is in version.py."""
    for folder in file.parents:
        for config in filter(Path.is_file, (folder / name for name in ASV_CONFIGS)):
            if (root := _benchmark_dir(config)) in file.parents:
                return root
    return None


def _usual_root(named: Path, file: Path) -> Path:
    """The same without an asv.conf.json."""
    usual = (each for each in file.parents if each.name.lower() in SUITE_FOLDERS)
    nearest = named if named.is_dir() else named.parent
    return next(usual, nearest) if (nearest / "__init__.py").exists() else nearest
