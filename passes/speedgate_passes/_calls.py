"""What one node does: its operator's description, applied to its own arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import add, attrgetter, getitem, iadd, imul, mul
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


class Call(NamedTuple):
    operator: Operator
    result: Result
    aliases: Sequence[Node]
    """Inputs whose storage the result may share."""
    writes: Sequence[Node]
    ordered: bool
    pure: bool
    """It writes nothing, is not ordered and is not opaque."""


def describe_graph(gm: GraphModule) -> dict[Node, Call]:
    """Describe every node, in the graph's order."""
    calls: dict[Node, Call] = {}
    # Most ATen calls are described by their target alone. Its id is quicker to hash than it is.
    by_target: dict[int, Call] = {}
    for node in gm.graph.nodes:
        target = node.target
        call = by_target.get(id(target))
        if call is None:
            if isinstance(target, OpOverload):
                operator = describe_overload(target)
                call = _apply(node, operator, operator.result)
                if not (operator.aliases or operator.switches or operator.updates):
                    by_target[id(target)] = call
            else:
                operator = _operator(gm, node, calls)
                call = _apply(node, operator, _result(node, operator))
        calls[node] = call
    return calls


def attribute(gm: GraphModule, node: Node) -> Any:
    """The object that a get_attr or call_module node names."""
    return attrgetter(str(node.target))(gm)


def _apply(node: Node, operator: Operator, result: Result) -> Call:
    writes = _inputs(node, operator.writes) if operator.writes else ()
    ordered = operator.ordered
    if operator.switches and any(_is_off(node, *switch) for switch in operator.switches):
        ordered = False
    elif operator.updates:
        writes = [*writes, *_inputs(node, operator.updates)]
    pure = not (writes or ordered or operator.opaque)
    return Call(operator, result, _inputs(node, operator.aliases), writes, ordered, pure)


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
    if target is getattr:
        return _targets.describe_attribute(node.args[1])
    if target is torch.ops.higher_order.cond:
        return _PURE_BRANCHES if all(_is_pure(gm, arm) for arm in node.args[1:3]) else OPAQUE
    if target is torch.where and len(node.args) + len(node.kwargs) == 1:
        target = torch.ops.aten.nonzero_numpy
    operator = _targets.describe_function(target)
    if _targets.is_arithmetic(target):
        return _by_operands(node, operator, calls)
    position = next((at for at, name in operator.names.items() if name == "inplace"), None)
    if _argument(node, (position, "inplace"), False) is not False and not operator.opaque:
        return _targets.in_place(operator)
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
        return operator if is_tensor(value) else OPAQUE
    # Sets have `add` and lists have `sort`. Such a call shows itself by its unused result.
    source = calls[receiver]
    foreign = receiver.op in ("placeholder", "get_attr") or source.result is not Result.TENSOR
    return OPAQUE if foreign and not node.users and not _inputs(node, operator.writes) else operator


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
    return Result.SEQUENCE if isinstance(value, list | tuple | dict) else Result.PLAIN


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
