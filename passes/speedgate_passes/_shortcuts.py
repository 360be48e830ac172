"""Faster versions of the functions that tracing spends its time in, with the same results."""

from __future__ import annotations

import functools
import inspect
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import sympy
import torch
from sympy import Add, Eq, Ge, Integer, Lt, S, Symbol
from torch.fx.experimental import symbolic_shapes
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from ._linear import LinearComparison
from ._signs import facts_difference, inherit_facts, is_sum_of_like_symbols

Trials = list[tuple[Any, ...]]


def _evaluate_static(original: Callable[..., Any]) -> Callable[..., Any]:
    """Decide a comparison of linear sums from its symbols' bounds, in Python's integers."""

    def evaluate(expr: Any, symbol_info: Any, unbacked_only: bool, size_oblivious: bool) -> Any:
        comparison = None if size_oblivious else LinearComparison.of(expr)
        bounds = {}
        for symbol, values, hint, _ in symbol_info if comparison else ():
            is_replaced = hint is None or (isinstance(hint, Integer) and not unbacked_only)
            if is_replaced and values and values.is_int and isinstance(values.lower, Integer):
                upper = values.upper.p if isinstance(values.upper, Integer) else math.inf
                bounds[symbol] = values.lower.p, upper
        if not comparison or len(bounds) < len(symbol_info) or not comparison.has_no_gaps():
            return original(expr, symbol_info, unbacked_only, size_oblivious)
        if (answer := comparison.decide(bounds)) is not None:
            return S.true if answer else S.false
        if not unbacked_only:
            return None
        # torch returns the question itself, in symbols of its own that each start at 1.
        shifts = {s: (_stand_in(n), low - 1) for n, (s, (low, _)) in enumerate(bounds.items())}
        return comparison.substitute(shifts).canonical()

    return evaluate


@functools.cache
def _stand_in(index: int) -> Symbol:
    return Symbol(f"evaluate_static_shape_{index}", positive=True, integer=True)


def _canonicalize(original: Callable[..., Any]) -> Callable[..., Any]:
    """Rearrange a comparison of linear sums by its coefficients, without sympy's arithmetic."""

    def canonicalize(expr: Any) -> Any:
        comparison = LinearComparison.of(expr)
        return comparison.canonical() if comparison else original(expr)

    return canonicalize


def _is_nonneg_sum(original: Callable[..., Any]) -> Callable[..., Any]:
    """Compare the terms' lower bounds as Python's integers, not as sympy's."""

    def is_nonneg_sum(self: Any, expr: Any) -> Any:
        if type(expr) is not Add:
            return original(self, expr)
        try:
            ranges = self.var_to_range
            return all(ranges[term].lower.p >= 0 for term in expr.args)
        except (KeyError, AttributeError):
            # A term is no symbol, or has no finite bound.
            return original(self, expr)

    return is_nonneg_sum


def _trace(original: Callable[..., Any]) -> Callable[..., Any]:
    """Give a trace one large piece of Python's call stack.

    CPython grows that stack 16 KiB at a time, and unmaps each piece as soon as it is left. A trace
    goes in and out of deep calls all the time, and can spend a third of its time on page faults.
    """

    def trace(self: Any, root: Any, concrete_args: Any = None) -> Any:
        return original(self, root, concrete_args)

    # A piece's size is a power of two. This frame needs one of 1 MiB, and leaves half of it free.
    trace.__code__ = trace.__code__.replace(co_stacksize=1 << 16)
    return trace


def _free_symbols(original: Callable[..., Any]) -> Callable[..., Any]:
    """The symbols of a sum of distinct symbols are its terms."""

    def free_symbols(self: Any) -> Any:
        return set(self._args) if is_sum_of_like_symbols(self) else original(self)

    return free_symbols


_A, _B, _C, _D = sympy.symbols("u:4", integer=True)


def _comparison_trials() -> Trials:
    sides = ((_A, 2), (0, _A), (_A + _B, 4), (4 * _A + 6, 2 * _B), (_A * _B, 3))
    return [(relation(*each, evaluate=False),) for each in sides for relation in (Eq, Lt, Ge)]


def _static_trials() -> Trials:
    info = symbolic_shapes._SymbolInfo
    return [
        (expr, tuple(info(s, bounds, None, True) for s in expr.free_symbols), unbacked_only, False)
        for (expr,) in _comparison_trials()[:9]
        for bounds in (ValueRanges(0, int_oo), ValueRanges(2, 9))
        for unbacked_only in (False, True)
    ]


def _sum_trials() -> Trials:
    shapes = symbolic_shapes.ShapeEnv()
    for symbol, bound in {_A: 0, _B: 3, _C: -1, _D: -int_oo}.items():
        shapes.var_to_range[symbol] = ValueRanges(bound, int_oo)
    return [(shapes, _A + other) for other in (_B, _C, _D, _B + 1, -1, -_B)]


def _symbol_trials() -> Trials:
    inherit_facts(total := _A + _B, _A, _B)
    return [(total,), (total + 1,)]


class Shortcut(NamedTuple):
    owner: Any
    name: str
    wrap: Callable[[Callable[..., Any]], Callable[..., Any]]
    trials: Callable[[], Trials]
    """Arguments on which it must agree with the original before it is used."""


SHORTCUTS = [
    Shortcut(symbolic_shapes, "_maybe_evaluate_static_worker", _evaluate_static, _static_trials),
    Shortcut(symbolic_shapes, "_canonicalize_bool_expr_impl", _canonicalize, _comparison_trials),
    Shortcut(symbolic_shapes.ShapeEnv, "_is_nonneg_sum", _is_nonneg_sum, _sum_trials),
    Shortcut(Add, "free_symbols", _free_symbols, _symbol_trials),
    Shortcut(torch.fx.Tracer, "trace", _trace, list),
]


def usable_shortcuts() -> list[tuple[Any, str, Any]]:
    """Which attribute of what to set to what. It warns of each shortcut that does not fit."""
    usable = []
    if difference := facts_difference():
        _warn("the signs of sums", difference)
    for shortcut in SHORTCUTS:
        found: Any = getattr(shortcut.owner, shortcut.name, None)
        original: Any = found.fget if isinstance(found, property) else found
        if difference := _difference(shortcut, original):
            _warn(shortcut.name, difference)
            continue
        ours = shortcut.wrap(original)
        usable.append(
            (shortcut.owner, shortcut.name, ours if original is found else property(ours))
        )
    return usable


def _warn(part: str, difference: str) -> None:
    warnings.warn(
        f"patch_torch does not speed up {part} in torch {torch.__version__}"
        f" and sympy {sympy.__version__}: {difference}",
        RuntimeWarning,
        stacklevel=6,
    )


@functools.cache
def _difference(shortcut: Shortcut, original: Any) -> str | None:
    if original is None:
        return "it is missing"
    ours = shortcut.wrap(original)
    try:
        parameters = list(inspect.signature(original).parameters)
        if parameters != list(inspect.signature(ours).parameters):
            return f"it takes ({', '.join(parameters)})"
        if any(ours(*arguments) != original(*arguments) for arguments in shortcut.trials()):
            return "a trial gives another result"
    except Exception as error:
        return f"a trial raised {error!r}"
    return None
