"""Random graphs with views, writes, random ops and broadcasts, and a way to compare two runs."""

import contextlib
import operator
import random

import torch
from torch import nn
from torch.fx import Graph, GraphModule, Proxy
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp
from torch.fx.proxy import GraphAppendingTracer
from torch.nn import functional
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten

LAYERS = {
    "tanh": nn.Tanh(),
    "same": nn.Identity(),
    "drop": nn.Dropout(),
    "clip": nn.ReLU(inplace=True),
}


def halve_in_secret(tensor):
    return tensor.mul_(0.5)


def call(target, *args):
    """For layers, and for calls that a proxy would look into or does not support."""
    is_layer = isinstance(target, str)
    if isinstance(args[0], Proxy):
        op = "call_module" if is_layer else "call_function"
        return args[0].tracer.create_proxy(op, target, args, {})
    return (LAYERS[target] if is_layer else target)(*args)


def store(a, b):
    if isinstance(a, Proxy):
        call(operator.setitem, a, 0, b[0] + 1)
    else:
        a[0] = b[0] + 1
    return a


# Each row lists steps that are equal, or nearly so. A step maps two tensors to one.
PURE = [
    [lambda a, b: aten.sin.default(a), lambda a, b: torch.sin(a), lambda a, b: a.sin()],
    [lambda a, b: functional.relu(a), lambda a, b: functional.relu(a, inplace=False)],
    [lambda a, b: call("tanh", a), lambda a, b: a.clone()],
    [lambda a, b: a * 0.0, lambda a, b: a * -0.0],
    [lambda a, b: (a > 0) + 1, lambda a, b: (a > 0) + 1.0, lambda a, b: (a > 0) + True],
    [lambda a, b: a * -1, lambda a, b: a * -2],
    *[[lambda a, b: a + b, lambda a, b: b + a]] * 2,
    *[[lambda a, b: aten.mul.Tensor(a, b), lambda a, b: aten.mul.Tensor(b, a)]] * 2,
    [lambda a, b: (a * a.transpose(0, -1)).sum() + a.transpose(0, -1) * a],
    [lambda a, b: (a + b.new_ones(2, 1, 1)) * (a - b.new_ones(3, 1, 1, 1))],
    [lambda a, b: a.sub(b), lambda a, b: a.sub(b, alpha=1), lambda a, b: b.sub(a)],
    [lambda a, b: torch.max(a, b), lambda a, b: torch.where(a > b, a, b)],
    [lambda a, b: a.sum(-1, keepdim=True), lambda a, b: a.sum(keepdim=True, dim=1)],
    [lambda a, b: a.amax(0), lambda a, b: a.amax(-2), lambda a, b: a.amax((0,))],
    [lambda a, b: torch.cat([a, b], -1), lambda a, b: torch.cat([a, b], 1)],
    [lambda a, b: torch.stack([a, b], -3), lambda a, b: torch.stack([a, b])],
    [lambda a, b: torch.zeros_like(a), lambda a, b: a @ b],
    # Views, and calls that return their input when they can.
    [lambda a, b: a.t(), lambda a, b: a.transpose(0, -1), lambda a, b: a.transpose(0, 1)],
    [lambda a, b: a[:1], lambda a, b: a.narrow(0, 0, 1), lambda a, b: a[0]],
    [lambda a, b: a.unsqueeze(-1), lambda a, b: a.unsqueeze(1), lambda a, b: a.unsqueeze(2)],
    [lambda a, b: a.contiguous(), lambda a, b: a.float(), lambda a, b: a.type_as(b)],
    [lambda a, b: call("same", a), lambda a, b: a.detach(), lambda a, b: a.expand_as(b)],
    # Several outputs.
    [lambda a, b: aten.split.Tensor(a, 1)[0], lambda a, b: a.chunk(2)[-1]],
    [lambda a, b: a.sort()[0], lambda a, b: a.sort(dim=1).values, lambda a, b: a.sort()[1]],
    [lambda a, b: torch.aminmax(a, dim=0)[0], lambda a, b: torch.aminmax(a, dim=0)[1]],
    # Sizes, which are symbols in a dynamic trace.
    [lambda a, b: a * b.size(0), lambda a, b: a * (b.shape[-1] + 1)],
    [lambda a, b: a.new_ones(b.size(0), 1), lambda a, b: a[: b.size(0) - 1]],
    [lambda a, b: a.reshape(a.size(0), -1), lambda a, b: a.reshape(-1, a.size(0))],
]
EFFECTS = [
    [lambda a, b: aten.add_.Tensor(a, 1), lambda a, b: call(operator.iadd, a, 1)],
    [lambda a, b: functional.relu(a, inplace=True), lambda a, b: call("clip", a)],
    [lambda a, b: a.neg_(), lambda a, b: a.copy_(b * 2), store],
    [lambda a, b: torch.add(a * 2, b.sum(), out=a), lambda a, b: call(halve_in_secret, a)],
    [lambda a, b: torch.rand_like(a), lambda a, b: a.uniform_()],
    [lambda a, b: functional.dropout(a, 0.5), lambda a, b: call("drop", a)],
]
RESHAPES = [[lambda a, b: a.t_(), lambda a, b: a.unsqueeze_(0)]]


def make_inputs():
    """Square, column and row inputs; the last overlaps the first."""
    generator = torch.Generator().manual_seed(0)
    square = torch.randn(3, 3, generator=generator)
    return square, torch.randn(3, 1, generator=generator), square[1:2]


def random_function(seed, size=30, reshapes=False):
    """A function of `make_inputs()` that any tracer can follow. A third of its steps repeat."""
    draw = random.Random(seed)
    effect_rate = draw.choice([0, 0.1, 0.25])
    values, chosen, steps = list(make_inputs()), [], []
    with torch.random.fork_rng(devices=[]):
        while len(steps) < size:
            if chosen and draw.random() < 0.35:
                row, step, first, second = draw.choice(chosen[-6:])
                step = step if draw.random() < 0.5 else draw.choice(row)
            else:
                rows = EFFECTS + RESHAPES * reshapes if draw.random() < effect_rate else PURE
                step = draw.choice(row := draw.choice(rows))
                pool = range(len(values))[-5 if draw.random() < 0.6 else 0 :]
                first, second = draw.choices(pool, k=2)
            # Steps that do not fit their operands' shapes or dtypes are drawn again.
            with contextlib.suppress(RuntimeError, IndexError):
                values.append(step(values[first], values[second]))
                chosen.append((row, step, first, second))
                steps.append((step, first, second))
    # Results that reach an output do not merge, so most are returned as copies.
    used = {index for _, *operands in steps for index in operands}
    copied = [index for index in range(len(values)) if index not in used]
    returned = draw.sample(range(len(values)), 3)

    def function(x, y, z):
        values = [x, y, z]
        for step, first, second in steps:
            values.append(step(values[first], values[second]))
        return (*[values[i].clone() for i in copied], *[values[i] for i in returned])

    return function


def random_program(seed, size=30, reshapes=False):
    """`random_function` as a graph of ATen calls, functions, methods and layers."""
    graph = Graph()
    tracer = GraphAppendingTracer(graph)
    inputs = [Proxy(graph.placeholder(name), tracer) for name in "xyz"]
    graph.output(tuple(value.node for value in random_function(seed, size, reshapes)(*inputs)))
    return GraphModule(LAYERS, graph)


def with_shapes(gm):
    with torch.random.fork_rng(devices=[]):
        ShapeProp(gm).propagate(*make_inputs())
    return gm


def from_dynamo(function, inputs, backend=lambda capture: capture, dynamic=True):
    """The graph that `torch.compile` hands over, and a maker of its inputs, sizes included."""
    found = []

    def capture(gm, examples):
        def run(*arguments):
            found.append((gm, arguments))
            return gm(*arguments)

        return run

    torch.compiler.reset()
    given = inputs()
    torch.compile(function, backend=backend(capture), dynamic=dynamic, fullgraph=True)(*given)
    gm, arguments = found[0]

    def remake():
        fresh = {id(old): new for old, new in zip(given, inputs(), strict=True)}
        return [fresh.get(id(argument), argument) for argument in arguments]

    return gm, remake


def separate_inputs():
    return [tensor.clone() for tensor in make_inputs()]


class Wrapped(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def from_export(function, inputs):
    program = torch.export.export(Wrapped(function), tuple(inputs()))
    return program.module(check_guards=False), inputs


def from_aot(function, inputs):
    from torch._dynamo.backends.common import aot_autograd

    return from_dynamo(function, inputs, lambda capture: aot_autograd(fw_compiler=capture), False)


def from_make_fx(mode):
    return lambda function, inputs: (make_fx(function, tracing_mode=mode)(*inputs()), inputs)


TRACERS = {
    "make_fx": from_make_fx("real"),
    "symbolic": from_make_fx("symbolic"),
    "export": from_export,
    "dynamo": from_dynamo,
    "aot": from_aot,
}


def random_case(dialect, seed):
    """A random graph and a maker of its inputs. `dialect` is "bare", "shapes" or a tracer."""
    if dialect in TRACERS:
        return TRACERS[dialect](random_function(seed, size=20), separate_inputs)
    gm = random_program(seed, reshapes=True)
    return with_shapes(gm) if dialect == "shapes" else gm, make_inputs


def observe(run, inputs):
    """All that a caller can see: values, layouts, sharing, changed inputs, the random stream."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        leaves = [*tree_leaves(run(*inputs)), *inputs, torch.rand(1)]
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    return {
        # repr tells -0.0 from 0.0 and 1 from 1.0, and lets a NaN equal itself.
        "values": [repr(v.tolist() if isinstance(v, torch.Tensor) else v) for v in leaves],
        "layouts": [(t.dtype, t.shape, t.stride(), t.requires_grad) for t in tensors],
        "sharing": [storages.index(storage) for storage in storages],
    }
