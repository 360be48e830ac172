"""Building a + b + c + ... one term at a time, as a tracer adds up symbolic sizes."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add as plus
from typing import Any

import sympy
from sympy.core.cache import clear_cache
from torch.fx.experimental.sym_node import _optimized_add

from speedgate import FullOnly, Variants, benchmark
from speedgate_passes import add

Terms = Sequence[sympy.Expr]


@benchmark(kind=["symbols", "constant", "coefficients"], terms=[100, FullOnly(500)])
def running_sum(kind: str, terms: int) -> Variants:
    """Sum distinct symbols: alone, after a constant, or each times ten."""
    sizes = _sizes(terms)
    summands = {
        "symbols": sizes,
        "constant": [sympy.Integer(7), *sizes],
        "coefficients": [10 * size for size in sizes],
    }
    if kind not in summands:
        raise ValueError(f"kind must be one of {', '.join(summands)}, not {kind!r}")
    return _variants(summands[kind], _with_sympy)


@benchmark(terms=[2000])
def long_sum(terms: int) -> Variants:
    """Sum many distinct symbols, the one case that torch has a fast path for."""
    return _variants(_sizes(terms), FullOnly(_with_sympy))


def _sizes(count: int) -> Terms:
    return [sympy.Symbol(f"s{index}", positive=True, integer=True) for index in range(count)]


def _variants(summands: Terms, with_sympy: Callable[[Terms], Any] | FullOnly) -> Variants:
    def setup() -> Terms:
        # sympy would answer a repeat from its cache. `add` knows sums by identity, so a repeat,
        # which makes new ones, gains nothing from the call before it.
        clear_cache()
        return summands

    return Variants(
        candidate=lambda terms: reduce(add, terms),
        baselines={"sympy": with_sympy, "_optimized_add": _with_torch},
        setup=setup,
        check=_identical,
    )


def _with_sympy(terms: Terms) -> sympy.Expr:
    return reduce(plus, terms)


def _with_torch(terms: Terms) -> sympy.Expr:
    total, distinct = terms[0], False
    for term in terms[1:]:
        distinct, total = _optimized_add(total, term, distinct, False)
    return total


def _identical(actual: sympy.Expr, expected: sympy.Expr) -> bool:
    return (
        type(actual) is type(expected)
        and actual.args == expected.args
        and hash(actual) == hash(expected)
    )
