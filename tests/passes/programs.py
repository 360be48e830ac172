"""Random graphs with views, writes, random ops and broadcasts, and a way to compare two runs."""

import operator
import random

import torch
from torch.fx import Graph, GraphModule
from torch.nn import functional
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

# Each row spells one operator three ways: ATen, a function, a method. All keep tensors 2-D.
UNARY = [
    ((aten.sin.default, torch.sin, "sin"), ()),
    ((aten.relu.default, functional.relu, "relu"), ()),
    ((aten.clone.default, torch.clone, "clone"), ()),
    ((aten.mul.Tensor, operator.mul, "mul"), (0.0,)),
    ((aten.mul.Tensor, operator.mul, "mul"), (-0.0,)),
    ((aten.sum.dim_IntList, torch.sum, "sum"), ([-1], True)),
    ((aten.sum.dim_IntList, torch.sum, "sum"), ([1], True)),
    ((aten.t.default, torch.t, "t"), ()),
    ((aten.narrow.default, torch.narrow, "narrow"), (0, 0, 1)),
    ((aten.contiguous.default, aten.contiguous, "contiguous"), ()),
    ((aten.detach.default, torch.detach, "float"), ()),
]
BINARY = [
    (aten.add.Tensor, operator.add, "add"),
    (aten.mul.Tensor, torch.mul, "mul"),
    (aten.sub.Tensor, operator.sub, "sub"),
    (aten.type_as.default, aten.type_as, "type_as"),
]
EFFECTS = [
    ((aten.add_.Tensor, operator.iadd, "add_"), (1.0,)),
    ((aten.relu_.default, torch.relu_, "neg_"), ()),
    ((aten.rand_like.default, torch.randn_like, "uniform_"), ()),
    ((aten.dropout.default, functional.dropout, torch.dropout), (0.5, True)),
]


def halve_in_secret(tensor):
    return tensor.mul_(0.5)


def make_inputs():
    """Square, column and row inputs; the last overlaps the first."""
    generator = torch.Generator().manual_seed(0)
    square = torch.randn(3, 3, generator=generator)
    return square, torch.randn(3, 1, generator=generator), square[1:2]


def random_program(seed, size=30):
    draw = random.Random(seed)
    graph = Graph()
    values = [graph.placeholder(name) for name in "xyz"]
    effect_rate = draw.choice([0, 0.1, 0.25])

    def emit(target, *args):
        op = "call_method" if isinstance(target, str) else "call_function"
        return graph.create_node(op, target, args)

    steps = []
    for _ in range(size):
        pool = values[-5:] if draw.random() < 0.6 else values
        first, roll = draw.choice(pool), draw.random()
        if steps and draw.random() < 0.35:
            step = draw.choice(steps[-6:])
        elif roll < effect_rate / 8:
            step = (halve_in_secret, first)
        elif roll > 0.95:
            step = (operator.getitem, emit(aten.split.Tensor, first, 1), 0)
        elif roll > 0.6:
            step = (draw.choice(draw.choice(BINARY)), first, draw.choice(pool))
        else:
            spellings, extra = draw.choice(EFFECTS if roll < effect_rate else UNARY)
            step = (draw.choice(spellings), first, *extra)
        steps.append(step)
        values.append(emit(*step))
    used = [emit(aten.clone.default, value) for value in values if not value.users]
    graph.output((*used, *draw.sample(values, 3)))
    return GraphModule(torch.nn.Module(), graph)


def observe(run, inputs):
    """All that a caller can see: values, layouts, sharing, changed inputs, the random stream."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        leaves = [*tree_leaves(run(*inputs)), *inputs, torch.rand(1)]
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
    return {
        # repr tells -0.0 from 0.0 and 1 from 1.0, and lets a NaN equal itself.
        "values": [repr(v.tolist() if isinstance(v, torch.Tensor) else v) for v in leaves],
        "layouts": [(t.dtype, t.shape, t.stride(), t.requires_grad) for t in tensors],
        "sharing": [storages.index(storage) for storage in storages],
    }
