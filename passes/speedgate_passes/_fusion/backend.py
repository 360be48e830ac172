"""`torch.compile(backend="speedgate")`: CSE and fusion, on AOT autograd's forward and backward."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule
from torch.fx.graph import _BoxedCodeGen

from .._cse import cse
from .rewrite import rewrite


def backend(gm: GraphModule, example_inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    """Dynamo finds this through the package's `torch_dynamo_backends` entry point."""
    if settings:
        raise ValueError(f"the speedgate backend takes no {' or '.join(settings)}")
    compile_joint = aot_autograd(
        fw_compiler=_compile, partition_fn=_split, keep_inference_input_mutations=True
    )
    compiled: Callable[..., Any] = compile_joint(gm, example_inputs)
    if any(map(_is_subclass, example_inputs)):
        # AOT autograd checks a graph's first call under a mode that raises on such a tensor.
        compiled = config.patch(check_custom_op_aliasing=False)(compiled)
    return compiled


def _is_subclass(value: object) -> bool:
    return isinstance(value, torch.Tensor) and type(value) not in (torch.Tensor, torch.nn.Parameter)


def _split(*args: Any, **kwargs: Any) -> tuple[GraphModule, GraphModule]:
    """Save few tensors for the backward pass, whose loops can recompute the others cheaply."""
    # It would run torch's CSE first, which merges some calls that differ.
    with config.patch(cse=False):
        return min_cut_rematerialization_partition(*args, **kwargs)


def _compile(gm: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    _bypass_aliases(gm)
    cse(gm)
    gm.recompile()
    fused = rewrite(gm, None)
    # Taking its arguments in a list that it empties lets it free each one after its last use.
    fused.graph.set_codegen(_BoxedCodeGen())
    fused.recompile()

    def run(inputs: list[Any]) -> Any:
        return fused.forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def _bypass_aliases(gm: GraphModule) -> None:
    """Autograd's aliases would cut groups in two, and mean nothing once it has been traced."""
    for target in (torch.ops.aten.detach.default, torch.ops.aten.alias.default):
        for node in gm.graph.find_nodes(op="call_function", target=target):
            node.replace_all_uses_with(node.args[0], lambda user: user.op != "output")
            if not node.users:
                gm.graph.erase_node(node)
