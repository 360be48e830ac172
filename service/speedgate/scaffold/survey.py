"""Find out what a repository holds, without running any of its code."""

import contextlib
import re
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from speedgate._text import decode
from speedgate.gate.config import ConfigDocument, HarnessDocument
from speedgate.measure.kinds.discovery import ASV_CONFIGS, TEST_FILE, find_suites, kind_of
from speedgate.measure.kinds.spec import SUITE_FOLDERS, Kind, SuiteSpec
from speedgate.measure.revisions import git
from speedgate.measure.revisions.trees import DEFAULT_PATHS
from speedgate.model import DEFAULT_BRANCH, Refused

LOOSE_SUITE = re.compile(rb"@(speedgate\.)?benchmark\b|\bRunner\(")
"""The sign of our own suite, or of a pyperf script, outside a benchmark folder."""
IMPORT = re.compile(rb"^\s*(?:from|import)\s+(\w+)", re.M)
MAKES_MODULES = re.compile(
    r"maturin|mesonpy|scikit.build|setuptools.rust|ext.modules|cythonize|version.file|write_to"
)
"""Signs that a build compiles an extension, or writes a version module that git ignores."""
BUILD = '"$PYTHON" -m pip install --no-deps --target "$SPEEDGATE_TARGET" .'
TEST_NEEDS = ("benchmark", "benchmarks", "bench", "test", "tests", "testing")
"""The usual names of an extra or a dependency group for running the suites."""
DEVELOPMENT_NEEDS = ("dev",)
"""Where a project that has none of those keeps its test tools, among others."""
HARNESSES = {
    "go": ("go.mod", r"_test\.go$", b"\nfunc Benchmark", "go test -run NONE -bench . ./..."),
    "cargo": ("Cargo.toml", r"(^|/)benches/.*\.rs$", b"criterion", "cargo bench"),
}
"""The project's file, the pattern of its benchmarks' paths, a sign in them, and the command."""


@dataclass(frozen=True, kw_only=True)
class Survey:
    base_branch: str
    base_is_configured: bool = False
    """The configuration names the base branch, which then may not be CI's default branch."""
    suites: Sequence[str] = ()
    harnesses: Sequence[HarnessDocument] = ()
    paths: Sequence[str] = ()
    """The import roots, if they are not the usual ones."""
    build: str | None = None
    install: Sequence[str] = ()
    """The arguments with which pip installs the project and what its suites need."""
    python_minor: int = sys.version_info.minor

    @property
    def python(self) -> str:
        return f"3.{self.python_minor}"


def survey(top: Path, configured: ConfigDocument) -> Survey:
    """What is `configured` already takes the place of what would be found."""
    vendored = git.ask(top, "submodule", "--quiet", "foreach", "pwd") or ""
    listed = git.working_files(top, *map(Path, vendored.splitlines()))
    files = [each.relative_to(top) for each in listed if each.is_file()]
    if configured.suites or configured.harnesses or configured.commands:
        suites, harnesses = list(configured.suites), list(configured.harnesses)
    else:
        suites, harnesses = _suites(top, files), _harnesses(top, files)
    found = _resolved(top, suites)
    modules = [file for suite in found for file in suite.files or [suite.path]]
    recipes = "".join(_text(top / name) for name in ("pyproject.toml", "setup.py"))
    project = _pyproject(top)
    install = _install(project, files) + ["pytest"] * any(s.kind is Kind.PYTEST for s in found)
    base_is_configured = "base_branch" in configured.model_fields_set
    return Survey(
        base_branch=configured.base_branch if base_is_configured else default_branch(top),
        base_is_configured=base_is_configured,
        suites=suites,
        harnesses=harnesses,
        paths=_import_roots(files, modules),
        build=BUILD if suites and MAKES_MODULES.search(recipes) else None,
        install=install,
        python_minor=_python_minor(top, project),
    )


def default_branch(top: Path) -> str:
    """The remote's, or else one of the usual names, or else the branch that is checked out."""
    remote = git.ask(top, "symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD")
    if remote:
        return remote.removeprefix("origin/")
    for name in (DEFAULT_BRANCH, "master", "trunk", "develop"):
        if any(git.commit_of(top, f"refs/{each}/{name}") for each in ("heads", "remotes/origin")):
            return name
    return git.ask(top, "symbolic-ref", "-q", "--short", "HEAD") or DEFAULT_BRANCH


def _resolved(top: Path, names: Sequence[str]) -> list[SuiteSpec]:
    """A configured suite may be built in, or not written yet: that one needs nothing installed."""
    found = []
    for name in names:
        with contextlib.suppress(Refused):
            found += find_suites([str(top / name)], top)
    return found


def _suites(top: Path, files: Sequence[Path]) -> list[str]:
    """Each asv.conf.json, each benchmark folder with a suite in it, and the suites outside them."""
    configs = [each for each in files if each.name in ASV_CONFIGS]
    covered = {
        file for suite in find_suites([str(top / each) for each in configs]) for file in suite.files
    }
    found = set(configs)
    for file in files:
        hidden = any(part.startswith(".") for part in file.parts)
        if file.suffix != ".py" or hidden or top / file in covered:
            continue
        folders = [each for each in file.parents if each.name.lower() in SUITE_FOLDERS]
        if folders:
            if folders[-1] not in found and kind_of(top / file):
                found.add(folders[-1])
        elif _is_loose_suite(top / file):
            found.add(file)
    return sorted(each.as_posix() for each in found)


def _is_loose_suite(file: Path) -> bool:
    """Stricter than `kind_of`: any code may have a method `time_zone`."""
    text = file.read_bytes()
    if TEST_FILE.fullmatch(file.name):
        return b"benchmark" in text and kind_of(file) is Kind.PYTEST
    return bool(LOOSE_SUITE.search(text)) and kind_of(file) in (Kind.OWN, Kind.PYPERF)


def _harnesses(top: Path, files: Sequence[Path]) -> list[HarnessDocument]:
    return [
        HarnessDocument(name=name, run=command)
        for name, (project, pattern, sign, command) in HARNESSES.items()
        if Path(project) in files
        if any(re.search(pattern, f.as_posix()) and sign in (top / f).read_bytes() for f in files)
    ]


def _import_roots(files: Sequence[Path], modules: Sequence[Path]) -> list[str]:
    """The folders that hold the packages which the suites import, if some are unusual."""
    imported = {name.decode() for each in modules for name in IMPORT.findall(each.read_bytes())}
    packages = {each.parent for each in files if each.name == "__init__.py"}
    roots: dict[str, PurePath] = {}
    for package in sorted(packages, key=lambda each: (len(each.parts), each)):
        if package.name in imported and package.parent not in packages:
            roots.setdefault(package.name, package.parent)
    unusual = sorted({each.as_posix() for each in roots.values()} - set(DEFAULT_PATHS))
    return [*unusual, *DEFAULT_PATHS] if unusual else []


def _pyproject(top: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(top / "pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise Refused(f"{top / 'pyproject.toml'}: {error}") from None


def _python_minor(top: Path, document: dict[str, Any]) -> int:
    """That of .python-version, or else the nearest to our own that requires-python allows."""
    if pinned := re.search(r"^[^#\n]*?(?<![\d.])3\.(\d+)", _text(top / ".python-version"), re.M):
        return int(pinned[1])
    minor = sys.version_info.minor
    required = str(document.get("project", {}).get("requires-python", ""))
    for sign, number, patch in re.findall(r"([<>=~!]=?)\s*3\.(\d+)(\.\d+)?", required):
        if sign in (">", ">=", "~=", "=="):
            minor = max(minor, int(number))
        if sign in ("<=", "==") or (sign == "~=" and patch):
            minor = min(minor, int(number))
        elif sign == "<":
            minor = min(minor, int(number) - (patch in ("", ".0")))
    return minor


def _install(document: dict[str, Any], files: Sequence[Path]) -> list[str]:
    extras = document.get("project", {}).get("optional-dependencies", {})
    groups = document.get("dependency-groups", {})
    lists = {each.stem.removeprefix("requirements-") for each in files if _is_requirements(each)}
    needs = DEVELOPMENT_NEEDS if {*extras, *groups, *lists}.isdisjoint(TEST_NEEDS) else TEST_NEEDS
    words = []
    if {"project", "build-system"} & document.keys() or Path("setup.py") in files:
        wanted = ",".join(name for name in needs if name in extras)
        words += ["-e", f".[{wanted}]" if wanted else "."]
    for name in needs:
        words += ["--group", name] * (name in groups)
    for name in ("requirements.txt", *(f"requirements-{each}.txt" for each in needs)):
        words += ["-r", name] * (Path(name) in files)
    return words


def _is_requirements(file: Path) -> bool:
    return bool(re.fullmatch(r"requirements-\w+\.txt", file.as_posix()))


def _text(path: Path) -> str:
    return decode(path.read_bytes()) if path.is_file() else ""
