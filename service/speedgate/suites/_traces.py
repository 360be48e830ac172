"""The graphs that the compiler-pass suites work on."""

import functools
import random
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch._decomp import get_decompositions
from torch.fx import Graph, GraphModule
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


@dataclass(frozen=True)
class Trace:
    """Shared by all the cases in a process: copy the module before editing it."""

    module: GraphModule
    inputs: tuple[torch.Tensor, ...]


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

    def step(*flat: torch.Tensor) -> tuple[torch.Tensor, ...]:
        source, target, labels, *weights = flat
        state = dict(zip(parameters, weights, strict=True))
        prediction = torch.func.functional_call(model, state, (source, target))
        loss = (prediction - labels).square().mean()
        return loss, *torch.autograd.grad(loss, weights)

    norms = [aten.native_layer_norm, aten.native_layer_norm_backward] if decompose_norms else []
    inputs = (source, target, labels, *parameters.values())
    table: dict[Any, Any] = get_decompositions(norms)
    module = make_fx(step, decomposition_table=table)(*inputs)
    return Trace(module, tuple(tensor.detach() for tensor in inputs))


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
    return GraphModule(nn.Module(), graph)
