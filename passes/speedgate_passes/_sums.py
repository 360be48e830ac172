"""Addition that inserts a term into a sum's sorted arguments instead of sorting them again."""

from __future__ import annotations

import threading
from bisect import bisect_left
from collections import OrderedDict
from functools import cmp_to_key
from itertools import pairwise
from typing import Any, NamedTuple

from sympy import Add, Basic, Dummy, Expr, Integer, Mul, Rational, S, Symbol
from sympy.core.parameters import global_parameters

CAPACITY = 32
"""How many recent sums keep their index. An older one is indexed again when it is next extended."""

_RATIONALS = (S.Zero, S.One, S.NegativeOne, S.Half, Integer(2), Rational(1, 3))
# Exact types throughout, because a subclass may add or compare in a way of its own.
_RATIONAL_TYPES = frozenset(map(type, _RATIONALS))
_SYMBOL_TYPES = frozenset((Symbol, Dummy))
_RANK = {
    type(sample): rank
    for rank, sample in enumerate(
        sorted((*_RATIONALS, Symbol("x"), Dummy(), 2 * Symbol("x")), key=cmp_to_key(Basic.compare))
    )
}
_CONSTANT_KEY = (-1,)


class _Term(NamedTuple):
    """A rational multiple of a commutative symbol, or a constant, whose symbol is One."""

    key: tuple[Any, ...]
    """Orders terms as `Basic.compare` does, but is compared without running Python code."""
    coefficient: Rational
    symbol: Expr
    expr: Expr


def _term(expr: Any) -> _Term | None:
    kind = type(expr)
    if kind in _SYMBOL_TYPES:
        if not expr.is_commutative:
            return None
        content = expr._hashable_content()
        return _Term((_RANK[kind], len(content), content), S.One, expr, expr)
    if kind in _RATIONAL_TYPES:
        return None if expr is S.Zero else _Term(_CONSTANT_KEY, expr, S.One, expr)
    if kind is Mul and len(expr.args) == 2:
        factor, symbol = expr.args
        scales = type(factor) in _RATIONAL_TYPES and factor is not S.Zero and factor is not S.One
        if scales and type(symbol) in _SYMBOL_TYPES and (inner := _term(symbol)):
            key = (_RANK[Mul], _RANK[type(factor)], factor.p, factor.q, inner.key)
            return _Term(key, factor, symbol, expr)
    return None


def _terms(expr: Any) -> list[_Term] | None:
    """Split an expression into terms, or return None unless it is a canonical linear sum."""
    if type(expr) is not Add:
        if type(expr) is int:
            expr = Integer(expr)
        if expr is S.Zero:
            return []
        return [term] if (term := _term(expr)) else None
    terms = []
    for argument in expr.args:
        if not (term := _term(argument)):
            return None
        terms.append(term)
    # An unevaluated sum may be out of order or repeat a symbol.
    ordered = all(left.key < right.key for left, right in pairwise(terms))
    return terms if ordered and len({term.symbol for term in terms}) == len(terms) else None


class _Index:
    """The terms of one sum, open to insertion; `keys` is sorted and parallel to `args`."""

    def __init__(self, terms: list[_Term]) -> None:
        self.keys = [term.key for term in terms]
        self.args = [term.expr for term in terms]
        self.by_symbol = {term.symbol: term for term in terms}

    def insert(self, term: _Term) -> None:
        like = self.by_symbol.pop(term.symbol, None)
        if like is not None:
            position = bisect_left(self.keys, like.key)
            del self.keys[position], self.args[position]
            combined = _term((like.coefficient + term.coefficient) * term.symbol)
            if combined is None:
                return
            term = combined
        position = bisect_left(self.keys, term.key)
        self.keys.insert(position, term.key)
        self.args.insert(position, term.expr)
        self.by_symbol[term.symbol] = term

    def expression(self) -> Expr:
        if len(self.args) < 2:
            return self.args[0] if self.args else S.Zero
        # Add._from_args would copy the arguments three times, and copying is most of a step.
        total = Expr.__new__(Add)
        total._args = tuple(self.args)
        total.is_commutative = True
        return total


class _Recent:
    """The indexes of the latest sums, found by identity: hashing a sum visits every term.

    Taking an index removes it, so no two threads, and no two extensions of one prefix, share one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # An entry holds its sum so that the id cannot pass to another object.
        self._entries: OrderedDict[int, tuple[Expr, _Index]] = OrderedDict()

    def take(self, total: object) -> _Index | None:
        with self._lock:
            entry = self._entries.pop(id(total), None)
        return entry[1] if entry else None

    def keep(self, total: Expr, index: _Index) -> None:
        with self._lock:
            self._entries[id(total)] = (total, index)
            if len(self._entries) > CAPACITY:
                self._entries.popitem(last=False)


_recent = _Recent()


def add(expr: Any, term: Any) -> Any:
    """Return exactly `expr + term`, without sorting a long sum again.

    It is fast when both sides are sums of symbols, rational multiples of symbols and a rational
    constant. Anything else goes to `+`.
    """
    total = _insert(expr, term) if global_parameters.evaluate else None
    return expr + term if total is None else total


def _insert(long: Any, short: Any) -> Expr | None:
    if type(short) is Add and (type(long) is not Add or len(long.args) < len(short.args)):
        long, short = short, long
    if type(long) is not Add or (additions := _terms(short)) is None:
        return None
    index = _recent.take(long)
    if index is None:
        if (terms := _terms(long)) is None:
            return None
        index = _Index(terms)
    for addition in additions:
        index.insert(addition)
    total = index.expression()
    if type(total) is Add:
        _recent.keep(total, index)
    return total
