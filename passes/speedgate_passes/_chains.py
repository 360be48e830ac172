"""Extend a sum, maximum or minimum by inserting into its sorted arguments."""

from __future__ import annotations

import threading
import warnings
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Hashable
from operator import itemgetter, lt
from typing import Any

from sympy import Expr, Rational, Symbol, evaluate, symbols

CAPACITY = 32
"""How many recent results of one operation keep their index."""
SHORTEST = 4
"""A shorter result is quickly indexed again, and is not worth evicting a long one for."""

Operation = Callable[[Any, Any], Any]
Key = tuple[Any, ...]
Place = tuple[Key, Hashable]
"""Where an argument sorts, and its slot. Two arguments with one slot are combined."""


class Index:
    """The arguments of one expression; `keys` is sorted and parallel to `args`."""

    __slots__ = ("args", "expr", "key_of", "keys", "last_step")

    def __init__(self, args: list[Expr], keys: list[Key], key_of: dict[Hashable, Key]) -> None:
        self.args, self.keys, self.key_of = args, keys, key_of
        self.expr: Expr | None = None
        """Held so that its id cannot pass to another object."""
        self.last_step: tuple[Expr, Hashable, Expr | None] | None = None
        """The expression one argument ago, the slot that changed, and what that slot held."""

    def put(self, argument: Expr, key: Key, slot: Hashable) -> None:
        position = bisect_left(self.keys, key)
        self.keys.insert(position, key)
        self.args.insert(position, argument)
        self.key_of[slot] = key

    def pop(self, slot: Hashable) -> Expr | None:
        key = self.key_of.pop(slot, None)
        if key is None:
            return None
        position = bisect_left(self.keys, key)
        del self.keys[position]
        return self.args.pop(position)

    def merge(self, other: Index) -> bool:
        """Take in all of `other` at once; or change nothing, if the two share a slot."""
        key_of = self.key_of | other.key_of
        if len(key_of) < len(self.keys) + len(other.keys):
            return False
        span = slice(bisect_left(self.keys, other.keys[0]), bisect_left(self.keys, other.keys[-1]))
        keys, args = self.keys[span] + other.keys, self.args[span] + other.args
        if span.start < span.stop:
            in_order = itemgetter(*sorted(range(len(keys)), key=keys.__getitem__))
            keys, args = in_order(keys), in_order(args)
        self.keys[span], self.args[span], self.key_of = keys, args, key_of
        return True


class Chains:
    """One operation, with the indexes of its latest results.

    Results are found by identity, because hashing one visits every argument. An index leaves the
    table while it is in use, so no two threads share one, and an exception cannot spoil one.
    """

    def __init__(
        self,
        kind: Any,
        place: Callable[[Any], Place | None],
        combine: Callable[[Expr, Expr], Expr | None],
    ) -> None:
        """`place` and `combine` return None for arguments that need the operation's own rules."""
        self._kind, self._place, self._combine = kind, place, combine
        self._lock = threading.Lock()
        self._recent: OrderedDict[int, Index] = OrderedDict()

    def extend(self, long: Any, short: Any) -> Index | None:
        """The arguments of the operation on two operands, or None if insertion cannot give them."""
        kind = self._kind
        if type(short) is kind:
            if type(long) is kind:
                return self._join(long, short)
            long, short = short, long
        elif type(long) is not kind:
            return None
        if (place := self._place(short)) is None:
            return None
        index = self._take(long) or self._rewind(long) or self._build(long)
        if index is None:
            return None
        key, slot = place
        keys = index.keys
        index.key_of.setdefault(slot, key)
        if len(index.key_of) > len(keys):
            # The slot was free. This is `put` without a second hash, which runs Python code.
            position = bisect_left(keys, key)
            keys.insert(position, key)
            index.args.insert(position, short)
            index.last_step = (long, slot, None)
            return index
        like = index.pop(slot)
        index.last_step = (long, slot, like)
        return index if self._put_combined(index, like, short) else None

    def keep(self, expr: Expr, index: Index) -> None:
        if len(index.args) < SHORTEST:
            return
        index.expr = expr
        with self._lock:
            self._recent[id(expr)] = index
            if len(self._recent) > CAPACITY:
                self._recent.popitem(last=False)

    def verify(self, ours: Operation, theirs: Operation) -> None:
        """Stop inserting if a trial chain differs, since insertion relies on private details."""
        try:
            difference = _first_difference(ours, theirs)
        except Exception as error:
            difference = f"a trial raised {error!r}"
        if difference:
            self._place = lambda argument: None
            self._recent.clear()
            warnings.warn(
                f"speedgate_passes cannot speed up this version's {self._kind.__name__}, and calls"
                f" it instead: {difference}",
                RuntimeWarning,
                stacklevel=2,
            )

    def _join(self, long: Expr, short: Expr) -> Index | None:
        if len(long.args) < len(short.args):
            long, short = short, long
        index = self._take(long) or self._rewind(long) or self._build(long)
        if index is None:
            return None
        index.last_step = None
        if other := self._take(short):
            merged = index.merge(other)
            self.keep(short, other)
            if merged:
                return index
        for argument in short.args:
            if (place := self._place(argument)) is None:
                return None
            if (like := index.pop(place[1])) is None:
                index.put(argument, *place)
            elif not self._put_combined(index, like, argument):
                return None
        return index

    def _put_combined(self, index: Index, like: Expr, argument: Expr) -> bool:
        combined = self._combine(like, argument)
        if combined is self._kind.identity:
            return True
        if combined is None or (place := self._place(combined)) is None:
            return False
        index.put(combined, *place)
        return True

    def _take(self, expr: Expr) -> Index | None:
        with self._lock:
            return self._recent.pop(id(expr), None)

    def _rewind(self, expr: Expr) -> Index | None:
        """Index a prefix that is extended a second time, by undoing the step in a copy."""
        with self._lock:
            for later in reversed(self._recent.values()):
                if later.last_step and later.last_step[0] is expr:
                    _, slot, like = later.last_step
                    index = Index(later.args.copy(), later.keys.copy(), later.key_of.copy())
                    break
            else:
                return None
        index.pop(slot)
        if like is not None and (place := self._place(like)):
            index.put(like, *place)
        return index

    def _build(self, expr: Expr) -> Index | None:
        # Products and functions sort last, so most refusals need no scan.
        if self._place(expr.args[-1]) is None:
            return None
        keys, key_of = [], {}
        for place in map(self._place, expr.args):
            if place is None:
                return None
            key, slot = place
            keys.append(key)
            key_of[slot] = key
        # An unevaluated expression may be out of order or repeat a slot.
        if len(key_of) < len(keys) or not all(map(lt, keys, keys[1:])):
            return None
        return Index(list(expr.args), keys, key_of)


def _first_difference(ours: Operation, theirs: Operation) -> str | None:
    a, b, c, d, e = symbols("a:e", positive=True, integer=True)
    with evaluate(True):
        total = d
        for term in (b, e, a, Symbol("z"), 3, 2 * c, b, Rational(7, 2), -a, c / 3, a + e):
            actual, total = ours(total, term), theirs(total, term)
            if _state(actual) != _state(total):
                return f"a trial differs at {total}"
    return None


def _state(expr: Expr) -> tuple[Any, ...]:
    return type(expr), expr.args, hash(expr), getattr(expr, "__dict__", None)
