import math
import operator

import pytest
import torch
from hypothesis import given

import speedgate_kernels
from speedgate_kernels import _compare, eq, ge, lt
from tests.kernels.common import FLOATS, examples
from tests.kernels.pointwise_cases import assert_same_layout, pairs

NAMES = ["eq", "ne", "lt", "gt", "le", "ge"]
NATIVE = [*FLOATS, torch.int32, torch.int64]


@pytest.fixture(autouse=True)
def _native_at_any_size(monkeypatch):
    monkeypatch.setattr(_compare, "_MIN_ITEMS", 0)


def assert_as_torch(name, input, other):
    actual = getattr(speedgate_kernels, name)(input, other)
    expected = getattr(torch, name)(input, other)
    assert actual.dtype == torch.bool
    assert_same_layout(actual, expected)
    # As bytes, since a true of 255 would pass for a bool.
    assert actual.view(torch.uint8).equal(expected.view(torch.uint8)), (name, input, other)


@examples(80)
@given(pair=pairs([*NATIVE, torch.int8, torch.float16]))
def test_broadcasts_promotes_and_lays_out_as_torch(isa, pair):
    for name in NAMES:
        assert_as_torch(name, *pair)


@pytest.mark.parametrize("dtype", NATIVE)
def test_every_pair_of_special_values_compares_as_in_python(isa, dtype):
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        values = [
            math.nan,
            math.inf,
            -math.inf,
            0.0,
            -0.0,
            1,
            1 + info.eps,
            info.tiny / 2,
            info.min,
        ]
    else:
        info = torch.iinfo(dtype)
        values = [info.min, info.min + 1, -1, 0, 1, info.max // 2 + 1, info.max - 1, info.max]
    tensor = torch.tensor(values, dtype=dtype)
    for name in NAMES:
        expected = [[getattr(operator, name)(a, b) for b in values] for a in values]
        assert getattr(speedgate_kernels, name)(tensor[:, None], tensor).tolist() == expected


@pytest.mark.parametrize("dtype", [*NATIVE, torch.uint8, torch.bool])
def test_a_scalar_that_does_not_fit_is_converted_as_by_torch(dtype):
    whole = [-1, 0, 1, 256, 257, 2**24, 2**24 + 1, 2**32 + 1, 2**60 + 2**36 + 1, 2**63 - 1]
    real = [0.1, 1.0, 1 + 2**-8 + 2**-40, 2.0**24, 1e300, -1e300, 1e-300, math.inf, math.nan]
    input = torch.tensor(whole).to(dtype)
    if dtype.is_floating_point:
        input = torch.cat([input, torch.tensor(real, dtype=torch.float64).to(dtype)])
    others = [*whole, *real, torch.tensor(0.1, dtype=torch.float64), torch.tensor(2**32 + 1), True]
    for other in others:
        for name in NAMES:
            assert_as_torch(name, input, other)


def test_scalars_beyond_int64_and_complex_ones():
    assert_as_torch("lt", torch.tensor([1e19, 2e19]), 2**64 - 1)
    assert_as_torch("eq", torch.tensor([1.0, 2.0]), 1 + 0j)
    with pytest.raises(OverflowError):
        eq(torch.ones(2), 2**70)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_operands_on_any_thread_count(threads, set_threads):
    set_threads(threads)
    x = torch.randn(7, 33, 20, 11)
    last = x.contiguous(memory_format=torch.channels_last)
    for other in [0.5, x.flip(0), last.flip(1), x[0], x[:1, :, :1, :1].clone(), x[..., :1]]:
        assert_as_torch("lt", x, other)
        assert_as_torch("ge", last, other)


def test_only_small_inputs_are_left_to_torch(monkeypatch):
    monkeypatch.undo()
    for items, expected in [(10, "aten::lt"), (2_708 * 16, "speedgate::compare_scalar")]:
        x = torch.ones(items)
        with torch.autograd.profiler.profile() as profile:
            assert lt(x, 2).all()
        assert profile.function_events[0].name == expected


def test_mistakes_are_named():
    with pytest.raises(RuntimeError, match=r"shapes \(2, 3\) and \(2,\) do not broadcast"):
        eq(torch.ones(2, 3), torch.ones(2))
    with pytest.raises(TypeError, match="str"):
        eq(torch.ones(2), "1")
    with pytest.raises(ValueError, match="relation is 'add'"):
        torch.ops.speedgate.compare(torch.ones(2), torch.ones(2), "add")


def test_another_device_and_inputs_with_gradients():
    assert lt(torch.ones(2, 3, device="meta"), 1).shape == (2, 3)
    out = lt(torch.tensor([[0.0, 2.0], [0.0, 2.0]], requires_grad=True).T, 1)
    assert out.tolist() == [[True, True], [False, False]]


def test_opcheck():
    x = torch.randn(4, 3).T
    torch.library.opcheck(torch.ops.speedgate.compare.default, (x, torch.randn(4), "le"))
    torch.library.opcheck(torch.ops.speedgate.compare_scalar.default, (x, 0.5, "ne"))


def test_compiles_to_one_graph_with_dynamic_shapes():
    def masks(x):
        return lt(x, x[0]), ge(x, 0.5), eq(x.long(), x.size(0) - 4)

    torch.compiler.reset()
    compiled = torch.compile(masks, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (5, 4):
        x = torch.randn(rows, 3) * 2
        torch.testing.assert_close(compiled(x), (x < x[0], x >= 0.5, x.long() == rows - 4))
