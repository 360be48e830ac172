"""What one node does: its operator's description, applied to its own arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import add, attrgetter, getitem, iadd, imul, mul, setitem
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from . import _targets
from ._metadata import example, is_tensor
from ._schemas import EVERY, FIRST, OPAQUE, Operator, Result, Slot, describe_overload

_VALUE = Operator()
_PURE_BRANCHES = Operator(result=Result.SEQUENCE, aliases=(EVERY,), distinct=True)
_STORE = _targets.in_place(Operator())
_PLAIN_VALUES = (
    *(int, float, complex, str, torch.SymInt, torch.SymFloat, torch.SymBool),
    *(torch.Size, torch.dtype, torch.device, torch.layout),
)


class Call(NamedTuple):
    operator: Operator
    result: Result
    writes: Sequence[Node]
    ordered: bool
    pure: bool
    """It writes nothing, is not ordered and is not opaque."""


_TENSOR_VALUE = Call(_VALUE, Result.TENSOR, (), ordered=False, pure=True)
_TENSOR_VIEW = Call(_targets.VIEW, Result.TENSOR, (), ordered=False, pure=True)


def describe_graph(gm: GraphModule) -> dict[Node, Call]:
    """Describe every node, in the graph's order."""
    if not isinstance(gm, GraphModule):
        raise TypeError(f"expected a torch.fx.GraphModule, but got {type(gm).__name__}")
    calls: dict[Node, Call] = {}
    # Most ATen calls are described by their target alone. Its id is quicker to hash than it is.
    by_target: dict[int, Call] = {}
    for node in gm.graph.nodes:
        calls[node] = by_target.get(id(node.target)) or _describe(gm, node, calls, by_target)
    return calls


def bases(node: Node, call: Call) -> Sequence[Node]:
    """The inputs whose storage a node's result may share."""
    return _inputs(node, call.operator.aliases)


def attribute(gm: GraphModule, node: Node) -> Any:
    """The object that a get_attr or call_module node names."""
    return attrgetter(str(node.target))(gm)


def _describe(
    gm: GraphModule, node: Node, calls: Mapping[Node, Call], by_target: dict[int, Call]
) -> Call:
    target = node.target
    if (target is getitem or node.op == "placeholder") and is_tensor(example(node)):
        return _TENSOR_VIEW if target is getitem else _TENSOR_VALUE
    if not isinstance(target, OpOverload):
        operator = _operator(gm, node, calls)
        return _apply(node, operator, _result(node, operator))
    operator = describe_overload(target)
    if target is torch.ops.aten.detach_.default and _is_fresh_literal(node.args[0]):
        # torch.export follows each literal with this call, which has nothing to detach.
        return _TENSOR_VIEW
    call = _apply(node, operator, operator.result)
    if not (operator.writes or operator.switches or operator.updates):
        by_target[id(target)] = call
    return call


def _apply(node: Node, operator: Operator, result: Result) -> Call:
    writes = _inputs(node, operator.writes)
    ordered = operator.ordered
    if operator.switches and any(_is_off(node, *switch) for switch in operator.switches):
        ordered = False
    elif operator.updates:
        # A layer's statistics are not among its arguments, so its node stands for them.
        statistics = [node] if node.op == "call_module" else _inputs(node, operator.updates)
        writes = [*writes, *statistics]
    return Call(operator, result, writes, ordered, not (writes or ordered or operator.opaque))


def _operator(gm: GraphModule, node: Node, calls: Mapping[Node, Call]) -> Operator:
    if node.op == "call_function":
        return _function(gm, node, calls)
    if node.op == "call_method":
        return _method(node, calls)
    if node.op == "call_module":
        return _targets.describe_module(attribute(gm, node))
    return _VALUE


def _function(gm: GraphModule, node: Node, calls: Mapping[Node, Call]) -> Operator:
    target: Any = node.target
    if target is getitem:
        return _subscript(node, calls)
    if target is setitem and _is_surely_tensor(node.args[0], calls):
        return _STORE
    if target is getattr:
        return _targets.describe_attribute(node.args[1])
    if target is torch.ops.higher_order.cond:
        return _PURE_BRANCHES if all(_is_pure(gm, arm) for arm in node.args[1:3]) else OPAQUE
    if target is torch.where and len(node.args) + len(node.kwargs) == 1:
        target = torch.ops.aten.nonzero_numpy
    operator = _targets.describe_function(target)
    if _targets.is_arithmetic(target):
        return _by_operands(node, operator, calls)
    return _by_arguments(node, operator, calls)


def _by_arguments(node: Node, operator: Operator, calls: Mapping[Node, Call]) -> Operator:
    """Apply the options of the Python API, which no schema has."""
    if operator.opaque or option(node, operator, "max_norm") is not None:
        return OPAQUE
    if option(node, operator, "inplace"):
        return _targets.in_place(operator)
    if node.kwargs.get("requires_grad"):
        # Each such tensor collects a gradient of its own.
        return replace(operator, distinct=True)
    if node.kwargs.get("as_tuple") or node.kwargs.get("return_indices"):
        return replace(operator, result=Result.SEQUENCE)
    pair = operator.name in ("max", "min") and len(node.args) == 2
    if pair and _is_surely_tensor(node.args[1], calls):
        return replace(operator, result=Result.TENSOR, pointwise=True, reduction=False)
    return operator


def _subscript(node: Node, calls: Mapping[Node, Call]) -> Operator:
    source, index = node.args
    held = calls[source].result if isinstance(source, Node) else Result.SEQUENCE
    if held is Result.PLAIN or (held is Result.SEQUENCE and isinstance(index, slice)):
        return replace(_targets.VIEW, result=held)
    return _targets.VIEW


def _by_operands(node: Node, operator: Operator, calls: Mapping[Node, Call]) -> Operator:
    """Python's operators also apply to numbers, and to containers, whose tensors they pass on."""
    if all(calls[source].result is Result.PLAIN for source in node.all_input_nodes):
        return replace(operator, result=Result.PLAIN, pointwise=False)
    containers = [
        calls[operand].result is Result.SEQUENCE
        if isinstance(operand, Node)
        else isinstance(operand, list | tuple)
        for operand in node.args
    ]
    joins = node.target in (add, iadd) and all(containers)
    repeats = node.target in (mul, imul) and any(containers)
    if (joins or repeats) and not is_tensor(example(node)):
        writes = (EVERY,) if node.target in (iadd, imul) else ()
        return Operator(result=Result.SEQUENCE, aliases=(EVERY,), writes=writes)
    return operator


def _method(node: Node, calls: Mapping[Node, Call]) -> Operator:
    operator = _targets.describe_method(str(node.target))
    receiver = node.args[0]
    if not isinstance(receiver, Node):
        return OPAQUE
    if (value := example(receiver)) is not None:
        if isinstance(value, _PLAIN_VALUES):
            return _targets.PLAIN
        return _by_arguments(node, operator, calls) if is_tensor(value) else OPAQUE
    # Sets have `add` and lists have `sort`. Such a call shows itself by its unused result.
    source = calls[receiver]
    foreign = receiver.op in ("placeholder", "get_attr") or source.result is not Result.TENSOR
    if foreign and not node.users and not _inputs(node, operator.writes):
        return OPAQUE
    return _by_arguments(node, operator, calls)


def _is_surely_tensor(value: object, calls: Mapping[Node, Call]) -> bool:
    if not isinstance(value, Node):
        return False
    call = calls[value]
    return call.result is Result.TENSOR and (
        call.operator.packet is not None or example(value) is not None
    )


def _is_fresh_literal(value: Any) -> bool:
    return value.target is torch.ops.aten.lift_fresh_copy.default and len(value.users) == 1


def _is_pure(gm: GraphModule, branch: object) -> bool:
    if not isinstance(branch, Node) or branch.op != "get_attr":
        return False
    body = attribute(gm, branch)
    return isinstance(body, GraphModule) and all(c.pure for c in describe_graph(body).values())


def _result(node: Node, operator: Operator) -> Result:
    value = example(node)
    if value is None:
        return operator.result
    if is_tensor(value):
        return Result.TENSOR
    return Result.PLAIN if isinstance(value, _PLAIN_VALUES) else Result.SEQUENCE


def option(node: Node, operator: Operator, name: str) -> Any:
    """The argument of that name, however it is passed; None if it is not."""
    position = next((at for at, keyword in operator.names.items() if keyword == name), None)
    return _argument(node, (position, name))


def _argument(node: Node, slot: Slot, default: Any = None) -> Any:
    position, name = slot
    if position is not None and position < len(node.args):
        return node.args[position]
    return node.kwargs.get(name, default)


def _is_off(node: Node, slot: Slot, default: Any) -> bool:
    value = _argument(node, slot, default)
    return isinstance(value, int | float) and not value


def _inputs(node: Node, slots: tuple[Slot, ...]) -> Sequence[Node]:
    if not slots:
        return ()
    # The Python API knows its first argument by several keywords, NumPy's among them.
    if EVERY in slots or (not node.args and FIRST[0] in slots):
        return node.all_input_nodes
    found: list[Node] = []
    for slot in slots:
        value = _argument(node, slot)
        if isinstance(value, Node):
            found.append(value)
        elif value is not None:
            map_arg(value, found.append)
    return found
