"""Each operator's formula against eager, on special values too."""

import math
import operator

import pytest
import torch
from torch.fx import symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from speedgate_passes import fuse
from speedgate_passes._fusion import formulas, toolchain
from tests.passes.fusion import assert_identical, empty_cache, normal, run_fused  # noqa: F401

aten = torch.ops.aten
FLOATS = [torch.float32, torch.float64]
SPECIAL = [
    0.0,
    1.0,
    0.5,
    1.5,
    2.5,
    3.0,
    6.0,
    21.0,
    88.0,
    100.0,
    800.0,
    1e-20,
    1e-40,
    1e30,
    math.inf,
]


def unary(names):
    return {name: lambda x, y, name=name: getattr(torch, name)(x) for name in names.split()}


def binary(names):
    return {name: getattr(torch, name) for name in names.split()}


EXACT = {
    **unary("neg abs sign sgn relu floor ceil trunc round frac reciprocal square clone"),
    **unary("isnan isinf zeros_like ones_like logical_not"),
    **binary("add sub mul div eq ne lt le gt ge copysign logical_and logical_or logical_xor"),
    **{f"pow {n}": lambda x, y, n=n: x**n for n in (0, 1, 2, 3, -1, -2)},
    "scalars": lambda x, y: (1 - x) * 0.1 / 3 + 2 / y,
    "negative zero": lambda x, y: x * -0.0,
    "infinite literal": lambda x, y: x - math.inf,
    "trunc division": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
    "clamp": lambda x, y: x.clamp(-1, 2.5),
    "clamp crossed": lambda x, y: x.clamp(2, 1),
    "clamp to nan": lambda x, y: x.clamp(max=math.nan),
    "clamp_min": lambda x, y: x.clamp_min(0.5),
    "clamp_max": lambda x, y: x.clamp_max(0.5),
    "where": lambda x, y: torch.where(x > y, x, 0.1),
    "masked_fill": lambda x, y: x.masked_fill(y < 0, -math.inf),
    "full_like": lambda x, y: torch.full_like(x, 0.1),
    "masks": lambda x, y: (~(x > 0) & (y > 0) | (x == y)) ^ (x < 1),
    "mask arithmetic": lambda x, y: ((x > 0) + (y > 0)) * (x < 3) * y,
    "mask to float": lambda x, y: (x > 0).float() + y.bool() * 2,
    "hardtanh": lambda x, y: functional.relu6(x),
    "leaky_relu": lambda x, y: functional.leaky_relu(x, 0.2),
    "threshold": lambda x, y: aten.threshold(x, 0.5, 7),
    "threshold_backward": lambda x, y: aten.threshold_backward(y, x, 0),
    "leaky_relu_backward": lambda x, y: aten.leaky_relu_backward(y, x, 0.2, False),
    "hardtanh_backward": lambda x, y: aten.hardtanh_backward(y, x, -1, 1.5),
    "native_dropout_backward": lambda x, y: aten.native_dropout_backward(y, x > 0, 1.25),
}
CLOSE = {
    **unary("exp log log1p tanh erf sigmoid sqrt rsqrt"),
    **unary("sin cos tan asin acos atan sinh cosh expm1 exp2 log2 log10"),
    **binary("atan2 hypot pow maximum minimum"),
    **{f"pow {n}": lambda x, y, n=n: x**n for n in (0.5, -0.5, 2.5, 5)},
    **{
        name: lambda x, y, name=name: getattr(functional, name)(x)
        for name in ("silu", "mish", "elu", "softplus", "hardswish", "hardsigmoid")
    },
    **{
        f"{name}_backward": lambda x, y, name=name: getattr(aten, f"{name}_backward")(y, x)
        for name in ("sigmoid", "tanh", "silu", "hardswish", "hardsigmoid")
    },
    "scalar base": lambda x, y: 2**x,
    "alpha": lambda x, y: torch.add(x, y, alpha=3),
    "sub alpha": lambda x, y: torch.sub(x, y, alpha=0.3),
    "rsub alpha": lambda x, y: torch.rsub(x, y, alpha=2),
    "clamp to tensors": lambda x, y: x.clamp(y, y + 1),
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=0.3),
    "addcdiv": lambda x, y: torch.addcdiv(x, x, y, value=0.3),
    "lerp": lambda x, y: torch.lerp(x, y, 0.75),
    "lerp by tensor": lambda x, y: torch.lerp(x, y, y),
    # On contiguous floats eager calls oneDNN, whose gelu(inf) differs from its own.
    "gelu": lambda x, y: functional.gelu(x.clamp(-1e9, 1e9)),
    "gelu tanh": lambda x, y: functional.gelu(x, approximate="tanh"),
    "gelu_backward": lambda x, y: aten.gelu_backward(y.tanh(), x.clamp(-1e9, 1e9)),
    "gelu_backward tanh": lambda x, y: aten.gelu_backward(y.tanh(), x, approximate="tanh"),
    "elu_backward": lambda x, y: aten.elu_backward(y, 1.5, 2, 0.5, False, x),
    "elu_backward from result": lambda x, y: aten.elu_backward(y, 1.5, 2, 0.5, True, x),
    "softplus_backward": lambda x, y: aten.softplus_backward(y, x, 2, 20),
}


def pairs(dtype):
    """Every pair of special values, and ordinary ones; no element falls in eager's scalar tail."""
    special = torch.tensor([*SPECIAL, *(-v for v in SPECIAL), math.nan, 0.3], dtype=dtype)
    ordinary = 2 * normal(2, 1024, dtype=dtype)
    return (
        torch.cat([torch.cartesian_prod(special, special).T, ordinary], dim=1).contiguous().unbind()
    )


def both_ways(table, inputs):
    """Compile a whole table at once, which is much quicker than an operator at a time."""
    gm = make_fx(lambda x, y: {name: call(x, y) for name, call in table.items()})(*inputs)
    fused = fuse(gm, inputs)
    assert {n.target for n in fused.graph.nodes if n.op == "call_function"} == {operator.getitem}
    return run_fused(fused, *inputs), gm(*inputs)


def mismatches(actual, expected, check):
    found = {}
    for name in expected:
        try:
            check(actual[name], expected[name])
        except AssertionError as error:
            found[name] = str(error)
    return found


def assert_close(actual, expected):
    eps = torch.finfo(expected.dtype).eps
    torch.testing.assert_close(actual, expected, rtol=16 * eps, atol=16 * eps, equal_nan=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_arithmetic_gives_the_same_bits_as_eager(dtype):
    assert mismatches(*both_ways(EXACT, pairs(dtype)), assert_identical) == {}


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_agree_with_eager(dtype):
    assert mismatches(*both_ways(CLOSE, pairs(dtype)), assert_close) == {}


def test_a_cpu_without_avx2_gets_the_same_results(monkeypatch):
    monkeypatch.setattr(toolchain, "vector_bytes", lambda: 16)
    exact = {name: EXACT[name] for name in ("round", "floor", "clamp", "masks", "where", "isnan")}
    close = {name: CLOSE[name] for name in ("exp", "log", "tanh", "erf", "sqrt", "sin", "pow")}
    x, y = pairs(torch.float32)
    for inputs in [(x, y), (x.double(), y.double())]:
        actual, expected = both_ways(exact | close, inputs)
        assert mismatches(actual, {name: expected[name] for name in exact}, assert_identical) == {}
        assert mismatches(actual, {name: expected[name] for name in close}, assert_close) == {}


def test_every_formula_is_tested():
    x, y = pairs(torch.float32)
    calls = [*EXACT.values(), *CLOSE.values()]
    graph = make_fx(lambda x, y: [call(x, y) for call in calls])(x, y).graph
    assert {getattr(node.target, "_opname", "") for node in graph.nodes} >= formulas.OPERATORS


@pytest.mark.parametrize("dtype", FLOATS)
def test_elementary_functions_are_within_three_units_in_the_last_place(dtype):
    mpmath = pytest.importorskip("mpmath")
    names = ["exp", "log", "log1p", "tanh", "erf"]
    info, count = torch.finfo(dtype), 400
    wide = torch.logspace(math.log10(info.tiny * info.eps), 2.8, count, dtype=torch.float64)
    x = torch.cat([wide, -wide[-40:], 2 * normal(count), torch.linspace(-745, 709, count)]).to(
        dtype
    )
    table = unary(" ".join(names))
    actual, expected = both_ways(table, (x, x))
    for name in names:
        finite = expected[name].isfinite()
        assert torch.equal(actual[name].isfinite(), finite)
        with mpmath.workprec(100):
            for at, ours in zip(x[finite].tolist(), actual[name][finite].tolist(), strict=True):
                true = getattr(mpmath, name)(at)
                unit = 2.0 ** (math.frexp(max(abs(float(true)), info.tiny))[1] - 1) * info.eps
                assert abs(ours - true) <= 3 * mpmath.mpf(unit), (name, at)


def test_odd_functions_keep_the_sign_of_zero():
    zeros = torch.tensor([0.0, -0.0])
    assert_identical(*both_ways(unary("tanh erf log1p sqrt rsqrt sin expm1"), (zeros, zeros)))


def test_types_are_promoted_as_in_eager():
    def mixed(single, double, small, large, flag, point):
        return (
            (single + double) * small,
            single * point + 0.1,
            (small + large) * 3 - flag * small,
            small / large,
            small * 0.5 + flag,
            small + 2**31 - 1,
            large * 2**40 > single,
            small >= 0.5,
            single == 0.1,
            large.clamp(-3, 4).abs() & small,
            torch.where(flag, small, double).float(),
            torch.maximum(large, small).relu().int(),
            (flag + flag).long() - small.sign(),
            (flag == (single > 0)) * point,
        )

    whole = (normal(37, seed=1) * 9).int()
    inputs = normal(37), normal(37, seed=2).double(), whole, whole.flip(0).long(), whole > 0
    inputs += (torch.tensor(0.1, dtype=torch.float64),)
    inputs[0][0] = 0.1
    fused = fuse(symbolic_trace(mixed), inputs)
    assert {n.target for n in fused.graph.nodes if n.op == "call_function"} == {operator.getitem}
    assert_identical(run_fused(fused, *inputs), mixed(*inputs))


def test_a_library_function_works_on_floats_in_a_loop_with_doubles():
    x, y = normal(50), normal(50, seed=1, dtype=torch.float64)
    actual, expected = both_ways({"": lambda x, y: x.sin() * x.abs() ** x + y}, (x, y))
    torch.testing.assert_close(actual, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x.long(),
        lambda x: torch.div(x, 0.3, rounding_mode="floor"),
        lambda x: x.round(decimals=1),
        lambda x: x * 1j,
        lambda x: x.half(),
        lambda x: x.lgamma(),
    ],
)
def test_an_operator_without_a_formula_runs_between_two_groups(call):
    def program(x):
        return call(x * 3 + 1).abs().float() * 3 + 1

    x = normal(20)
    assert_identical(run_fused(fuse(symbolic_trace(program), [x]), x), program(x))
