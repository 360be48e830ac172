"""Fused random graphs against eager: views, writes, random operators and broadcasts."""

import itertools
import operator
import random

import pytest
import torch
from torch.fx import Graph, GraphModule
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from speedgate_passes import fuse
from tests.passes.fusion import assert_identical, empty_cache, group_calls, normal, run_fused  # noqa: F401
from tests.passes.programs import make_inputs, observe, random_program

aten = torch.ops.aten

# Each is rounded exactly as eager rounds it, so that any difference at all is a fault.
UNARY = [torch.neg, aten.abs.default, functional.relu, "floor", "clone", "double", "float"]
BINARY = [operator.add, operator.sub, aten.mul.Tensor, "mul", operator.truediv, aten.add.Tensor]


def random_input(draw, sizes, dtypes=(torch.float32, torch.float32, torch.float64)):
    """A tensor that broadcasts to `sizes`, with its dimensions in any order and perhaps gaps."""
    shape = [draw.choice([size, size, 1]) for size in sizes[draw.choice([0, 0, 0, 1, 2]) :]]
    order, step = draw.sample(range(len(shape)), len(shape)), draw.choice([1, 1, 2])
    if draw.random() < 0.5:
        order.sort()
    dtype = draw.choice(dtypes)
    stored = normal(*(shape[d] for d in order), step, dtype=dtype, seed=draw.randrange(99))[..., 0]
    return stored.permute([order.index(d) for d in range(len(shape))])


def random_case(seed, size=24):
    """A graph that is mostly pointwise, and inputs for it."""
    draw = random.Random(seed)
    sizes = [draw.choice([2, 3, 5, 9, 33]) for _ in range(draw.choice([2, 3, 4]))]
    sizes[-1] = sizes[-2] if draw.random() < 0.6 else sizes[-1]
    inputs = [random_input(draw, sizes) for _ in range(4)]
    graph = Graph()
    values = [graph.placeholder(f"x{index}") for index in range(4)]

    def emit(target, *args):
        op = "call_method" if isinstance(target, str) else "call_function"
        return graph.create_node(op, target, args)

    steps = [
        (12, lambda a, b: emit(draw.choice(BINARY), a, b)),
        (4, lambda a, b: emit(draw.choice(BINARY), a, draw.choice([0.1, 3, -2.5]))),
        (5, lambda a, b: emit(draw.choice(UNARY), a)),
        (2, lambda a, b: emit(torch.where, emit(operator.gt, a, 0.2), a, b)),
        (1, lambda a, b: emit(operator.mul, emit(operator.le, a, b), a)),
        (1, lambda a, b: emit("detach", a)),
        (1, lambda a, b: emit("amax", a, -1, True)),
        (1, lambda a, b: emit("add_", emit(operator.getitem, a, ...), 1.5)),
        (1, lambda a, b: emit("mul_", a, 0.5)),
        (1, lambda a, b: emit(torch.randn_like, a)),
        (1, lambda a, b: emit(functional.dropout, a, 0.25, True)),
    ]
    if sizes[-1] == sizes[-2]:
        steps.append((2, lambda a, b: emit("transpose", emit(torch.atleast_2d, a), -1, -2)))
    weights, builders = zip(*steps, strict=True)
    for build in draw.choices(builders, weights, k=size):
        values.append(build(draw.choice(values[-3:]), draw.choice(values)))
    graph.output((*(value for value in values[4:] if not value.users), *draw.sample(values, 2)))
    return GraphModule(torch.nn.Module(), graph), inputs


def outcome(module, inputs):
    """The results and the inputs afterwards, then which share storage, then the random stream."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        tensors = [*module(*inputs), *inputs]
        storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
        return [*tensors, torch.tensor([storages.index(s) for s in storages]), torch.rand(1)]


@pytest.mark.parametrize("seed", range(8))
def test_pointwise_graphs_on_any_layout(seed):
    gm, inputs = random_case(seed)
    fused = fuse(gm, inputs)
    with group_calls() as calls:
        actual = outcome(fused, inputs)
    assert set(calls) == {True}
    assert_identical(actual, outcome(gm, random_case(seed)[1]))


def test_a_group_traced_on_fake_tensors_adapts_to_any_layout():
    def program(x, y):
        product = x * y
        return (product + x).relu(), product > y

    gm = make_fx(program, tracing_mode="fake")(normal(5, 9), normal(5, 9))
    fused = fuse(gm, [node.meta["val"] for node in gm.graph.find_nodes(op="placeholder")])
    # Each seed keeps its pattern of dimensions over all the sizes.
    for seed, sizes in itertools.product(
        range(40), [(3, 5, 9), (2, 41, 35), (70, 3, 2), (2, 2, 2)]
    ):
        draw = random.Random(seed)
        x, y = (random_input(draw, sizes, [torch.float32]) for _ in range(2))
        for ours, theirs in zip(run_fused(fused, x, y), program(x, y), strict=True):
            assert_identical(ours.squeeze(), theirs.squeeze())
            assert ours.shape == theirs.shape


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
def test_graphs_full_of_effects():
    """The caller's compiler returns each group as it is, so this tests the rewriting alone."""
    compiled = 0
    for seed in range(30):
        gm = random_program(seed, reshapes=seed % 2)
        fused = fuse(gm, make_inputs(), compiler=lambda group, examples: group)
        with group_calls() as calls:
            assert observe(fused, make_inputs()) == observe(gm, make_inputs()), seed
        compiled += sum(calls)
    assert compiled > 75
