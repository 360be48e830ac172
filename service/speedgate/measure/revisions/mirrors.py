"""A worker's own copies of the repositories that it is configured with."""

import hashlib
import os
import posixpath
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from speedgate.measure.processes.process import Poll, run_command
from speedgate.measure.revisions import git
from speedgate.model import Refused

FETCH_SECONDS = 1_800
LIST_SECONDS = 120
EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
ORIGINS_HEAD = "refs/speedgate/head"


class Mirror:
    def __init__(self, folder: Path, url: str, poll: Poll, enough: Sequence[str] = ()) -> None:
        """Fetch, unless the mirror already has all the commit ids in `enough`."""
        self.path = folder / hashlib.sha256(os.fsencode(url)).hexdigest()[:16]
        self.url, self._poll = url, poll
        if not (self.path / ".git").exists():
            # Not bare, which git may be configured to refuse. Nothing is checked out in it.
            # It must hash its objects as its origin does.
            long = any(len(each) == 64 for each in remote_refs(folder, url, poll).values())
            hashing = f"--object-format={'sha256' if long else 'sha1'}"
            git.run(folder, "init", "--quiet", hashing, str(self.path))
        if enough and all(git.commit_of(self.path, each) for each in enough):
            return
        if problem := self._fetch(*EVERYTHING):
            raise Refused(f"cannot fetch the repository: git {problem}")

    def commit_of(self, ref: str) -> str:
        """Resolve a branch, a tag, a commit id, or a full name such as refs/pull/7/head."""
        name, ancestry = re.findall(r"([^~^]*)(.*)", ref, re.S)[0]
        if name == "HEAD":  # The origin's, since our own is whatever `git init` chose.
            found = self._fetch(f"+HEAD:{ORIGINS_HEAD}") is None
            name = ORIGINS_HEAD
        elif ref.startswith("refs/") and git.ask(self.path, "check-ref-format", ref) is not None:
            found = self._fetch(f"+{ref}:{ref}") is None
        elif re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", ref) and not git.commit_of(self.path, ref):
            found = self._fetch(ref) is None
        else:
            found = True
        commit = git.commit_of(self.path, name + ancestry) if found else None
        if commit is None:
            raise Refused(f"the repository has no branch, tag or commit {ref!r}: push it first")
        return commit

    def has_branch(self, name: str) -> bool:
        return git.ask(self.path, "show-ref", "--verify", f"refs/heads/{name}") is not None

    def submodule(self, commit: str, path: str, pinned: str) -> "Mirror | None":
        """The mirror of a commit's submodule, or None if a recursive clone would leave it empty."""
        listed = git.ask(self.path, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list")
        settings = dict(each.partition("\n")[::2] for each in (listed or "").split("\0"))
        keys = (key for key, value in settings.items() if key.endswith(".path") and value == path)
        section = next(keys, "").removesuffix("path")
        url = settings.get(f"{section}url")
        if url is None or settings.get(f"{section}update") == "none":
            return None
        if url.startswith(("./", "../")):  # Relative to our own URL.
            start, own = re.findall(r"^([^/]*://[^/]*|[^/]*:|)(.*)", self.url)[0]
            url = start + posixpath.normpath(f"{own}/{url}")
        try:
            mirror = Mirror(self.path.parent, url, self._poll)
            mirror.commit_of(pinned)
        except Refused as error:
            raise Refused(f"the submodule {path}: {error}") from None
        return mirror

    def _fetch(self, *refspecs: str) -> str | None:
        options = ("--quiet", "--prune", "--update-head-ok", "--no-recurse-submodules")
        command = ("git", "fetch", *options, "--", self.url, *refspecs)
        return _run(command, self.path, self._poll, FETCH_SECONDS)


def remote_refs(folder: Path, url: str, poll: Poll, *patterns: str) -> dict[str, str]:
    """The commit of each of a repository's refs, without fetching any. Git runs in `folder`."""
    with tempfile.NamedTemporaryFile() as listing:
        command = ("/bin/sh", "-c", 'git ls-remote -- "$@" > "$0"', listing.name, url, *patterns)
        if problem := _run(command, folder, poll, LIST_SECONDS):
            raise Refused(f"cannot fetch the repository: git {problem}")
        lines = os.fsdecode(listing.read()).split("\n")
    return {ref: commit for commit, _, ref in (each.partition("\t") for each in lines) if ref}


def _run(command: Sequence[str], folder: Path, poll: Poll, timeout: float) -> str | None:
    problem = run_command(command, poll, cwd=folder, env=git.QUIET, timeout=timeout)
    return problem and re.sub(r"//[^/@\s]+@", "//", problem)  # The URL may hold a password.
