"""Finds out what each node of a graph computes, and disturbs nothing that the caller holds."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dispatch.python import no_python_dispatcher
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map

from .. import _metadata
from .._calls import Call, describe_graph
from .._partition import picked_output
from .program import Layout, Program, layout_of
from .record import MISSING, record

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)
_UNKNOWN_SIZE = 16


class Survey(Interpreter):
    """What is known about a graph's nodes. One that could not be examined is in no table."""

    def __init__(self, gm: GraphModule) -> None:
        super().__init__(gm)
        self.extra_traceback = False
        self.calls: Mapping[Node, Call] = describe_graph(gm)
        self.copies = not all(call.pure for call in self.calls.values())
        """Whether the graph may write, so that it must be run on copies."""
        self.results: dict[Node, Layout | None] = {}
        self.operands: dict[Node, list[Layout | None]] = {}
        """The layouts of each node's `all_input_nodes`, at the time when it runs."""
        self.programs: dict[Node, Program] = {}
        self.picks: dict[Node, int] = {}
        """For each node that unpacks a program's outputs, which one it takes."""

    def run_examples(self, inputs: Sequence[Any]) -> None:
        """Run the graph once."""
        devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
        random_state = torch.random.fork_rng(devices, enabled=self.copies, device_type="cuda")
        with plain_eager(), random_state, contextlib.suppress(_CannotCopy):
            self.run(*tree_map(self._private, tuple(inputs)))

    def read_metadata(self) -> None:
        """Run each pure node alone, on stand-ins for the fake tensors that its trace left."""
        with plain_eager():
            for node in self.graph.nodes:
                self.results[node] = _hinted_layout(_metadata.example(node))
                operands = self.operands[node] = [self.results[n] for n in node.all_input_nodes]
                if node in self.picks:
                    program = self.programs[node.all_input_nodes[0]]
                    self.results[node] = program.layouts[program.outputs[self.picks[node]]]
                elif self._may_fuse(node) and all(operands):
                    # Guessed sizes need not fit together, and the device need not be present.
                    with contextlib.suppress(RuntimeError, AssertionError, IndexError, ValueError):
                        self._record(node, [stand_in(each) for each in operands if each])
                    self._compare_with_metadata(node)

    def _compare_with_metadata(self, node: Node) -> None:
        """Drop a program that contradicts the trace. Where only strides differ, eager is right."""
        if (program := self.programs.get(node)) is None or self.is_unpacked(node):
            return
        made, promised = program.layouts[program.outputs[0]], self.results[node]
        if promised and made[:2] == promised[:2]:
            self.results[node] = made
        else:
            del self.programs[node]

    def is_unpacked(self, node: Node) -> bool:
        return any(user in self.picks for user in node.users)

    def run_node(self, node: Node) -> Any:
        inputs = [self.env[source] for source in node.all_input_nodes]
        self.operands[node] = [layout_of(value) for value in inputs]
        result = self._record(node, inputs) if self._may_fuse(node) else None
        if result is None:
            arguments = self.fetch_args_kwargs_from_env(node)
            if node.op == "call_module" and not self.calls[node].pure:
                result = self._private(self.fetch_attr(str(node.target)))(
                    *arguments[0], **arguments[1]
                )
            else:
                if self.calls[node].ordered:
                    arguments = tree_map(_own_generator, arguments)
                result = getattr(self, node.op)(node.target, *arguments)
        if node.op == "get_attr":
            result = tree_map(self._private, result)
        self.results[node] = layout_of(result)
        return result

    def _may_fuse(self, node: Node) -> bool:
        return node.op.startswith("call_") and self.calls[node].pure

    def _record(self, node: Node, inputs: Sequence[Any]) -> Any:
        if (recorded := record(node, inputs, getattr(self, node.op))) is None:
            return None
        program, result = recorded
        if isinstance(result, Tensor):
            self.programs[node] = program
        elif node.users:
            picks = {user: picked_output(user) for user in node.users}
            made = [n for n, output in enumerate(program.outputs) if output != MISSING]
            known = {user: n for user, n in picks.items() if n is not None and n in made}
            if len(known) == len(picks):
                self.programs[node] = program
                self.picks.update(known)
        return result

    def _private(self, value: Any) -> Any:
        if isinstance(value, _SYMBOLS):
            return value.node.hint
        if not isinstance(value, Tensor):
            return _deep_copy(value) if self.copies else value
        # Composite operators are not taken apart for an inference tensor.
        return _copy_tensor(value) if self.copies or value.is_inference() else value


class _CannotCopy(Exception):
    """The rest of the graph cannot be run safely, and stays as it is."""


def _deep_copy(value: Any) -> Any:
    # deepcopy refuses computed tensors, such as the weight that `weight_norm` leaves on a layer.
    layers = value.modules() if isinstance(value, torch.nn.Module) else ()
    held = [each for layer in layers for each in vars(layer).values() if isinstance(each, Tensor)]
    try:
        return copy.deepcopy(value, {id(each): each.clone() for each in held if not each.is_leaf})
    except Exception as error:
        raise _CannotCopy from error


def _copy_tensor(tensor: Tensor) -> Tensor:
    if layout_of(tensor) is None:
        return tensor.clone()
    twin = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    twin.set_(
        tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    return twin.requires_grad_(tensor.requires_grad)


def _own_generator(value: Any) -> Any:
    return value.clone_state() if isinstance(value, torch.Generator) else value


@contextlib.contextmanager
def plain_eager() -> Iterator[None]:
    """The only setting in which kernels run, whatever the caller is in the middle of."""
    with (
        _disable_current_modes(),
        no_python_dispatcher(),
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
    ):
        yield


def are_fake(inputs: Sequence[Any]) -> bool:
    return any(isinstance(leaf, FakeTensor) for leaf in tree_leaves(inputs))


def stand_in(layout: Layout) -> Any:
    """A tensor of this layout whose memory is not touched yet, or a number."""
    if layout.device is None:
        return {torch.bool: True, torch.int64: 2, torch.float64: 2.0}[layout.dtype]
    return torch.empty_strided(
        layout.shape, layout.strides, dtype=layout.dtype, device=layout.device
    )


def _hinted_layout(value: Any) -> Layout | None:
    """The layout at the sizes for which the graph was traced. It adds no guard."""
    if isinstance(value, _SYMBOLS):
        return layout_of(value.node.pytype())
    if not isinstance(value, FakeTensor):
        return layout_of(value)
    if value.layout is not torch.strided or value.is_nested:
        return None
    from torch.fx.experimental.symbolic_shapes import optimization_hint

    shape, strides = (
        tuple(optimization_hint(size, _UNKNOWN_SIZE) for size in sizes)
        for sizes in (value.shape, value.stride())
    )
    return Layout(value.dtype, shape, strides, value.device)
