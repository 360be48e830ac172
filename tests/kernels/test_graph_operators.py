"""What gather, scatter, aggregate, spmm and segment_reduce have in common."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from tests.kernels.common import FLOATS, assert_same_bits, examples
from tests.kernels.graphs import (
    FUSED,
    WAYS,
    Graph,
    by_aggregate,
    by_plan,
    by_scatter,
    by_segments,
    graphs,
    plain,
    random_graph,
    with_gradients,
)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR", "ignore:`torch.jit.script` is dep")


def assert_near(actual, expected):
    """Within a few roundings of the largest value, since gradients are sums that may cancel."""
    for ours, right in zip(actual, expected, strict=True):
        scale = 1 + right.detach().nan_to_num(0, 0, 0).abs().max().item() if right.numel() else 0
        slack = 16 * torch.finfo(right.dtype).eps if right.dtype != torch.bfloat16 else 2**-6
        assert_close(ours, right, rtol=0, atol=slack * scale, equal_nan=True)


@examples(25)
@given(graph=graphs())
def test_results_match_a_plain_loop(isa, reduce, graph):
    expected = plain(graph, reduce)
    for way in WAYS:
        assert_close(way(graph, reduce), expected, equal_nan=True)


@examples(15)
@given(graph=graphs(specials=()))
def test_gradients_match_a_plain_loop_with_ties_and_zeros(isa, reduce, graph):
    expected = with_gradients(plain, graph, reduce)
    for way in FUSED if graph.x.dtype == torch.bfloat16 else WAYS:
        assert_near(with_gradients(way, graph, reduce), expected)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@examples(15)
@given(graph=graphs())
def test_a_gradient_that_is_to_be_differentiated_has_the_same_value(reduce, graph):
    for way in (by_aggregate, by_plan, by_segments):
        assert_near(with_gradients(way, graph, reduce, True), with_gradients(way, graph, reduce))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_every_width_reaches_its_last_column_and_counts_it_once(isa, dtype, reduce):
    edge_index = torch.tensor([[0, 1, 2, 1], [1, 1, 0, 0]])
    for width in [*range(36), 47, 63, 64, *range(65, 127, 8), 100, 127, 128, 129, 255]:
        x = torch.randint(-1, 2, (3, width))
        graph = Graph(x, torch.tensor([1, -1, 2, 1]), edge_index, 3).to(dtype)
        assert_same_bits(
            with_gradients(by_plan, graph, reduce), with_gradients(plain, graph, reduce)
        )


@pytest.mark.parametrize(
    ("width", "dtype"),
    [(1, torch.float64), (5, torch.float32), (37, torch.float32), (9, torch.bfloat16)],
)
def test_large_inputs_give_the_same_bits_on_any_thread_count(reduce, width, dtype, set_threads):
    graph = random_graph(3000, 40, 70_000, width, dtype=dtype)
    if reduce == "prod":
        graph = replace(graph, x=1 + (graph.x - 1) / 8, weights=1 + (graph.weights - 1) / 8)
    set_threads(1)
    expected = with_gradients(by_aggregate, graph, reduce)
    slack = 1e-2 if dtype == torch.bfloat16 else 1e-3
    assert_close(expected[0], plain(graph, reduce), rtol=slack, atol=0)
    for threads in (2, 5):
        set_threads(threads)
        assert_same_bits(with_gradients(by_aggregate, graph, reduce), expected)
        assert_same_bits(with_gradients(by_plan, graph, reduce), expected)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_gradients_of_a_graph_that_spans_many_tasks(way, reduce):
    graph = random_graph(500, 30, 20_000, 12)
    assert_close(with_gradients(way, graph, reduce), with_gradients(plain, graph, reduce))


@pytest.mark.parametrize("way", WAYS)
def test_derivatives_match_finite_differences(way, reduce):
    graph = random_graph(4, 4, 6, 2)
    inputs = (graph.x.requires_grad_(), graph.weights.requires_grad_())

    def function(x, weights):
        return way(replace(graph, x=x, weights=weights), reduce)

    is_sparse = way.__name__ == "by_spmm"
    assert gradcheck(function, inputs, check_forward_ad=reduce != "prod" and not is_sparse)
    assert gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("way", FUSED)
@pytest.mark.parametrize("reduce", ["sum", "prod"])
def test_complex_gradients(way, reduce):
    graph = random_graph(3, 3, 5, 2)
    inputs = [(each + 1j * each.flip(0)).requires_grad_() for each in (graph.x, graph.weights)]
    assert gradcheck(lambda x, w: way(replace(graph, x=x, weights=w), reduce), inputs)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.int64])
def test_dtypes_without_a_native_kernel(way, reduce, dtype):
    graph = random_graph(5, 4, 9, 3)
    graph = replace(graph, x=torch.randint(-2, 3, (5, 3)), weights=torch.randint(1, 3, (9,)))
    out = way(graph.to(dtype), reduce)
    assert out.dtype == (torch.float32 if (reduce, dtype) == ("mean", torch.int64) else dtype)
    assert_close(out, plain(graph.to(out.dtype), reduce))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_strided_inputs(way, dtype):
    graph = random_graph(70, 9, 50, 21, dtype=dtype)
    expected = way(graph, "max")
    weights = graph.weights.repeat_interleave(2)[::2]
    edge_index = graph.edge_index.T.contiguous().T
    for x in (graph.x.T.contiguous().T, graph.x.repeat(1, 2)[:, :21]):
        assert_same_bits(way(Graph(x, weights, edge_index, 9), "max"), expected)


@pytest.mark.parametrize("way", WAYS)
def test_a_nan_extremum_sends_its_gradient_to_the_nans(isa, way):
    x = torch.tensor([[1], [math.nan], [math.inf], [math.nan]]).expand(-1, 19)
    x = x.clone().requires_grad_()
    out = way(Graph(x, None, torch.tensor([[0, 1, 2, 3], [0, 0, 0, 0]]), 1), "max")
    out.sum().backward()
    assert out.isnan().all()
    assert x.grad.T.tolist() == [[0, 0.5, 0, 0.5]] * 19


@pytest.mark.parametrize("way", [by_aggregate, by_plan, by_scatter])
def test_the_result_may_be_changed_in_place(way, reduce):
    graph = random_graph(5, 4, 9, 3)

    def doubled(graph, reduce):
        return way(graph, reduce).mul_(2)

    twice = [2 * each for each in with_gradients(plain, graph, reduce)]
    assert_close(list(with_gradients(doubled, graph, reduce)), twice)


@pytest.mark.parametrize("way", FUSED)
def test_weights_alone_can_have_a_gradient(way, reduce):
    graph = random_graph(5, 4, 9, 3)
    graph.weights.requires_grad_()
    actual, expected = (each(graph, reduce).sum() for each in (way, plain))
    assert_close(*(torch.autograd.grad(each, graph.weights) for each in (actual, expected)))


@pytest.mark.parametrize("way", [by_aggregate, by_plan, by_segments])
def test_torch_func(way, reduce):
    graph = random_graph(5, 4, 9, 3)
    actual, expected = (
        torch.func.grad(lambda x, each=each: each(replace(graph, x=x), reduce).square().sum())(
            graph.x
        )
        for each in (way, plain)
    )
    assert_close(actual, expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("way", WAYS)
def test_on_a_gpu(way, reduce):
    graph = random_graph(5, 4, 9, 3)
    moved = Graph(graph.x.cuda(), graph.weights.cuda(), graph.edge_index.cuda(), graph.rows)
    assert_close(way(moved, reduce).cpu(), plain(graph, reduce))
