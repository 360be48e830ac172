import random

import pytest

from speedgate.analysis.changes.bisection import Suspects


@pytest.mark.parametrize("seed", range(20))
def test_the_first_slow_commit_is_found_in_a_history_with_merges(seed):
    rng = random.Random(seed)
    parents = {"0": ["good"]}
    for index in range(1, 200):
        parents[str(index)] = [
            str(rng.randrange(max(0, index - 4), index)) for _ in range(rng.choice([1, 1, 2]))
        ]
    suspects = Suspects(parents)
    culprit = rng.choice(suspects.remaining)
    slow = {culprit}
    for commit, before in parents.items():
        if slow & set(before):
            slow.add(commit)

    steps = 0
    while (commit := suspects.next()) is not None:
        suspects.mark(commit, slow=commit in slow)
        steps += 1
    assert suspects.remaining == [culprit]
    assert steps <= 10
