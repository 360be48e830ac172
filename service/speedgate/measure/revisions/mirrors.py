"""A worker's own copies of the repositories that it is configured with."""

import hashlib
import os
import re
from pathlib import Path

from speedgate.measure.processes.process import Poll, run_command
from speedgate.measure.revisions import git
from speedgate.model import Refused

FETCH_SECONDS = 1_800
EVERYTHING = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


class Mirror:
    def __init__(self, folder: Path, url: str, poll: Poll) -> None:
        self.path = folder / f"{hashlib.sha256(os.fsencode(url)).hexdigest()[:16]}.git"
        self._url, self._poll = url, poll
        git.run(folder, "init", "--quiet", "--bare", str(self.path))
        if problem := self._fetch(*EVERYTHING):
            raise Refused(f"cannot fetch the repository: git {problem}")

    def commit_of(self, ref: str) -> str:
        """Resolve a branch, a tag, a commit id, or a full name such as refs/pull/7/head."""
        if ref.startswith("refs/") and git.ask(self.path, "check-ref-format", ref) is not None:
            found = self._fetch(f"+{ref}:{ref}") is None
        elif re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", ref) and not git.commit_of(self.path, ref):
            found = self._fetch(ref) is None
        else:
            found = True
        commit = git.commit_of(self.path, ref) if found else None
        if commit is None:
            raise Refused(f"the repository has no branch, tag or commit {ref!r}: push it first")
        return commit

    def has_branch(self, name: str) -> bool:
        return git.ask(self.path, "show-ref", "--verify", f"refs/heads/{name}") is not None

    def _fetch(self, *refspecs: str) -> str | None:
        command = ["git", "fetch", "--quiet", "--prune", "--", self._url, *refspecs]
        problem = run_command(
            command, self._poll, cwd=self.path, env=git.QUIET, timeout=FETCH_SECONDS
        )
        return problem and re.sub(r"//[^/@\s]+@", "//", problem)  # The URL may hold a password.
