"""Join the runs of one commit that each hold a part of a suite, as another tool's files may."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speedgate.store.tracks import Entry


def joined(window: Sequence[Entry]) -> list[Entry]:
    """In the same order. A run that repeats a later one's case is a rerun, and stays apart."""
    found = []
    for _, same in itertools.groupby(window, _place):
        *earlier, whole = same
        reruns = []
        for entry in reversed(earlier):
            if _complements(entry, whole):
                whole = _with(whole, entry)
            else:
                reruns.append(entry)
        found += [*reversed(reruns), whole]
    return found


def _place(entry: Entry) -> object:
    """Our own unfiltered run always holds its whole suite."""
    own = entry.summary
    return own.commit if own.tool and own.commit and not own.dirty else own.run


def _complements(one: Entry, other: Entry) -> bool:
    """A run without values cannot be told from a shard, and its failures must not be hidden."""
    ours, theirs = one.values[0], other.values[0]
    if not (len(ours) and len(theirs)):
        return True
    alike = (one.metric, one.direction) == (other.metric, other.direction)
    return alike and not np.isin(ours, theirs).any()


def _with(whole: Entry, shard: Entry) -> Entry:
    parts = [each.summary for each in (whole, shard)]
    speedups = [each.speedup for each in parts if each.speedup for _ in range(each.compared)]
    summary = replace(
        whole.summary,
        shards=(shard.summary.run, *whole.summary.shards),
        cases=sum(each.cases for each in parts),
        incorrect=sum(each.incorrect for each in parts),
        failed=sum(each.failed for each in parts),
        compared=len(speedups),
        speedup=statistics.geometric_mean(speedups) if speedups else None,
    )
    keys = np.concatenate([whole.values[0], shard.values[0]])
    return replace(
        whole if len(whole.values[0]) else shard,
        summary=summary,
        values=(keys, np.concatenate([whole.values[1], shard.values[1]])),
        speedups=(keys, np.concatenate([whole.speedups[1], shard.speedups[1]])),
    )
