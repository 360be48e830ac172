"""torch's Max and Min, without comparing every pair of arguments again at each step of a chain."""

from __future__ import annotations

from typing import Any

from sympy import Expr, Integer, S
from sympy.core import sorting
from sympy.core.parameters import global_parameters
from torch.utils._sympy.functions import Max, Min, MinMaxBase

from ._chains import Chains, Place
from ._sums import RATIONAL_TYPES, SYMBOL_TYPES

_FEWEST = 4
"""torch has rules for one or two symbolic arguments. With this many, at least three are."""
_CONSTANT: Place = ((0,), None)


def _place(argument: Any) -> Place | None:
    """Place an argument as `sympy.ordered` does, unless torch would rewrite or reject it."""
    if type(argument) in RATIONAL_TYPES:
        return _CONSTANT
    symbol = type(argument) in SYMBOL_TYPES
    if not (symbol or _is_plain(argument)) or argument.is_extended_real is False:
        return None
    key = (1 if symbol else sorting._nodes(argument), *argument.sort_key())
    return key, key


def _is_plain(expr: Any) -> bool:
    if not isinstance(expr, Expr) or isinstance(expr, MinMaxBase) or expr.is_number:
        return False
    # Other leaves may have no strict order: 2.0 is not equal to 2, nor before it, nor after it.
    return set(map(type, expr.atoms())) <= SYMBOL_TYPES | RATIONAL_TYPES


class _Extremum:
    def __init__(self, kind: Any, choose: Any) -> None:
        self._kind, self._choose = kind, choose
        self._chains = Chains(kind, _place, self._combine)
        self._chains.verify(self.of, kind)

    def _combine(self, like: Expr, argument: Expr) -> Expr | None:
        if like.is_Rational:
            return self._choose(like, argument)
        # Symbols of one name tie, and torch leaves those in the order of a set of its own.
        return like if like == argument else None

    def of(self, a: Any, b: Any) -> Any:
        kind = self._kind
        long = (type(a) is kind and len(a.args) >= _FEWEST) or (
            type(b) is kind and len(b.args) >= _FEWEST
        )
        if not long or not global_parameters.evaluate:
            return kind(a, b)
        index = self._chains.extend(
            Integer(a) if type(a) is int else a, Integer(b) if type(b) is int else b
        )
        if index is None:
            return kind(a, b)
        result = Expr.__new__(kind)
        result._args = tuple(index.args)
        result._argset = _argset(result, a, b)
        # torch's own shortcut for the next step, should that be torch's.
        result.unique_summations_symbols = kind._satisfy_unique_summations_symbols((a, b))
        self._chains.keep(result, index)
        return result


def _argset(result: Expr, a: Any, b: Any) -> frozenset[Expr]:
    """The result's arguments as a set. A union copies hashes; a new set asks Python for each."""
    sets = [x._argset if type(x) is type(result) else frozenset([S(x)]) for x in (a, b)]
    union: frozenset[Expr] = sets[0] | sets[1]
    # It is larger if one constant has displaced another.
    return union if len(union) == len(result.args) else frozenset(result.args)


_maximum, _minimum = _Extremum(Max, max), _Extremum(Min, min)


def maximum(a: Any, b: Any) -> Any:
    """Return exactly torch's `Max(a, b)`, and quickly when one of them is a long maximum."""
    return _maximum.of(a, b)


def minimum(a: Any, b: Any) -> Any:
    """Return exactly torch's `Min(a, b)`, and quickly when one of them is a long minimum."""
    return _minimum.of(a, b)
