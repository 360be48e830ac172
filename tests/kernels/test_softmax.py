import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from speedgate_kernels import AggregationPlan, softmax
from tests.kernels.common import FLOATS, assert_same_bits

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is dep")


@pytest.fixture(params=["index", "plan"])
def prepare(request):
    if request.param == "index":
        return torch.clone
    return lambda index: AggregationPlan(torch.stack([index, index]))


def plain(src, index):
    out = torch.zeros(src.shape, dtype=torch.float64)
    for row in set(index.tolist()):
        out[index == row] = src[index == row].double().softmax(0)
    return out.to(src.dtype)


def with_gradient(function, src, index):
    src = src.clone().requires_grad_()
    out = function(src, index)
    upstream = (torch.arange(out.numel()) % 3).view_as(out).to(out.dtype)
    return out, *torch.autograd.grad(out, src, upstream)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(), (4,), (7,), (2, 10), (0,)])
def test_results_and_gradients_match_a_plain_loop(isa, prepare, dtype, shape):
    src, index = (5 * torch.randn(60, *shape)).to(dtype), torch.randint(9, (60,)) * 2
    assert_close(with_gradient(softmax, src, prepare(index)), with_gradient(plain, src, index))


def test_many_edges_give_the_same_bits_on_any_thread_count(prepare, set_threads):
    src, index = torch.randn(50_000, 3), (torch.rand(50_000) ** 3 * 50).int()
    set_threads(1)
    expected = with_gradient(softmax, src, index)
    assert_close(expected, with_gradient(plain, src, index), rtol=1e-4, atol=1e-7)
    set_threads(3)
    assert_same_bits(with_gradient(softmax, src, prepare(index)), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_special_values_are_treated_as_by_torch(isa, dtype):
    inf, nan = math.inf, math.nan
    pairs = [[-inf, 1], [1e30, -1e30], [-inf, -inf], [inf, 0], [nan, 0], [0, nan], [-80, 0]]
    src = torch.tensor(pairs, dtype=dtype)
    out = softmax(src.flatten(), torch.arange(len(pairs)).repeat_interleave(2))
    assert_close(out.view(-1, 2), src.softmax(1), equal_nan=True, atol=0, rtol=1e-6)


def test_derivatives_match_finite_differences(isa, prepare):
    src, index = torch.randn(6, 2).double().requires_grad_(), prepare(torch.randint(3, (6,)))
    assert gradcheck(lambda src: softmax(src, index), src, check_forward_ad=True)
    assert gradgradcheck(lambda src: softmax(src, index), src)


def test_another_dimension_and_no_edges(prepare):
    src, index = torch.randn(3, 8), torch.randint(3, (8,))
    assert_close(softmax(src, prepare(index), -1), plain(src.T, index).T)
    assert softmax(src[:, :0], prepare(index[:0]), 1).shape == (3, 0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"dim_size": 2}, IndexError, r"index\[1\] is 2, but .* dim_size, which is 2"),
        ({"index": torch.tensor([0, -1, 1])}, IndexError, r"index\[1\] is -1"),
        ({"index": torch.tensor([0, 1])}, ValueError, "one entry for each slice"),
        ({"index": torch.zeros(3)}, TypeError, "int32 or int64"),
        ({"src": torch.arange(3)}, TypeError, "must hold floats"),
        ({"dim": 1}, IndexError, "src has 1 dimensions"),
    ],
)
def test_bad_arguments_are_explained(change, error, message):
    with pytest.raises(error, match=message):
        softmax(**{"src": torch.ones(3), "index": torch.tensor([0, 2, 1])} | change)
