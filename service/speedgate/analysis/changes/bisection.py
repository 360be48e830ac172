"""Choose which commit to try next when bisecting."""

from collections.abc import Mapping, Sequence


class Suspects:
    """The commits that may hold a change. A set of commits is stored as the bits of an integer."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """`parents` lists every commit after its parents, so the one known to be bad is last."""
        self._commits = list(parents)
        self._reach: dict[str, int] = {}
        for index, commit in enumerate(self._commits):
            self._reach[commit] = 1 << index
            for parent in parents[commit]:
                self._reach[commit] |= self._reach.get(parent, 0)
        self.bad = self._commits[-1]
        self._open = self._reach[self.bad]
        self._untestable: set[str] = set()

    @property
    def remaining(self) -> list[str]:
        return [commit for index, commit in enumerate(self._commits) if self._open >> index & 1]

    def next(self) -> str | None:
        """The commit that halves the suspects best; None once no test can narrow them."""
        untried = [each for each in self.remaining if each not in {self.bad, *self._untestable}]
        half = self._open.bit_count() / 2
        return min(
            untried,
            key=lambda commit: abs((self._reach[commit] & self._open).bit_count() - half),
            default=None,
        )

    def mark(self, commit: str, *, slow: bool | None) -> None:
        """Record whether a commit is slow. None means that it cannot be measured."""
        if slow is None:
            self._untestable.add(commit)
        elif slow:
            self.bad = commit
            self._open &= self._reach[commit]
        else:
            self._open &= ~self._reach[commit]
