import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from speedgate_kernels import _native, elu, elu_backward
from tests.kernels.common import FLOATS, assert_same_bits, examples
from tests.kernels.pointwise_cases import assert_same_layout, pairs

ALPHAS = st.sampled_from([1.0, 0.3, 2, 0.0])


def reference(x, alpha=1.0):
    return torch.where(x < 0, alpha * x.double().expm1(), x.double())


def slope(x, alpha=1.0):
    return torch.where(x > 0, 1, alpha * x.double().exp())


def ulps(actual, exact):
    info = torch.finfo(actual.dtype)
    binade = torch.frexp(exact.abs().clamp(min=info.tiny)).exponent - 1
    return ((actual.double() - exact).abs() / 2.0 ** binade.double() / info.eps).max().item()


@examples(40)
@given(pair=pairs(FLOATS), alpha=ALPHAS)
def test_matches_float64_at_any_strides(isa, pair, alpha):
    grad, x = pair
    out = elu(x, alpha)
    assert_close(out, reference(x, alpha).to(x.dtype))
    assert_same_layout(out, torch.nn.functional.elu(x, alpha))

    stock = torch.ops.aten.elu_backward(grad, alpha, 1, 1, False, x)
    out = elu_backward(grad, x, alpha)
    from_result = elu_backward(grad, x, alpha, is_result=True)
    assert_same_layout(out, stock)
    grad, x = grad.to(stock.dtype).double(), x.to(stock.dtype).double()
    assert_close(out, (grad * slope(x, alpha)).to(stock.dtype))
    assert_close(from_result, (grad * torch.where(x > 0, 1, x + alpha)).to(stock.dtype))


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 1.1), (torch.float64, 2)])
def test_is_accurate_from_subnormal_inputs_to_subnormal_slopes(isa, dtype, bound):
    # In float64 the reference has an error of its own.
    least = math.log2(torch.finfo(dtype).tiny * torch.finfo(dtype).eps)
    magnitudes = torch.logspace(least, 12, 20_000, base=2, dtype=dtype)
    x = -torch.cat([magnitudes, torch.rand(20_000, dtype=dtype) * 2, torch.arange(0, 760, 0.03)])
    assert ulps(elu(x), reference(x)) <= bound
    assert ulps(elu_backward(torch.ones_like(x), x), slope(x)) <= bound


def test_every_bfloat16_is_the_rounded_float32_result(isa):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.bfloat16)
    grad = torch.randn_like(x)
    assert_same_bits(elu(x, 0.3), elu(x.float(), 0.3).bfloat16())
    assert_same_bits(
        elu_backward(grad, x, 0.3), elu_backward(grad.float(), x.float(), 0.3).bfloat16()
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_special_values(isa, dtype):
    def tensor(*values):
        return torch.tensor(values, dtype=dtype)

    x = tensor(math.nan, -math.nan, math.inf, -math.inf, 0.0, -0.0, 1e30, -1e30)
    out = elu(x, 512)
    assert_same_bits(out, tensor(math.nan, math.nan, math.inf, -512, 0, 0, 1e30, -512))
    assert out[4:6].signbit().tolist() == [False, True]
    slopes = tensor(math.nan, math.nan, 1, 0, 512, 512, 1, 0)
    assert_same_bits(elu_backward(torch.ones_like(x), x, 512), slopes)
    assert_same_bits(elu_backward(torch.ones_like(x), out, 512, is_result=True), slopes)


def test_a_negative_alpha():
    x = torch.randn(9, requires_grad=True)
    out = elu(x, -2.0)
    assert_close(out, reference(x, -2).float())
    assert_close(torch.autograd.grad(out.sum(), x)[0], slope(x, -2).float())
    with pytest.raises(ValueError, match="does not tell the sign"):
        elu_backward(x, out, -2.0, is_result=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_bits_depend_on_neither_position_nor_threads(isa, dtype, set_threads):
    grad, x = torch.randn(2, 30_001, dtype=dtype)
    set_threads(1)
    forward, backward = elu(x), elu_backward(grad, x)
    set_threads(3)
    for part in [slice(None), slice(3, None), slice(5, 6), slice(1, 66), slice(None, None, 3)]:
        assert elu(x[part]).equal(forward[part])
        assert elu_backward(grad[part], x[part]).equal(backward[part])


def test_other_dtypes_and_devices():
    x = torch.randn(5, dtype=torch.float16)
    assert_close(elu(x), reference(x).half())
    assert_close(elu_backward(x, x), (x * slope(x)).half())
    assert elu(x.to("meta")).shape == elu_backward(x.to("meta"), x.to("meta")).shape == (5,)


def test_mistakes_are_named():
    whole, real = torch.ones(3, dtype=torch.int64), torch.ones(3)
    with pytest.raises(TypeError, match=r"input must hold floats, not torch\.int64"):
        elu(whole)
    with pytest.raises(TypeError, match="grad_output must hold floats"):
        elu_backward(whole, real)
    with pytest.raises(TypeError, match="must hold floats"):
        elu_backward(whole, whole)
    with pytest.raises(RuntimeError, match=r"shapes \(3,\) and \(4,\) do not broadcast"):
        elu_backward(real, torch.ones(4))


@pytest.mark.parametrize(
    "walk",
    [(), ((6, 1),), ((3, 1),), ((3, 2), (2, 0)), ((3, -1), (2, 0)), ((0, 1),), ((6, 2**62),)],
)
def test_the_native_loop_refuses_a_walk_that_does_not_fit(walk):
    short, full = torch.ones(4), torch.ones(6)
    with pytest.raises(ValueError, match="a walk"):
        _native.elu_backward(short, walk, full, (), torch.empty(6), 1.0, False, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda _, x: elu(x, 0.7),
        lambda grad, x: elu_backward(grad, x, 0.7),
        lambda grad, x: elu_backward(grad, x, 0.7, is_result=True),
    ],
    ids=["elu", "backward", "from_result"],
)
def test_first_and_second_derivatives(function):
    grad = torch.randn(3, dtype=torch.float64, requires_grad=True)
    x = torch.tensor([[-2, 0.5, -0.1], [1, -0.6, 3]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(function, (grad, x), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, (grad, x))


def test_the_gradient_survives_saturation_and_a_change_to_the_result():
    x = torch.tensor([-30.0, 2.0], requires_grad=True)
    elu(x).mul_(2).sum().backward()
    assert_close(x.grad, torch.tensor([2 * math.exp(-30), 2]), rtol=1e-6, atol=0)


def test_opcheck():
    grad, x = torch.randn(3, 4, requires_grad=True), torch.randn(4, 3).T.requires_grad_()
    torch.library.opcheck(torch.ops.speedgate.elu.default, (x, 0.5))
    torch.library.opcheck(torch.ops.speedgate.elu_backward.default, (grad, x, 0.5, False))


def test_compiles_to_one_graph_with_dynamic_shapes():
    def layer(x):
        return elu_backward(x, elu(x, 2), 2, is_result=True).sum()

    torch.compiler.reset()
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (6, 4):
        x = torch.randn(rows, 3, requires_grad=True)
        actual, expected = compiled(x), layer(x)
        assert_close(actual, expected)
        assert_close(torch.autograd.grad(actual, x), torch.autograd.grad(expected, x))
