"""Building sums and maxima one term at a time, as a tracer does with symbolic sizes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add as plus
from typing import Any, TypeVar

import sympy
import torch
from sympy.core.cache import clear_cache
from torch.fx import GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.sym_node import _optimized_add
from torch.utils._sympy.functions import Max

from speedgate import FullOnly, Variants, benchmark
from speedgate_passes import add, maximum, patch_torch

T = TypeVar("T")
Terms = Sequence[sympy.Expr]


@benchmark(kind=["symbols", "constant", "coefficients"], terms=[100, FullOnly(500)])
def running_sum(kind: str, terms: int) -> Variants:
    """Sum distinct symbols: alone, after a constant, or each times ten."""
    return _variants(_summands(kind, terms), _with_sympy)


@benchmark(terms=[2000])
def long_sum(terms: int) -> Variants:
    """Sum many distinct symbols, the one case that torch has a fast path for."""
    return _variants(_sizes(terms), FullOnly(_with_sympy))


@benchmark(kind=[FullOnly("constant"), FullOnly("coefficients")], terms=[2000], steps=[20])
def last_steps(kind: str, terms: int, steps: int) -> Variants:
    """Add the last terms of a sum whose whole chain takes the baselines too long to repeat."""
    if not 0 < steps < terms:
        raise ValueError(f"steps must be between 1 and {terms - 1}, not {steps}")
    summands = _summands(kind, terms)

    def setup() -> Terms:
        start = reduce(add, summands[:-steps])
        clear_cache()
        return [start, *summands[-steps:]]

    return replace(_variants(summands, _with_sympy), setup=setup)


@benchmark(halves=[FullOnly("interleaved"), FullOnly("apart")], terms=[2000])
def join(halves: str, terms: int) -> Variants:
    """Add two running sums of symbols. torch only has to concatenate halves that sort apart."""
    sizes = sorted(_sizes(terms), key=str)
    middle = terms // 2
    layouts = {"interleaved": (sizes[::2], sizes[1::2]), "apart": (sizes[:middle], sizes[middle:])}
    parts = _choose("halves", halves, layouts)

    def setup() -> Terms:
        # Each side starts with what its own chains leave: `add` with indexes, torch with flags.
        sums = [reduce(add, part) for part in parts]
        clear_cache()
        return sums

    return Variants(
        candidate=lambda sums: add(*sums),
        baselines={
            "sympy": _with_sympy,
            "_optimized_add": lambda sums: _optimized_add(sums[0], sums[1], True, True)[1],
        },
        setup=setup,
        check=_identical,
    )


@benchmark(terms=[FullOnly(200)])
def running_max(terms: int) -> Variants:
    """Take the maximum of distinct symbols, one at a time."""
    return Variants(
        candidate=lambda sizes: reduce(maximum, sizes),
        baselines={"Max": lambda sizes: reduce(Max, sizes)},
        setup=partial(_uncached, _sizes(terms)),
        check=_identical,
    )


@benchmark(features=[FullOnly(200)])
def trace(features: int) -> Variants:
    """Trace a model whose sizes depend on its data, with and without `patch_torch`."""
    lengths = torch.arange(features) % 5
    values = torch.arange(float(lengths.sum()))

    def unpatched(inputs: Sequence[torch.Tensor]) -> GraphModule:
        return make_fx(_regroup, tracing_mode="fake")(*inputs)

    def patched(inputs: Sequence[torch.Tensor]) -> GraphModule:
        with patch_torch():
            return unpatched(inputs)

    def check(actual: GraphModule, expected: GraphModule) -> bool:
        # The graph must hold for lengths other than the traced ones.
        others = lengths.roll(1)
        torch.testing.assert_close(actual(values, others), _regroup(values, others))
        return actual.code == expected.code and _recorded(actual) == _recorded(expected)

    return Variants(
        candidate=patched,
        baselines={"unpatched": unpatched},
        setup=partial(_uncached, (values, lengths)),
        check=check,
    )


def _regroup(values: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Reorder the features of a jagged batch, as torchrec's KeyedJaggedTensor does."""
    sizes = lengths.tolist()
    return torch.cat(values.split(sizes)[::-1]) + values.new_ones(sum(sizes))


def _recorded(gm: GraphModule) -> list[Any]:
    """The symbolic value or shape of each node."""
    values = [node.meta.get("val") for node in gm.graph.nodes]
    sizes = [size for value in values for size in getattr(value, "shape", [value])]
    return [size.node.expr for size in sizes if isinstance(size, torch.SymInt)]


def _choose(parameter: str, name: str, options: Mapping[str, T]) -> T:
    if name not in options:
        raise ValueError(f"{parameter} must be one of {', '.join(options)}, not {name!r}")
    return options[name]


def _summands(kind: str, count: int) -> Terms:
    sizes = _sizes(count)
    summands = {
        "symbols": sizes,
        "constant": [sympy.Integer(7), *sizes],
        "coefficients": [10 * size for size in sizes],
    }
    return _choose("kind", kind, summands)


def _uncached(argument: T) -> T:
    # sympy would answer a repeat from its cache. `add` knows sums by identity, so a repeat, which
    # makes new ones, gains nothing from the call before it.
    clear_cache()
    return argument


def _sizes(count: int) -> Terms:
    return [sympy.Symbol(f"s{index}", positive=True, integer=True) for index in range(count)]


def _variants(summands: Terms, with_sympy: Callable[[Terms], Any] | FullOnly) -> Variants:
    return Variants(
        candidate=lambda terms: reduce(add, terms),
        baselines={"sympy": with_sympy, "_optimized_add": _with_torch},
        setup=partial(_uncached, summands),
        check=_identical,
    )


def _with_sympy(terms: Terms) -> sympy.Expr:
    return reduce(plus, terms)


def _with_torch(terms: Terms) -> sympy.Expr:
    # torch would have flagged a sum of symbols that it had built itself.
    total = terms[0]
    distinct = total.is_Add and all(term.is_Symbol for term in total.args)
    for term in terms[1:]:
        distinct, total = _optimized_add(total, term, distinct, False)
    return total


def _identical(actual: sympy.Expr, expected: sympy.Expr) -> bool:
    return (
        type(actual) is type(expected)
        and actual.args == expected.args
        and hash(actual) == hash(expected)
    )
