"""A row with very many edges loses none of them to rounding."""

import pytest
import torch
from torch.testing import assert_close

from speedgate_kernels import aggregate, scatter, softmax
from tests.kernels.common import assert_same_bits
from tests.kernels.graphs import WAYS, Graph, by_aggregate, by_plan, plain

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR")


def test_the_mean_of_more_ones_than_float32_can_count():
    ones, index = torch.ones(17_000_000), torch.zeros(17_000_000, dtype=torch.int32)
    assert scatter(ones, index, 0, 1, "mean").item() == 1
    # Under torch.func, torch's operators do the work.
    assert torch.func.vjp(lambda src: scatter(src, index, 0, 1, "mean"), ones)[0].item() == 1


def hubs(width):
    """Rows 1 and 3 are long. Added in order in float32, 0.1 would be off by a part in 2,000."""
    targets = torch.tensor([1, 3]).repeat(70_000)
    targets[::500] = torch.arange(280) % 5
    x = torch.full((2, width), 0.1)
    return Graph(x, torch.ones(140_000), torch.stack([targets % 2, targets]), 6)


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize("way", WAYS)
def test_long_rows_are_as_accurate_as_short_ones(isa, way, reduce):
    graph = hubs(3)
    assert_close(way(graph, reduce), plain(graph, reduce), rtol=1e-6, atol=0)


@pytest.mark.parametrize(("width", "dtype"), [(1, torch.float32), (270, torch.bfloat16)])
def test_long_rows_have_the_same_bits_with_a_plan(width, dtype):
    graph = hubs(width).to(dtype)
    expected = plain(hubs(1).to(dtype), "sum").expand(-1, width)
    assert_close(by_plan(graph, "sum"), expected)
    assert_same_bits(by_aggregate(graph, "sum"), by_plan(graph, "sum"))


def test_weighted_long_rows_in_float64_have_the_same_bits_with_a_plan(isa):
    graph = Graph(torch.randn(2, 4), torch.rand(140_000), hubs(1).edge_index, 6).to(torch.float64)
    graph.x.add_(torch.rand_like(graph.x))  # Products of two float32 values would be exact.
    assert_same_bits(by_aggregate(graph, "sum"), by_plan(graph, "sum"))


def test_attention_over_a_long_row_is_accurate():
    edge_index = hubs(1).edge_index
    weights = softmax(torch.zeros(140_000, 2), edge_index[1])
    out = aggregate(torch.ones(2, 2, 3), edge_index, 5, edge_weight=weights)
    assert_close(out, torch.ones(5, 2, 3), rtol=2e-6, atol=0)
