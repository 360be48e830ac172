"""The graph operators as torch's dispatcher, compiler and profiler see them."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import speedgate_kernels as kernels
from speedgate_kernels import _convolve, _linear, _perceptron  # noqa: F401  They define operators.

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR")

OPS = torch.ops.speedgate
EDGES = torch.tensor([[0, 2, 2, 3, 1], [0, 0, 1, 3, 3]])
OFFSETS = torch.tensor([0, 2, 3, 3, 5])


def floats(*shape):
    return torch.randn(shape, requires_grad=True)


ARGUMENTS = {
    "gather": lambda: (floats(4, 3), EDGES[0]),
    "aggregate": lambda: (floats(4, 3), floats(5), *EDGES, 6, "max"),
    "aggregate_sorted": lambda: (
        floats(4, 3),
        None,
        *kernels.AggregationPlan(EDGES)._sorted,
        6,
        "mean",
    ),
    "segment_reduce": lambda: (floats(5, 3), OFFSETS, "prod"),
    "softmax": lambda: (floats(5, 3), EDGES[1], None, 4),
    "linear": lambda: (floats(5, 3), floats(2, 3), floats(2)),
    "perceptron": lambda: tuple(floats(*shape) for shape in ((5, 3), (4, 3), (4,), (2, 4), (2,))),
    "convolve": lambda: (
        *(floats(*shape) for shape in ((5, 3), (2, 3), (2, 3), (2,))),
        *kernels.AggregationPlan(EDGES)._sorted,
        "mean",
    ),
    "sort_edges": lambda: (*EDGES, 4, 6),
    "lengths_to_offsets": lambda: (OFFSETS.diff(), 5),
    "spmm": lambda: (floats(4, 3), floats(5), OFFSETS, EDGES[0], "sum"),
    "sampled_addmm": lambda: (floats(5), floats(4, 3), floats(3, 4), OFFSETS, EDGES[0], 2, 0.5),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_opcheck(name):
    torch.library.opcheck(getattr(OPS, name).default, ARGUMENTS[name]())


def network(x, weights, edge_index, plan, lengths):
    x = kernels.aggregate(x, edge_index, reduce="max", edge_weight=weights).sin()
    x = kernels.aggregate(x, plan, reduce="mean")
    heads = kernels.softmax(x[edge_index[0]], plan)
    x = kernels.aggregate(x, edge_index, edge_weight=heads)
    rows = kernels.gather(x, 0, edge_index[0].unsqueeze(1).expand(-1, x.shape[1]))
    return kernels.segment_reduce(rows, "sum", lengths=lengths).cos().sum()


def test_compiles_to_one_graph_with_dynamic_shapes():
    torch.compiler.reset()
    compiled = torch.compile(network, backend="aot_eager", fullgraph=True, dynamic=True)
    for nodes, edges in ((6, 9), (7, 12)):
        edge_index, inputs = torch.randint(nodes, (2, edges)), (floats(nodes, 3), floats(edges))
        rest = (edge_index, kernels.AggregationPlan(edge_index), torch.tensor([4, edges - 4]))
        actual, expected = compiled(*inputs, *rest), network(*inputs, *rest)
        assert_close(actual, expected)
        assert_close(torch.autograd.grad(actual, inputs), torch.autograd.grad(expected, inputs))


def test_sparse_arguments_work_under_the_compiler():
    def attend(matrix, x):
        return kernels.spmm(kernels.sampled_addmm(matrix, x.sin(), x.T), x, "max").sum()

    torch.compiler.reset()
    matrix, x = torch.rand(4, 4).tril().to_sparse_csr(), floats(4, 3)
    actual, expected = torch.compile(attend, backend="aot_eager")(matrix, x), attend(matrix, x)
    assert_close(actual, expected)
    assert_close(torch.autograd.grad(actual, x), torch.autograd.grad(expected, x))


def test_tracers_record_the_operator_and_not_its_result():
    def function(x):
        return kernels.aggregate(x, EDGES)

    x = torch.randn(4, 3)
    assert_close(make_fx(function)(torch.zeros(4, 3))(x), function(x))


def test_the_profiler_names_both_passes():
    with torch.profiler.profile() as profile:
        kernels.aggregate(floats(4, 3), EDGES).sum().backward()
    names = {event.name for event in profile.events()}
    assert {"speedgate::aggregate", "speedgate::propagate_backward"} <= names


def test_a_subclass_sees_the_call():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    assert type(kernels.aggregate(torch.ones(4).as_subclass(Watched), EDGES)) is Watched
    assert OPS.aggregate.default in seen


def test_gradients_without_memory_of_their_own():
    x = floats(4, 3)
    # The gradient of sgn is a tensor of zeros that has no storage; a batch of them is a wrapper.
    assert not torch.autograd.grad(kernels.aggregate(x, EDGES).sgn().sum(), x)[0].any()
    out, upstream = kernels.aggregate(x, EDGES), torch.randn(2, 4, 3)
    (batched,) = torch.autograd.grad(out, x, upstream, retain_graph=True, is_grads_batched=True)
    assert_close(batched[1], torch.autograd.grad(out, x, upstream[1])[0])


def test_inference_mode():
    with torch.inference_mode():
        assert kernels.aggregate(torch.ones(4), EDGES).tolist() == [2, 1, 0, 2]
