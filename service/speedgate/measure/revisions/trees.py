"""Check out and build revisions in a cache, without touching the user's checkout."""

import hashlib
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from speedgate.measure.processes.process import Poll, run_command
from speedgate.measure.revisions import git
from speedgate.measure.revisions.mirrors import Mirror

KEPT_TREES = 16
BUILD_SECONDS = 3_600
TARGET = ".speedgate-target"
"""The folder of a tree that its build command may install into."""
DEFAULT_PATHS = ("src", ".")
CHECKOUT_SETTINGS = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.hooksPath=/dev/null",
    # A Git LFS file that cannot be downloaded stays a pointer: most benchmarks do not need it.
    "filter.lfs.required=false",
    "lfs.skipdownloaderrors=true",
)


@dataclass(frozen=True)
class BuildRecipe:
    """How a revision becomes importable."""

    build: str | None = None
    paths: tuple[str, ...] = DEFAULT_PATHS
    """Import roots, relative to the tree."""

    @classmethod
    def of(cls, build: str | None, paths: tuple[str, ...] | None) -> "BuildRecipe":
        return cls(build or None, paths or DEFAULT_PATHS)


@dataclass(frozen=True)
class BuiltTree:
    """A revision and the interpreter that is to run it."""

    tree: Path
    python: str = sys.executable
    paths: tuple[str, ...] = DEFAULT_PATHS
    failure: str | None = None
    """Why it did not build."""

    @property
    def roots(self) -> list[Path]:
        return [root for path in (TARGET, *self.paths) if (root := self.tree / path).is_dir()]

    def source_of(self, package: str) -> Path | None:
        """A folder that holds this top-level package but is not an import root."""
        for depth in ("*", "*/*"):
            for found in self.tree.glob(f"{depth}/{package}/__init__.py"):
                folder = found.parent.parent.relative_to(self.tree)
                nested = (self.tree / folder / "__init__.py").exists()
                if not (nested or folder.parts[0].startswith(("test", "doc", "."))):
                    return folder
        return None


class TreeCache:
    """One repository's cached trees. Use it only while holding the machine's lock."""

    def __init__(
        self, repository: Path | Mirror, cache: Path, recipe: BuildRecipe, poll: Poll
    ) -> None:
        self._origin, self._cache, self._recipe, self._poll = repository, cache, recipe, poll
        self._repository = _folder_of(repository)

    def side(self, commit: str | None, python: str = sys.executable, copy: int = 0) -> BuiltTree:
        """Build a commit, or the working tree for None. `copy` numbers equal trees."""
        content = commit or self._working_tree_id()
        # All names have the same length, because a longer path alone can change the memory layout.
        key = repr((content, self._recipe.build, python, copy))
        tree = self._cache / hashlib.sha256(key.encode()).hexdigest()[:16]
        ready, failure = tree.with_suffix(".ready"), None
        if not (ready.exists() and tree.exists()):
            self._prune()
            shutil.rmtree(tree, ignore_errors=True)
            tree.mkdir()
            if commit:
                export(self._origin, commit, tree)
            else:
                self._copy_working_tree(tree)
            failure = self._build(tree, python)
        if failure is None:
            ready.touch()
        os.utime(tree)
        return BuiltTree(tree, python, self._recipe.paths, failure)

    def _build(self, tree: Path, python: str) -> str | None:
        if self._recipe.build is None:
            return None
        env = {
            "PATH": f"{Path(python).parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHON": python,
            **output_folders(tree),
            # The cache may lie inside the checkout, which the build's git must not find.
            "GIT_CEILING_DIRECTORIES": str(self._cache),
            # With no git to ask, setuptools-scm and hatch-vcs would refuse to build.
            "SETUPTOOLS_SCM_PRETEND_VERSION": os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION", "0"),
        }
        command = ["/bin/sh", "-c", self._recipe.build]
        problem = run_command(command, self._poll, cwd=tree, env=env, timeout=BUILD_SECONDS)
        return problem and f"the build command {problem}"

    def _working_tree_id(self) -> str:
        digest = hashlib.sha256()
        for file in git.working_files(self._repository, self._cache.parent):
            digest.update(os.fsencode(f"{file}\0{file.lstat().st_mode}\0"))
            if file.is_symlink():
                digest.update(os.fsencode(file.readlink()))
            else:
                with file.open("rb") as opened:
                    digest.update(hashlib.file_digest(opened, "sha256").digest())
        return digest.hexdigest()

    def _copy_working_tree(self, tree: Path) -> None:
        for file in git.working_files(self._repository, self._cache.parent):
            copy = tree / file.relative_to(self._repository)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy, follow_symlinks=False)

    def _prune(self) -> None:
        trees = [each for each in self._cache.iterdir() if each.is_dir()]
        for old in sorted(trees, key=lambda tree: -tree.stat().st_mtime)[KEPT_TREES - 1 :]:
            old.with_suffix(".ready").unlink(missing_ok=True)
            shutil.rmtree(old, ignore_errors=True)


def _folder_of(repository: Path | Mirror) -> Path:
    return repository.path if isinstance(repository, Mirror) else repository


def export(origin: Path | Mirror, commit: str, into: Path) -> None:
    """Write a commit's files. Not by `git archive`, which honours export-ignore."""
    repository = _folder_of(origin)
    settings = list(CHECKOUT_SETTINGS)
    if isinstance(origin, Mirror):  # It has no remote, and Git LFS downloads from that.
        settings.append(f"remote.origin.url={origin.url}")
    options = [f"--work-tree={into}", *(word for each in settings for word in ("-c", each))]
    with tempfile.TemporaryDirectory() as scratch:
        env = {"GIT_INDEX_FILE": f"{scratch}/index"}
        git.run(repository, *options, "read-tree", commit, env=env)
        git.run(repository, *options, "checkout-index", "--all", "--force", env=env)
    for entry in git.run(repository, "ls-tree", "-rz", commit).split("\0"):
        about, _, name = entry.partition("\t")
        if not about.startswith("160000"):
            continue
        pinned = about.split()[2]
        if isinstance(origin, Mirror):
            if submodule := origin.submodule(commit, name, pinned):
                export(submodule, pinned, into / name)
        elif (repository / name / ".git").exists():
            export(repository / name, pinned, into / name)


def output_folders(tree: Path) -> dict[str, str]:
    """Where a build is to put its output, as environment variables."""
    # With one target folder for all trees, cargo would run one side's program for both.
    return {"SPEEDGATE_TARGET": str(tree / TARGET), "CARGO_TARGET_DIR": "target"}
