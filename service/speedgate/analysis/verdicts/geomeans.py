"""Summarise a comparison by geometric means over the cases that both sides have."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from speedgate.model import TIME, Contrast, Direction, Geomean

_Key = tuple[str | None, str, Direction]
_Pair = tuple[float, float]


def geomeans(rows: Iterable[Contrast]) -> tuple[Geomean, ...]:
    """One geomean for each suite and metric, and one over all suites if a metric has several."""
    values: dict[_Key, list[_Pair]] = {}
    speedups: dict[_Key, list[_Pair]] = {}
    for row in rows:
        old, new = row.base, row.head
        if not (old and new and old.value and new.value) or min(old.value, new.value) < 0:
            continue
        for suite in (None, row.suite):
            key = suite, row.metric, row.direction
            values.setdefault(key, []).append((old.value, new.value))
            if old.speedup and new.speedup:
                speedups.setdefault(key, []).append((old.speedup, new.speedup))
    for (suite, metric, direction), pairs in list(values.items()):
        whole = None, metric, direction
        if suite is not None and len(pairs) == len(values.get(whole, ())):
            del values[whole]
    order = sorted(values, key=lambda key: (key[1] != TIME, key[1:], key[0] or ""))
    return tuple(_geomean(key, values[key], speedups.get(key, [])) for key in order)


def _geomean(key: _Key, values: Sequence[_Pair], speedups: Sequence[_Pair]) -> Geomean:
    suite, metric, direction = key
    base, head = map(geometric_mean, zip(*values, strict=True))
    old, new = map(geometric_mean, zip(*speedups, strict=True)) if speedups else (None, None)
    return Geomean(
        suite=suite,
        metric=metric,
        direction=direction,
        cases=len(values),
        change=min(head / base, 1e100) - 1,
        with_baseline=len(speedups),
        speedup_old=old,
        speedup_new=new,
        increased_performance=new / old - 1 if old and new else None,
    )
