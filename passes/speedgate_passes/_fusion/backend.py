"""`torch.compile(backend="speedgate")`: CSE and fusion, on AOT autograd's forward and backward."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule
from torch.fx.graph import _BoxedCodeGen
from torch.utils.checkpoint import CheckpointPolicy

from .._cse import cse
from .layers import LAYERS
from .rewrite import rewrite
from .routines.routing import route
from .simplify import simplify

aten = torch.ops.aten

# The commonest operators, as the functions that reach them in half the time that `torch.ops` takes.
_BINDINGS: dict[Any, Any] = {
    aten.t.default: torch.t,
    aten.transpose.int: torch.transpose,
    aten.permute.default: torch.permute,
    aten.select.int: torch.select,
    aten.unsqueeze.default: torch.unsqueeze,
    aten.mm.default: torch.mm,
    aten.addmm.default: torch.addmm,
    aten.bmm.default: torch.bmm,
    aten.relu.default: torch.relu,
    aten.sum.dim_IntList: torch.sum,
}


def backend(gm: GraphModule, example_inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    """Dynamo finds this through the package's `torch_dynamo_backends` entry point."""
    if settings:
        raise ValueError(f"the speedgate backend takes no {' or '.join(settings)}")
    compile_joint = aot_autograd(
        fw_compiler=_compile,
        partition_fn=_split,
        decompositions=LAYERS,
        keep_inference_input_mutations=True,
    )
    compiled: Callable[..., Any] = compile_joint(gm, example_inputs)
    if any(map(_is_subclass, example_inputs)):
        # AOT autograd checks a graph's first call under a mode that raises on such a tensor.
        compiled = config.patch(check_custom_op_aliasing=False)(compiled)
    return compiled


def _is_subclass(value: object) -> bool:
    return isinstance(value, torch.Tensor) and type(value) not in (torch.Tensor, torch.nn.Parameter)


def _split(joint: GraphModule, *args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    """Save few tensors for the backward pass, whose loops can recompute the others cheaply."""
    _save_compared_values(joint)
    # It would run torch's CSE first, which merges some calls that differ.
    with config.patch(cse=False):
        return min_cut_rematerialization_partition(joint, *args, **kwargs)


def _save_compared_values(joint: GraphModule) -> None:
    """A maximum's gradient goes to the elements that equal it, so those must not be recomputed.

    A kernel and eager may round a value differently, and then no element would equal the maximum.
    """
    for target in (aten.eq.Tensor, aten.ne.Tensor):
        for comparison in joint.graph.find_nodes(op="call_function", target=target):
            for node in comparison.all_input_nodes:
                while getattr(node.target, "is_view", False) or node.target is aten.abs.default:
                    node = node.all_input_nodes[0]
                if node.op == "call_function":
                    node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)


def _compile(gm: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    # We overwrite no saved tensor. Unless it knows that, torch may refuse `retain_graph=True`.
    if (context := TracingContext.try_get()) and context.fw_metadata:
        context.fw_metadata.bw_donated_idxs = []
    simplify(gm)
    cse(gm)
    gm.recompile()
    fused = rewrite(gm, None, reuses_memory=True)
    route(fused)
    for node in fused.graph.nodes:
        node.target = _BINDINGS.get(node.target, node.target)
    # Taking its arguments in a list that it empties lets it free each one after its last use.
    fused.graph.set_codegen(_BoxedCodeGen())
    fused.recompile()

    def run(inputs: list[Any]) -> Any:
        return fused.forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run
