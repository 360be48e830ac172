"""Addition that inserts a term into a sum's sorted arguments instead of sorting them again."""

from __future__ import annotations

import operator
from functools import cmp_to_key
from typing import Any

from sympy import Add, Basic, Dummy, Expr, Integer, Mul, Rational, S, Symbol
from sympy.core.parameters import global_parameters

from ._chains import Chains, Place

_RATIONALS = (S.Zero, S.One, S.NegativeOne, S.Half, Integer(2), Rational(1, 3))
# Exact types throughout, because a subclass may add or compare in a way of its own.
RATIONAL_TYPES = frozenset(map(type, _RATIONALS))
SYMBOL_TYPES = frozenset((Symbol, Dummy))
_RANK = {
    type(sample): rank
    for rank, sample in enumerate(
        sorted((*_RATIONALS, Symbol("x"), Dummy(), 2 * Symbol("x")), key=cmp_to_key(Basic.compare))
    )
}
_CONSTANT: Place = ((-1,), None)


def _place(term: Any) -> Place | None:
    """Place a constant, or a rational multiple of a commutative symbol, which is its slot.

    The keys order terms as `Basic.compare` does, but are compared without running Python code.
    """
    kind = type(term)
    if kind in SYMBOL_TYPES:
        if not term.is_commutative:
            return None
        # `_hashable_content` would copy the assumptions, a dozen cache misses for each symbol.
        facts = term._assumptions0
        number = term.dummy_index if kind is Dummy else 0
        return (_RANK[kind], len(facts), term.name, facts, number), term
    if kind is Mul and len(term._args) == 2:
        factor, symbol = term._args
        scales = type(factor) in RATIONAL_TYPES and factor is not S.Zero and factor is not S.One
        if scales and type(symbol) in SYMBOL_TYPES and (inner := _place(symbol)):
            return (_RANK[Mul], _RANK[type(factor)], factor.p, factor.q, *inner[0]), symbol
    return _CONSTANT if kind in RATIONAL_TYPES and term is not S.Zero else None


def sum_of(terms: list[Expr]) -> Expr:
    """The sum of a constant and multiples of distinct symbols, none of them zero."""
    if len(terms) > 1:
        terms = sorted(terms, key=lambda term: _place(term) or _CONSTANT)
    return Add._from_args(terms, True)


def _combine(like: Expr, term: Expr) -> Expr:
    factor, symbol = like.as_coeff_Mul()
    factor += term.as_coeff_Mul()[0]
    if factor is S.Zero or symbol is S.One:
        return factor
    return symbol if factor is S.One else Mul._from_args((factor, symbol), True)


_sums = Chains(Add, _place, _combine)


def add(expr: Any, term: Any) -> Any:
    """Return exactly `expr + term`, without sorting a long sum again.

    It is fast when both sides are sums of symbols, rational multiples of symbols and a rational
    constant. Anything else goes to `+`.
    """
    total = linear_sum(expr, term)
    return expr + term if total is None else total


def linear_sum(left: Any, right: Any) -> Expr | None:
    """The sum, if it can be had by insertion."""
    if not global_parameters.evaluate:
        return None
    index = _sums.extend(
        Integer(left) if type(left) is int else left,
        Integer(right) if type(right) is int else right,
    )
    if index is None:
        return None
    if len(index.args) < 2:
        return index.args[0] if index.args else S.Zero
    # Add._from_args would copy the arguments three times, and copying is most of a step.
    total = Expr.__new__(Add)
    total._args = tuple(index.args)
    total.is_commutative = True
    _sums.keep(total, index)
    return total


_sums.verify(add, operator.add)
