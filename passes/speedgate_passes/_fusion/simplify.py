"""Removes the detours in AOT autograd's graphs that would split groups or cost a pass."""

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .. import _metadata

aten = torch.ops.aten


def simplify(gm: GraphModule) -> None:
    """Works in place. The graph may write only to its inputs, and only at its end."""
    for node in list(gm.graph.nodes):
        if node.target in (aten.detach.default, aten.alias.default):
            node.replace_all_uses_with(node.all_input_nodes[0], lambda user: user.op != "output")
            _erase_unused(node)
        elif node.target is aten.t.default and node.all_input_nodes[0].target is aten.t.default:
            _bypass_transposes(node)
    for node in gm.graph.find_nodes(op="call_function", target=aten.expand.default):
        _broadcast_later(node)
    for node in gm.graph.find_nodes(op="call_function", target=aten.add.Tensor):
        _stack_selections(gm, node)


def _bypass_transposes(second: Node) -> None:
    first = second.all_input_nodes[0]
    source = first.all_input_nodes[0]
    # An output must remain a view, unless nothing else sees its base.
    is_private = source.target is aten.mm.default and len(source.users) == len(first.users) == 1
    second.replace_all_uses_with(source, lambda user: is_private or user.op != "output")
    _erase_unused(second)


def _erase_unused(node: Node) -> None:
    """Erase a pure node that has no user left, and then the views that only it used."""
    if node.users:
        return
    sources = node.all_input_nodes
    node.graph.erase_node(node)
    for source in sources:
        if getattr(source.target, "is_view", False):
            _erase_unused(source)


def _broadcast_later(expand: Node) -> None:
    """Remove the `expand` in a sum's or a mean's gradient, if its users can broadcast instead."""
    source = expand.all_input_nodes[0]
    for user in list(expand.users):
        if _is_mean_gradient(user, expand) and user.users:
            # Divide each row's one value, and not every element.
            if all(_can_broadcast(each, user) for each in user.users):
                user.replace_input_with(expand, source)
                user.meta["val"] = _metadata.example(source)
        elif _can_broadcast(user, expand):
            user.replace_input_with(expand, source)
    _erase_unused(expand)


def _is_mean_gradient(node: Node, expand: Node) -> bool:
    if node.target is not aten.div.Scalar or node.args[0] is not expand:
        return False
    return bool(_metadata.example(expand).is_floating_point())


def _can_broadcast(node: Node, operand: Node) -> bool:
    """Whether the result keeps its dtype, shape and strides if one operand shrinks."""
    others = [each for each in node.all_input_nodes if each is not operand]
    if node.target not in (aten.mul.Tensor, aten.add.Tensor) or len(others) != 1:
        return False
    result = _metadata.example(node)
    alike = _metadata.layout(others[0]) == _metadata.layout(node)
    return alike and _metadata.example(operand).dtype is result.dtype and _is_contiguous(result)


def _is_contiguous(value: Any) -> bool:
    """It adds no guard on symbolic sizes."""
    expected = 1
    for size, stride in zip(value.shape[::-1], value.stride()[::-1], strict=True):
        if not statically_known_true(stride == expected):
            return False
        expected = expected * size
    return True


def _stack_selections(gm: GraphModule, total: Node) -> None:
    """Turn the gradient of `q, k, v = x` into one concatenation.

    Autograd pads each part's gradient with zeros to the size of `x`, and adds those up.
    """
    found = _selections(total)
    if not found or not _is_contiguous(result := _metadata.example(total)):
        return
    parts = [node for node in found if node.target is aten.select_backward.default]
    dims = {part.args[2] % result.dim() for part in parts}
    by_index = {part.args[3]: part.all_input_nodes[0] for part in parts}
    size = result.shape[dim := dims.pop()]
    if dims or type(size) is not int or size != len(parts) or by_index.keys() != set(range(size)):
        return
    if any(_metadata.shape(part) != _metadata.shape(total) for part in parts):
        return
    with gm.graph.inserting_before(total), result.fake_mode:

        def call(target: Any, *args: Any) -> Node:
            node = gm.graph.call_function(target, args)
            node.meta["val"] = target(*torch.fx.map_arg(args, _metadata.example))
            return node

        pieces = [call(aten.unsqueeze.default, by_index[index], dim) for index in range(size)]
        stacked = call(aten.cat.default, pieces, dim)
        if not _is_contiguous(_metadata.example(stacked)):
            found = [stacked, *pieces]
        else:
            total.replace_all_uses_with(stacked)
    for node in found:
        gm.graph.erase_node(node)


def _selections(node: Node) -> list[Node]:
    """The nodes of a sum of padded gradients, each before its operands. Empty for other nodes."""
    if node.target is aten.select_backward.default:
        return [node]
    operands = node.all_input_nodes
    if node.target is not aten.add.Tensor or node.kwargs or len(operands) != 2:
        return []
    sides = [_selections(each) if len(each.users) == 1 else [] for each in operands]
    return [node, *sides[0], *sides[1]] if all(sides) else []
