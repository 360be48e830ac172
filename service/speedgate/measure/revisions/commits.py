"""A repository's commits, as a search walks them."""

from dataclasses import dataclass
from pathlib import Path

from speedgate.measure.revisions import git


@dataclass(frozen=True)
class Commits:
    repository: Path

    def parents(self, commit: str) -> list[str]:
        return git.run(self.repository, "rev-parse", f"{commit}^@").split()

    def path(self, old: str, new: str) -> list[str]:
        """A line of commits from the two's merge base to `new`, by first parents where it can."""
        fork = git.ask(self.repository, "merge-base", old, new)
        if fork is None:
            return [new]
        lines = git.run(
            self.repository, "rev-list", "--parents", "--ancestry-path", new, f"^{fork}"
        )
        parents = {commit: rest for commit, *rest in map(str.split, lines.splitlines())}
        path = [new]
        while path[-1] != fork:
            path.append(next(each for each in parents[path[-1]] if each in parents or each == fork))
        return path[::-1]
