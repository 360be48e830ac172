import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from speedgate_kernels import scatter

# torch loads its forward-mode formulas with a function that it has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")

INDEX = torch.tensor([3, 0, 3, 1, 3, 0])


def gradient(values, reduce, upstream=1.0, dtype=torch.float32):
    """The gradient of reducing all the values to one."""
    src = torch.tensor(values, dtype=dtype, requires_grad=True)
    out = scatter(src, torch.zeros(len(values), dtype=torch.int32), reduce=reduce)
    return torch.autograd.grad(out, src, torch.full_like(out, upstream))[0].tolist()


@pytest.mark.parametrize(
    ("shape", "index", "dim"),
    [((6,), INDEX, 0), ((2, 6, 2), INDEX.int(), 1), ((3, 2), INDEX.view(3, 2), 0)],
)
def test_derivatives_match_finite_differences(reduce, shape, index, dim):
    src = torch.randn(shape, dtype=torch.float64, requires_grad=True)

    def function(src):
        return scatter(src, index, dim, 5, reduce)

    assert gradcheck(function, src, check_forward_ad=reduce != "prod")
    assert gradgradcheck(function, src)


def test_forward_mode_refuses_a_product():
    with pytest.raises(NotImplementedError, match="no forward-mode"):
        torch.func.jacfwd(lambda src: scatter(src, INDEX, reduce="prod"))(torch.ones(6))


@pytest.mark.parametrize("zeros", [[0], [0, 2], [0, 2, 4], [3]])
def test_a_product_with_zeros_has_exact_derivatives(zeros):
    src = torch.randn(6, dtype=torch.float64)
    src[zeros] = 0
    for check in (gradcheck, gradgradcheck):
        assert check(lambda src: scatter(src, INDEX, reduce="prod"), src.requires_grad_())


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod"])
def test_complex_gradients(reduce):
    src = torch.randn(6, dtype=torch.complex128, requires_grad=True)
    assert gradcheck(lambda src: scatter(src, INDEX, reduce=reduce), src)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_ties_share_the_gradient_evenly(dtype):
    assert gradient([2, 2, 1], "max", -1, dtype) == [-0.5, -0.5, 0]
    assert gradient([1] * 512, "min", 512, dtype) == [1] * 512


def test_an_extremum_of_zero_does_not_tie_with_the_empty_value():
    assert gradient([0, -1], "max") == [1, 0]
    through_func = torch.func.grad(lambda src: scatter(src, INDEX[:1], reduce="max").sum())
    assert through_func(torch.zeros(1)).tolist() == [1]


def test_a_nan_extremum_sends_its_gradient_to_the_nans():
    assert gradient([1, math.nan, math.inf, math.nan], "max") == [0, 0.5, 0, 0.5]


def test_an_infinite_gradient_does_not_reach_the_losers():
    assert gradient([1, 2], "max", math.inf) == [0, math.inf]


def test_changing_the_index_before_backward_is_an_error(reduce):
    index = INDEX.clone()
    out = scatter(torch.randn(6, requires_grad=True), index, reduce=reduce)
    index[0] = 99
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sum().backward()


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod"])
def test_the_result_may_be_changed_in_place(reduce):
    src = torch.rand(6, 2, requires_grad=True)
    scatter(src, INDEX, reduce=reduce).relu_().sum().backward()
    assert src.grad.isfinite().all()


def test_a_graph_without_edges_has_an_empty_gradient(reduce):
    src = torch.empty(0, 3, requires_grad=True)
    scatter(src, INDEX[:0], 0, 2, reduce).sum().backward()
    assert src.grad.shape == (0, 3)


def test_vmap(reduce):
    src = torch.randn(4, 6, 2)
    batched = torch.vmap(lambda one: scatter(one, INDEX, 0, 5, reduce))(src)
    assert_close(batched, scatter(src, INDEX, 1, 5, reduce))


def test_opcheck(reduce):
    src = torch.randn(6, 3, requires_grad=True)
    torch.library.opcheck(torch.ops.speedgate.scatter.default, (src, INDEX, 5, reduce))


@pytest.mark.parametrize(("reduce", "dim_size"), [("max", 5), ("mean", None)])
def test_compiles_to_one_graph_with_dynamic_shapes(reduce, dim_size):
    def layer(src, index):
        return scatter(src.sin(), index, dim_size=dim_size, reduce=reduce).cos().sum()

    torch.compiler.reset()
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for entries in (6, 4):
        src = torch.randn(entries, 3, requires_grad=True)
        actual, expected = compiled(src, INDEX[:entries]), layer(src, INDEX[:entries])
        assert_close(actual, expected)
        assert_close(torch.autograd.grad(actual, src), torch.autograd.grad(expected, src))
