"""Find out which code and which machine a run really measures."""

import contextlib
import json
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.revisions import ancestry, git
from speedgate.measure.revisions.ci import CiContext
from speedgate.model import DEFAULT_BRANCH, DETACHED, Refused, Revision, is_commit_id


def revision(suites: Sequence[SuiteSpec], told: CiContext | None = None) -> Revision:
    """The revision of the user's suites, or of speedgate itself if all suites are built in.

    `told` overrides the checkout's branch and base, but not its commit.
    """
    told = told or CiContext()
    own = [suite for suite in suites if not suite.builtin]
    top = repository(suites)
    if top is None:
        found = Revision(
            commit=told.commit if own else installed_from()[1], base=_an_id(told.bases)
        )
    else:
        found = checked_out(top)
        if found.commit and not all(
            git.tracks(path) for suite in own for path in suite.files or [suite.path]
        ):
            found = replace(found, dirty=True)
        if found.commit and told.bases:
            found = with_base(top, found, told.bases)
    return replace(found, branch=told.branch or found.branch)


def of_folder(top: Path | None, told: CiContext) -> Revision:
    """The revision of a working tree. Without one, what CI says."""
    found = checked_out(top) if top else Revision()
    if found.commit is None:
        found = Revision(commit=told.commit, base=_an_id(told.bases))
    elif top and told.bases:
        found = with_base(top, found, told.bases)
    return replace(found, branch=told.branch or found.branch)


def with_base(top: Path, found: Revision, bases: Sequence[str]) -> Revision:
    for ref in bases:
        with contextlib.suppress(Refused):
            base = git.merge_base(top, ref, "HEAD")
            return replace(found, base=base, base_date=ancestry.date_of(top, base))
    # A shallow clone lacks the commit, but the stored runs may know it by its id.
    named = _an_id(bases)
    return replace(found, base=named, base_date=None) if named else found


def _an_id(refs: Sequence[str]) -> str | None:
    return next((ref for ref in refs if is_commit_id(ref)), None)


def between(repository: Path, base: str, head: str, branch: str) -> Revision:
    """The revision of a paired run."""
    date, base_date = ancestry.date_of(repository, head), ancestry.date_of(repository, base)
    return Revision(branch=branch, commit=head, date=date, base=base, base_date=base_date)


def repository(suites: Sequence[SuiteSpec]) -> Path | None:
    """The working tree that holds the code under test, for suites of one repository."""
    if own := [suite for suite in suites if not suite.builtin]:
        return next(filter(None, (git.top(suite.folder) for suite in own)), None)
    # An installed copy may lie in a virtual environment inside somebody else's repository.
    return git.top(suites[0].path.parent) if git.tracks(suites[0].path) else None


def by_repository(suites: Sequence[SuiteSpec]) -> list[list[SuiteSpec]]:
    """A run has one commit, so each repository's suites need a run of their own.

    The built-in suites, and those outside git, go with the first repository's.
    """
    tops = [None if suite.builtin else git.top(suite.folder) for suite in suites]
    first = next(filter(None, tops), None)
    groups: dict[Path | None, list[SuiteSpec]] = {first: []}
    for suite, top in zip(suites, tops, strict=True):
        groups.setdefault(top or first, []).append(suite)
    return list(groups.values())


def installed_from() -> tuple[str | None, str | None]:
    """The URL and the commit that pip installed speedgate from, where it recorded them."""
    origin = json.loads(metadata.distribution("speedgate").read_text("direct_url.json") or "{}")
    return origin.get("url"), origin.get("vcs_info", {}).get("commit_id")


def checked_out(folder: Path) -> Revision:
    """The revision of a working tree."""
    commit = git.commit_of(folder, "HEAD")
    if commit is None:
        return Revision()
    trunks = [f"refs/heads/{DEFAULT_BRANCH}", f"refs/remotes/origin/{DEFAULT_BRANCH}"]
    trunk = [found for ref in trunks if (found := git.commit_of(folder, ref))]
    base = git.ask(folder, "merge-base", commit, *trunk) if trunk else None
    branch = git.ask(folder, "symbolic-ref", "-q", "--short", "HEAD")
    branch = branch or (DEFAULT_BRANCH if base == commit else DETACHED)
    base = None if branch == DEFAULT_BRANCH else base
    return Revision(
        branch=branch,
        commit=commit,
        dirty=git.has_changes(folder),
        date=ancestry.date_of(folder, commit),
        ancestry=ancestry.of_commit(folder, commit),
        base=base,
        base_date=ancestry.date_of(folder, base) if base else None,
    )


def machine() -> dict[str, str]:
    """The facts about this machine that a run records."""
    return {
        "cpu": _cpu_model(),
        "threads": str(_threads()),
        "os": f"{platform.system()} {platform.release()}",
        "speedgate": metadata.version("speedgate"),
    }


def testbed() -> str:
    """A name shared by machines whose timings are comparable. It is never a host name."""
    threads = _threads()
    return f"{_cpu_model()}, {threads} thread{'s' * (threads != 1)}, {platform.system()}"


def _threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _cpu_model() -> str:
    if platform.system() == "Darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    info = Path("/proc/cpuinfo")
    lines = re.findall(r"^(.+?)[ \t]*: (.*)$", info.read_text() if info.exists() else "", re.M)
    facts = dict(reversed(lines))
    name = " ".join(facts.get("model name", platform.machine()).split())
    # Arm has no model name, and hypervisors give several generations one name without a number.
    if "CPU part" in facts:
        return f"{name} (part {facts['CPU part']})"
    if "cpu family" in facts and not re.search(r"\d{3}", name):
        return f"{name} (family {facts['cpu family']} model {facts.get('model')})"
    return name
