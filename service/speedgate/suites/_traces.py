"""The graphs that the compiler-pass suites work on."""

import functools
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import torch

# Tracing imports this, which takes seconds. Processes import a suite side by side, but set its
# cases up in turn.
import torch._inductor
from torch import Tensor, nn
from torch._decomp import get_decompositions
from torch._guards import TracingContext, tracing
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx import Graph, GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten

HEADS = 4


@dataclass(frozen=True)
class Trace:
    """Shared by all the cases in a process: copy the module before editing it."""

    module: GraphModule
    inputs: tuple[Tensor, ...]


@functools.cache
def transformer_step(layers: int, decompose_norms: bool = False) -> Trace:
    """Trace the loss of an nn.Transformer and the gradients of all its parameters to ATen."""
    # Narrow, because a pass's time depends on the number of nodes and not on the tensors' sizes.
    width = 32
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = nn.Transformer(width, 4, layers, layers, 2 * width, dropout=0.0, batch_first=True)
        source, target = torch.randn(2, 6, width), torch.randn(2, 5, width)
        labels = torch.randn_like(target)
    parameters = dict(model.named_parameters())

    def step(*flat: Tensor) -> tuple[Tensor, ...]:
        source, target, labels, *weights = flat
        state = dict(zip(parameters, weights, strict=True))
        prediction = torch.func.functional_call(model, state, (source, target))
        loss = (prediction - labels).square().mean()
        return loss, *torch.autograd.grad(loss, weights)

    norms = [aten.native_layer_norm, aten.native_layer_norm_backward] if decompose_norms else []
    inputs = (source, target, labels, *parameters.values())
    table: dict[Any, Any] = get_decompositions(norms)
    module = _trace(step, inputs, table)
    return Trace(module, tuple(tensor.detach() for tensor in inputs))


def decoder(layers: int, tokens: int, width: int) -> Trace:
    """A decoder in which each layer works out its own rotary tables and causal mask."""
    block = _decoder_block(tokens, width)
    (hidden, *weights), graph = block.module.graph.find_nodes(op="placeholder"), Graph()
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(tokens, width, generator=generator)]
    inputs += [
        torch.randn(weight.shape, generator=generator) / width**0.5
        for _ in range(layers)
        for weight in block.inputs[1:]
    ]
    value, *parameters = (graph.node_copy(node) for node in (hidden, *weights * layers))
    # Tracing takes about a millisecond a node, so one traced block is copied for each layer.
    for layer in range(layers):
        own = parameters[layer * len(weights) : (layer + 1) * len(weights)]
        given = dict(zip((hidden, *weights), (value, *own), strict=True))
        value = cast(Node, graph.graph_copy(block.module.graph, given))
    for placeholder in parameters:
        placeholder.target = placeholder.name
    graph.output(value)
    return Trace(_LazyGraphModule(nn.Module(), graph), tuple(inputs))


def decoder_of_size(nodes: int) -> Trace:
    """A small decoder with about that many nodes."""
    # A block's first input and its output are not repeated.
    per_layer = len(_decoder_block(4, 16).module.graph.nodes) - 2
    return decoder(max(1, round(nodes / per_layer)), tokens=4, width=16)


@functools.cache
def _decoder_block(tokens: int, width: int) -> Trace:
    size = width // HEADS

    def normalise(x: Tensor) -> Tensor:
        return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6)

    def block(x: Tensor, attend: Tensor, project: Tensor, up: Tensor, down: Tensor) -> Tensor:
        positions = torch.arange(tokens)
        angles = torch.outer(positions, 10_000 ** (torch.arange(0, size, 2) / -size)).repeat(1, 2)
        cos, sin = angles.cos(), angles.sin()
        mask = torch.full((tokens, tokens), -torch.inf).triu(1)

        def rotate(heads: Tensor) -> Tensor:
            low, high = heads.chunk(2, -1)
            return heads * cos + torch.cat((-high, low), -1) * sin

        query, key, value = (normalise(x) @ attend).view(tokens, 3, HEADS, size).permute(1, 2, 0, 3)
        scores = rotate(query) @ rotate(key).mT / size**0.5 + mask
        x = x + (scores.softmax(-1) @ value).transpose(0, 1).flatten(1) @ project
        return torch.addmm(x, nn.functional.silu(normalise(x) @ up), down)

    shapes = (tokens, width), (width, 3 * width), (width, width), (width, 2 * width)
    inputs = tuple(torch.ones(shape) for shape in (*shapes, (2 * width, width)))
    return Trace(_trace(block, inputs, {}), inputs)


def _trace(
    function: Callable[..., Any], inputs: tuple[Tensor, ...], decompositions: dict[Any, Any]
) -> GraphModule:
    # Left alone, make_fx builds a fake mode for each node's metadata, which is half of its time.
    with tracing(TracingContext(FakeTensorMode(allow_fallback_kernels=True))):
        return make_fx(function, decomposition_table=decompositions)(*inputs)


def random_network(nodes: int) -> GraphModule:
    """A seeded graph of square matrices, in which one operator in ten is a matrix product."""
    draw = random.Random(0)
    graph = Graph()
    values = [graph.placeholder(f"x{index}") for index in range(4)]
    operators = [aten.add.Tensor, aten.mul.Tensor, aten.sub.Tensor] * 3 + [aten.mm.default]
    for _ in range(nodes):
        operands = tuple(draw.choices(values[-8:], k=2))
        values.append(graph.call_function(draw.choice(operators), operands))
    graph.output(tuple(value for value in values if not value.users))
    return _LazyGraphModule(nn.Module(), graph)
