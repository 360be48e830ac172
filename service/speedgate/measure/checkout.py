"""A user's repository with the suites and settings to measure it by."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.processes.pool import Location
from speedgate.measure.processes.process import Poll
from speedgate.measure.revisions import ancestry, ci, git, provenance
from speedgate.measure.revisions.trees import BuildRecipe, TreeCache
from speedgate.measure.secrets import without_secrets
from speedgate.model import DEFAULT_BRANCH, DETACHED, Policy, Refused, Request, Revision
from speedgate.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Checkout:
    top: Path
    suites: Sequence[SuiteSpec]
    request: Request
    policy: Policy
    recipe: BuildRecipe
    settings: Settings
    python: str | None = None
    base_python: str | None = None

    def default_base(self) -> str | None:
        """CI's base, or else the base branch. None when comparing two interpreters."""
        if self.base_python:
            return None
        bases = ci.detect().bases or (self.policy.base_branch,)
        for ref in bases:
            if git.commit_of(self.top, ref) or git.commit_of(self.top, f"origin/{ref}"):
                return ref
        if bases == (DEFAULT_BRANCH,) and not git.is_shallow(self.top):
            raise Refused(
                "there is no branch main to compare with: name a BASE, or configure `base_branch`"
            )
        return bases[-1]

    def revision(self, base: str | None, head: str | None) -> Revision:
        """The branch and commits of a comparison. Without `base`, both sides have the same code."""
        commit = git.resolve(self.top, head or "HEAD")
        if head in (None, "HEAD"):
            here = provenance.checked_out(self.top)
            branch = ci.detect().branch or here.branch
            dirty = head is None and (here.dirty or git.has_new_files(self.top))
        else:
            named = git.ask(
                self.top, "rev-parse", "--abbrev-ref", "--verify", "-q", "--end-of-options", head
            )
            branch, dirty = named or DETACHED, False
        if base is None:
            return Revision(
                branch=branch, commit=commit, dirty=dirty, date=ancestry.date_of(self.top, commit)
            )
        fork = git.merge_base(self.top, base, head or "HEAD")
        if head not in (None, "HEAD") and fork == commit != git.resolve(self.top, base):
            raise Refused(f"{base} already contains {head}: give the older revision first")
        return replace(provenance.between(self.top, fork, commit, branch), dirty=dirty)

    def location(self, commit: str | None, poll: Poll) -> Location:
        """Lay out and build one commit; None stands for the working tree."""
        trees = TreeCache(self.top, self.settings.folder("trees"), self.recipe, poll)
        return Location.of(trees.side(commit, self.python or sys.executable), [self.top])

    def setup(self, base: str | None, head: str | None, poll: Poll) -> PairedSetup:
        """Lay out and build two commits; None stands for the working tree."""
        trees = TreeCache(self.top, self.settings.folder("trees"), self.recipe, poll)
        python = self.python or sys.executable
        newer = trees.side(head, python)
        older = trees.side(base, self.base_python or python, copy=int(base is head is None))
        return PairedSetup(
            head=Location.of(newer, [self.top]),
            base=Location.of(older, [self.top]),
            request=self.request,
            timeout=self.settings.timeout,
            poll=poll,
        )


def repository_of(suites: Sequence[str]) -> Path:
    """The repository of the current folder, or else the one that holds the first suite."""
    paths = [Path.cwd(), *(Path(suite).resolve() for suite in suites[:1])]
    top = next(filter(None, (git.top(p if p.is_dir() else p.parent) for p in paths)), None)
    if top is None:
        git.explain_absence(Path.cwd())
        raise Refused("this is not a git repository: run the command inside the one to measure")
    return top


def interpreter(option: str, given: str | None) -> str | None:
    """The absolute path of a usable Python. Symlinks are kept, since they select a virtual env."""
    if given is None:
        return None
    path = Path(given).expanduser()
    found = shutil.which(
        path / "bin" / "python" if path.is_dir() else path if os.sep in given else given
    )
    if found is None:
        raise Refused(f"{option} {given}: there is no such program or virtual environment")
    probe = [found, "-c", "import sys; print(sys.version_info >= (3, 9))"]
    answer = subprocess.run(
        probe, env=without_secrets(), capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    if answer.stdout.strip() != b"True":
        raise Refused(f"{option} {given}: it must be Python 3.9 or newer")
    return str(Path(found).absolute())
