"""Make every import of the code under test come from one revision's tree."""

from __future__ import annotations

import importlib.util
import itertools
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any


class RevisionFinder:
    """An import finder that comes first, since an editable install has a finder of its own.

    `others` are the folders that hold other revisions, such as the user's checkout. `shared` are
    the suite's own files and folders inside them, which both sides import from there.
    """

    def __init__(self, tree: str, others: Sequence[str], shared: Sequence[str]) -> None:
        self.tree = Path(tree)
        self._others = [Path(each) for each in others]
        self._shared = [Path(each) for each in shared]
        self._shared_modules = {name: each for each in self._shared for name in _names_of(each)}
        self._found: set[str] = set()
        self.installed: list[str] = []
        """The packages that came from outside the revision."""

    @property
    def used(self) -> bool:
        """Whether any module was loaded from the revision; the suite itself is only looked up."""
        return any(
            self._owns(getattr(sys.modules.get(name), "__file__", None)) for name in self._found
        )

    def install(self) -> None:
        twins = [self._twin(Path(entry).resolve()) for entry in sys.path]
        sys.path[:] = [str(twin or entry) for twin, entry in zip(twins, sys.path)]
        self.come_first()
        write = SourceFileLoader.set_data

        def write_outside_checkouts(loader: Any, path: str, data: Any, **options: Any) -> None:
            if not self.is_in_checkout(Path(path)):
                write(loader, path, data, **options)

        # However a module gets loaded, it must leave no __pycache__ in the user's checkout.
        SourceFileLoader.set_data = write_outside_checkouts  # type: ignore[method-assign,assignment]

    def come_first(self) -> None:
        sys.meta_path[:] = [self, *(each for each in sys.meta_path if each is not self)]

    def import_enclosing_packages(self) -> None:
        """Import the revision's own version of each package that a part of the suite lies in."""
        for name in self._shared_modules:
            if package := name.rpartition(".")[0]:
                importlib.import_module(package)

    def checkout_of(self, path: Path) -> Path:
        return next((each for each in self._others if path.is_relative_to(each)), self.tree)

    def is_in_checkout(self, path: Path) -> bool:
        return not self._owns(str(path)) and _within(path.resolve(), self._others)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in ("speedgate", *sys.builtin_module_names):
            return None
        if shared := self._shared_modules.get(name):
            return self._suite_module(name, shared)
        spec = PathFinder.find_spec(name, path)
        in_own_package = bool(path) and all(self._owns(each) for each in path or ())
        if not (in_own_package or (spec and spec.has_location and self._owns(spec.origin))):
            spec = self._redirected(name, self._ask_the_others(name, path, target))
        elif spec is None and not self._is_virtual(name, path, target):
            raise self._absent(name)
        if spec and spec.has_location and self._owns(spec.origin):
            self._found.add(name)
        elif spec and path is None and spec.submodule_search_locations:
            self.installed.append(name)
        return spec

    def _suite_module(self, name: str, shared: Path) -> ModuleSpec | None:
        if shared.is_file():  # pytest's finder may want to rewrite its asserts.
            return self._ask_the_others(name, [str(shared.parent)], None)
        spec = PathFinder.find_spec(name, [str(shared.parent)])
        if spec is not None:
            spec.submodule_search_locations = [str(shared)]
        return self._redirected(name, spec)

    def _ask_the_others(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    return spec
        return None

    def _is_virtual(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> bool:
        """Whether this module of the package exists only in an installed copy's own finder."""
        spec = self._ask_the_others(name, path, target)
        return spec is None or not spec.has_location

    def _redirected(self, name: str, spec: ModuleSpec | None) -> ModuleSpec | None:
        if spec is None or spec.origin is None or not spec.has_location:
            return spec
        origin = Path(spec.origin).resolve()
        twin = self._twin(origin)
        if twin is None:
            return spec
        if "." not in name:  # pytest puts the checkout before the revision's own import paths.
            own = PathFinder.find_spec(name, [each for each in sys.path if self._owns(each)])
            if own and own.has_location:
                return own
        if not twin.is_file():
            raise self._absent(name)
        return importlib.util.spec_from_file_location(name, twin)

    def _twin(self, path: Path) -> Path | None:
        """Our own revision's counterpart of a path in another revision."""
        installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        if installed or _within(path, [self.tree, *self._shared]):
            return None
        for other in self._others:
            # An interpreter kept inside the checkout is not part of any revision.
            inside = [
                each for each in map(Path, (sys.prefix, sys.base_prefix)) if other in each.parents
            ]
            if path.is_relative_to(other) and not _within(path, inside):
                return self.tree / path.relative_to(other)
        return None

    def _owns(self, path: str | None) -> bool:
        return path is not None and Path(path).is_relative_to(self.tree)

    def _absent(self, name: str) -> ModuleNotFoundError:
        message = f"No module named {name!r} in this revision"
        return ModuleNotFoundError(message, name=name)


def installed_finder() -> RevisionFinder | None:
    return next((each for each in sys.meta_path if isinstance(each, RevisionFinder)), None)


def _names_of(shared: Path) -> list[str]:
    """The names under which a part of the suite must be found in the checkout."""
    packages = itertools.takewhile(lambda each: (each / "__init__.py").exists(), shared.parents)
    parts = [*reversed([each.name for each in packages]), shared.stem]
    # A folder is also found by its own name, as in `from benchmarks import data`.
    return [".".join(parts)] * (len(parts) > 1) + [shared.name] * shared.is_dir()


def _within(path: Path, folders: Sequence[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)
