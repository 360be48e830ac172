"""The attention operator, against a loop over the targets in float64."""

import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from speedgate_kernels import AggregationPlan, aggregate
from speedgate_kernels._attention import Operands, attend
from speedgate_kernels._plan import sorted_edges
from tests.kernels.common import assert_same_bits
from tests.kernels.graphs import plain_scatter, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is dep")

FACTOR = 0.3
FORMS = {
    "gat": "query source_vector target_vector edge_scores dropout",
    "gat shared": "source_vector target_vector",
    "gat without targets": "source_vector",
    "gatv2": "query source_vector edge_features projection dropout",
    "gatv2 shared": "source_vector",
    "dot": "key query",
    "dot with features": "key query edge_features projection dropout",
}


@pytest.fixture(params=FORMS)
def form(request):
    return request.param


def problem(form, heads=2, width=3, nodes=6, edges=20, dtype=torch.float64):
    """The arguments of `attend`. The last target has no edge, and the first are hubs."""
    rows = nodes if "shared" in form else nodes - 1
    columns = heads * width
    shapes = Operands(
        value=(nodes, columns),
        key=(nodes, columns),
        query=(rows, columns),
        source_vector=(1, columns),
        target_vector=(1, columns),
        edge_scores=(edges, heads),
        edge_features=(edges, 11),
        projection=(11, columns),
        dropout=(edges, heads),
    )
    names = ["value", *FORMS[form].split()]
    tensors = {name: torch.randn(getattr(shapes, name), dtype=dtype) / 2 for name in names}
    edge_index = random_graph(nodes, rows, edges, 1).edge_index
    return form.split()[0], Operands(**tensors), edge_index, rows, heads, FACTOR


def plain(score, operands, edge_index, rows, heads, factor):
    given = Operands(*(each if each is None else each.double() for each in operands))

    def split(matrix):
        return matrix.unflatten(-1, (heads, -1))

    query = split(given.value if given.query is None else given.query)
    out, weights = [], torch.zeros(edge_index.shape[1], heads, dtype=torch.float64)
    for row in range(rows):
        (own,) = (edge_index[1] == row).nonzero().T
        sources = edge_index[0, own]
        values = split(given.value[sources])
        extra = (
            0 if given.projection is None else split(given.edge_features[own] @ given.projection)
        )
        if score == "gat":
            sums = (values * split(given.source_vector)).sum(2)
            if given.target_vector is not None:
                sums = sums + (query[row] * split(given.target_vector)).sum(2)
            if given.edge_scores is not None:
                sums = sums + given.edge_scores[own]
            scores = leaky_relu(sums, factor)
        elif score == "gatv2":
            hidden = leaky_relu(values + query[row] + extra, factor)
            scores = (hidden * split(given.source_vector)).sum(2)
        else:
            scores = factor * (query[row] * (split(given.key[sources]) + extra)).sum(2)
            values = values + extra
        weights = weights.index_copy(0, own, scores.softmax(0))
        kept = weights[own] * (1 if given.dropout is None else given.dropout[own])
        out.append((kept.unsqueeze(2) * values).sum(0).flatten())
    return torch.stack(out).to(operands.value.dtype), weights.to(operands.value.dtype)


def learned(operands):
    names = [name for name in Operands._fields[:-1] if getattr(operands, name) is not None]
    return {name: getattr(operands, name).clone().requires_grad_() for name in names}


def with_gradients(function, score, operands, *rest, create_graph=False):
    inputs = learned(operands)
    outputs = function(score, operands._replace(**inputs), *rest)
    upstream = [torch.arange(each.numel()).view_as(each).to(each.dtype) % 3 - 1 for each in outputs]
    found = torch.autograd.grad(outputs, list(inputs.values()), upstream, create_graph=create_graph)
    return *outputs, *found


@pytest.mark.parametrize(
    ("heads", "width", "dtype"),
    [(1, 1, torch.float32), (3, 7, torch.float64), (2, 47, torch.float32), (19, 2, torch.float32)]
    + [(2, width, torch.float32) for width in (8, 16, 32, 64)],
)
def test_results_and_gradients_match_a_plain_loop(isa, form, heads, width, dtype):
    arguments = problem(form, heads, width, edges=150, dtype=dtype)
    slack = 1e-4 if dtype == torch.float32 else 1e-12
    actual, expected = (with_gradients(each, *arguments) for each in (attend, plain))
    assert_close(actual, expected, rtol=slack, atol=slack)


def test_a_large_graph_gives_the_same_bits_on_any_thread_count_and_with_a_plan(form, set_threads):
    score, operands, edge_index, *rest = problem(form, 2, 10, nodes=40, edges=9000)
    set_threads(1)
    expected = with_gradients(attend, score, operands, edge_index, *rest)
    assert_close(expected, with_gradients(plain, score, operands, edge_index, *rest))
    for threads, edges in ((2, edge_index), (5, AggregationPlan(edge_index))):
        set_threads(threads)
        assert_same_bits(with_gradients(attend, score, operands, edges, *rest), expected)


def test_derivatives_match_finite_differences(isa, form):
    score, operands, *rest = problem(form, 2, 2, nodes=4, edges=7)
    inputs = learned(operands)

    def function(*tensors):
        return attend(score, operands._replace(**dict(zip(inputs, tensors, strict=True))), *rest)

    assert gradcheck(function, tuple(inputs.values()), fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(function, tuple(inputs.values()), fast_mode=True)


def test_a_gradient_that_is_to_be_differentiated_has_the_same_value(form):
    arguments = problem(form)
    expected = with_gradients(plain, *arguments)
    assert_close(with_gradients(attend, *arguments, create_graph=True), expected)


def test_a_graph_without_edges_gives_zeros(form):
    found = with_gradients(attend, *problem(form, edges=0))
    assert found[0].shape[1] == 6
    assert not any(each.any() for each in found)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_width_floats_are_computed_in_float32(dtype):
    arguments = problem("dot with features", edges=300, dtype=dtype)
    assert_close(attend(*arguments), plain(*arguments))


def test_large_scores_do_not_overflow_and_nan_stays_in_its_head(isa):
    score, operands, edge_index, *rest = problem("gat", dtype=torch.float32)
    operands.edge_scores.mul_(1e4)
    operands.edge_scores[0, 1] = math.nan
    out, weights = attend(score, operands, edge_index, *rest)
    assert out.isnan().sum() == 3
    expected = plain(score, operands, edge_index, *rest)
    assert_close((out, weights), expected, equal_nan=True, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("form", ["gat", "dot with features"])
def test_opcheck(form):
    score, operands, edge_index, rows, heads, factor = problem(form)
    operands = operands._replace(**learned(operands))
    edges = sorted_edges(edge_index, operands.value, rows)
    torch.library.opcheck(
        torch.ops.speedgate.attention.default, (*operands, *edges, rows, heads, score, factor)
    )


@pytest.mark.parametrize("name", Operands._fields[1:])
def test_the_kernel_refuses_an_operand_of_the_wrong_size(name):
    form = next(form for form, names in FORMS.items() if name in names.split())
    score, operands, *rest = problem(form)
    with pytest.raises(ValueError, match="does not fit"):
        attend(score, operands._replace(**{name: getattr(operands, name)[1:]}), *rest)


@pytest.mark.parametrize("side", [0, 1])
def test_an_edge_out_of_range_is_named(side):
    score, operands, edge_index, *rest = problem("dot")
    edge_index[side, 3] = 2**32
    with pytest.raises(IndexError, match=rf"edge_index\[{side}\]\[3\] is {2**32}"):
        attend(score, operands, edge_index, *rest)


@pytest.mark.parametrize("prepare", [torch.clone, AggregationPlan])
@pytest.mark.parametrize("shape", [(3,), (2, 20), (2, 3, 2)])
def test_aggregate_takes_a_weight_for_each_head(isa, reduce, prepare, shape):
    edge_index = random_graph(6, 5, 90, 1).edge_index
    x = (1 + torch.rand(6, *shape, dtype=torch.float64) / 8).requires_grad_()
    weights = (1 + torch.rand(90, shape[0], dtype=torch.float64) / 8).requires_grad_()
    messages = x[edge_index[0]] * weights.view(90, -1, *[1] * (len(shape) - 1))
    expected = plain_scatter(messages, edge_index[1], 5, reduce)
    actual = aggregate(x, prepare(edge_index), 5, reduce, edge_weight=weights)
    assert_close(actual, expected)
    upstream = torch.randn_like(actual)
    assert_close(*(torch.autograd.grad(out, (x, weights), upstream) for out in (actual, expected)))


@pytest.mark.parametrize("learns", [0, 1])
def test_either_factor_of_a_sum_by_heads_can_have_a_gradient_alone(learns):
    edge_index = random_graph(4, 4, 7, 1).edge_index
    inputs = [torch.randn(4, 2, 3).double(), torch.randn(7, 2).double()]
    inputs[learns].requires_grad_()
    assert gradcheck(lambda x, w: aggregate(x, edge_index, edge_weight=w), inputs)
    assert gradgradcheck(lambda x, w: aggregate(x, edge_index, edge_weight=w), inputs)


@pytest.mark.parametrize(
    ("shape", "message"), [((4, 3, 5), r"must have shape \(3, 3\)"), ((4,), "with no heads")]
)
def test_weights_that_do_not_fit_the_heads_are_explained(shape, message):
    with pytest.raises(ValueError, match=message):
        aggregate(torch.ones(shape), torch.zeros(2, 3).long(), edge_weight=torch.ones(3, 2))
