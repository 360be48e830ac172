"""Comparisons of sums of integer multiples of symbols, held as their coefficients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from sympy import Add, Eq, Ge, Gt, Integer, Le, Lt, Mul, Ne, Symbol

from ._sums import sum_of

_TURNED = {Gt: Lt, Ge: Le}


class LinearComparison(NamedTuple):
    """`0 relation constant + the sum of factor * symbol`. No factor is zero, and there is one."""

    relation: Any
    """Eq, Ne, Lt or Le."""
    constant: int
    factors: dict[Symbol, int]

    @staticmethod
    def of(expr: Any) -> LinearComparison | None:
        relation = type(expr)
        if relation not in (Eq, Ne, Lt, Le, Gt, Ge):
            return None
        constant, factors = 0, dict[Symbol, int]()
        for side, sign in zip(expr.args, (1, -1) if relation in _TURNED else (-1, 1), strict=True):
            for term in side.args if type(side) is Add else (side,):
                if isinstance(term, Integer):
                    constant += sign * term.p
                    continue
                factor, symbol = 1, term
                if type(term) is Mul and len(term.args) == 2 and isinstance(term.args[0], Integer):
                    factor, symbol = term.args[0].p, term.args[1]
                if type(symbol) is not Symbol or not symbol.is_integer:
                    return None
                factors[symbol] = factors.get(symbol, 0) + sign * factor
        if not factors or not all(factors.values()):
            return None
        return LinearComparison(_TURNED.get(relation, relation), constant, factors)

    def canonical(self) -> Any:
        """As torch writes it: in lowest terms, with no minus sign on either side."""
        divisor = math.gcd(self.constant, *self.factors.values())
        return self.relation(self._side(-divisor), self._side(divisor), evaluate=False)

    def _side(self, divisor: int) -> Any:
        """The sum of the terms that are positive once they are divided."""
        terms = [Integer(self.constant // divisor)] if self.constant * divisor > 0 else []
        for symbol, factor in self.factors.items():
            if factor == divisor:
                terms.append(symbol)
            elif factor * divisor > 0:
                terms.append(Mul._from_args((Integer(factor // divisor), symbol), True))
        return sum_of(terms)

    def has_no_gaps(self) -> bool:
        """Whether bounds alone decide it, if anything does. They cannot refute `2 * a == 3`."""
        return self.relation in (Lt, Le) or set(self.factors.values()) <= {1, -1}

    def decide(self, bounds: Mapping[Symbol, tuple[int, float]]) -> bool | None:
        """None if it is true for some values within the bounds and false for others."""
        low: float = self.constant
        high: float = self.constant
        for symbol, factor in self.factors.items():
            least, most = bounds[symbol] if factor > 0 else bounds[symbol][::-1]
            low, high = low + factor * least, high + factor * most
        if self.relation in (Lt, Le):
            smallest = 1 if self.relation is Lt else 0
            return True if low >= smallest else False if high < smallest else None
        equal = True if low == high == 0 else False if low > 0 or high < 0 else None
        return equal if equal is None or self.relation is Eq else not equal

    def substitute(self, shifts: Mapping[Symbol, tuple[Symbol, int]]) -> LinearComparison:
        """Replace each symbol with another one plus a number."""
        moved = sum(factor * shifts[symbol][1] for symbol, factor in self.factors.items())
        factors = {shifts[symbol][0]: factor for symbol, factor in self.factors.items()}
        return LinearComparison(self.relation, self.constant + moved, factors)
