"""Makes a graph call the routines in place of torch's operators."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ... import _metadata
from .. import toolchain
from ..group import is_observed, warn_unfused
from ..program import is_plain
from . import attention, bags, products
from .native import Routine

ROUTINES: dict[Any, Routine] = attention.ROUTINES | bags.ROUTINES | products.ROUTINES


def route(gm: GraphModule) -> None:
    """The graph must be of ATen operators, and run without autograd."""
    nodes = [node for node in gm.graph.nodes if node.target in ROUTINES and _may_suit(node)]
    errors = toolchain.prefetch(ROUTINES[node.target].source for node in nodes)
    if errors:
        warn_unfused(next(iter(errors.values())))
        return
    routed = {target: stand_in_for(target) for target in {node.target for node in nodes}}
    for node in nodes:
        node.target = routed[node.target]


def _may_suit(node: Node) -> bool:
    arguments: Any = map_arg((node.args, node.kwargs), _metadata.example)
    args, kwargs = arguments
    if args[0].dtype is not torch.float32 or not args[0].is_cpu:
        return False
    values = [_metadata.example(source) for source in node.all_input_nodes]
    if any(isinstance(value, Tensor) and value.layout is not torch.strided for value in values):
        return False
    # Symbolic sizes are judged at each call, since comparing them here would add guards.
    if not all(
        isinstance(value, Tensor) and not value._has_symbolic_sizes_strides for value in values
    ):
        return True
    return ROUTINES[node.target].suits(*args, **kwargs)


def stand_in_for(operator: Any) -> Callable[..., Any]:
    """A function that runs the operator's routine where that suits, and otherwise the operator."""
    _, suits, run = routine = ROUTINES[operator]
    library = toolchain.load(routine.source)

    def call(*args: Any, **kwargs: Any) -> Any:
        tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, Tensor)]
        if suits(*args, **kwargs) and all(map(is_plain, tensors)) and not is_observed():
            return run(library, *args, **kwargs)
        return operator(*args, **kwargs)

    call.__name__ = operator._opname
    return call
