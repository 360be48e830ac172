"""Find suites without importing them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speedgate.model import BUILTIN_NAMES, Refused, unknown

BUILTIN_FOLDER = Path(__file__).parents[2] / "suites"
SUITE_FOLDERS = ("bench", "benches", "benchmark", "benchmarks", "perf")
"""In a folder of such a name, the modules beside a suite are its helpers, not code under test."""


@dataclass(frozen=True)
class SuiteFile:
    """A suite on this machine."""

    path: Path
    """Absolute."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def builtin(self) -> bool:
        return self.path.parent == BUILTIN_FOLDER

    @property
    def target(self) -> str:
        """What a measuring process is to import."""
        return f"speedgate.suites.{self.name}" if self.builtin else str(self.path)

    @property
    def roots(self) -> list[Path]:
        """The folders that make its neighbours importable."""
        folder = self.path.parent
        root = next(each for each in self.path.parents if not (each / "__init__.py").exists())
        # A package's own folder stays off the path, where its modules could shadow Python's.
        return [root, folder] if folder.name.lower() in SUITE_FOLDERS else [root]

    @property
    def description(self) -> str:
        """The first line of its docstring."""
        try:
            docstring = ast.get_docstring(ast.parse(self.path.read_bytes()))
        except (OSError, SyntaxError, ValueError):
            return ""
        return (docstring or "").partition("\n")[0]


def builtin_suites() -> list[SuiteFile]:
    return [SuiteFile(BUILTIN_FOLDER / f"{name}.py") for name in BUILTIN_NAMES]


def find_suites(names: Sequence[str]) -> list[SuiteFile]:
    """Resolve the names of built-in suites and the paths of files."""
    found: dict[str, SuiteFile] = {}
    for suite in map(_find, names):
        if (other := found.setdefault(suite.name, suite)) != suite:
            raise Refused(
                f"{other.path} and {suite.path} would both be the suite {suite.name}: rename one"
            )
    return list(found.values())


def _find(name: str) -> SuiteFile:
    if name in BUILTIN_NAMES:
        return SuiteFile(BUILTIN_FOLDER / f"{name}.py")
    path = Path(name).expanduser()
    if path.is_dir():
        raise Refused(f"{name} is a folder: name the suite files in it, as in {path / '*.py'}")
    if path.is_file():
        return SuiteFile(path.resolve())
    if path.suffix or len(path.parts) > 1:
        raise Refused(f"there is no file {name}")
    raise Refused(f"{unknown('suite', name, BUILTIN_NAMES)} For your own, give its FILE.py.")
