"""Common subexpression elimination by value numbering."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.fx.passes.infra.pass_base import PassBase, PassResult

from ._calls import Call, attribute
from ._effects import Effects
from ._keys import call_key, literal_key, outline_key


def cse(gm: GraphModule) -> int:
    """Remove repeated pure computations from `gm.graph`, and return how many nodes went.

    The caller recompiles `gm`. Subgraphs, such as the branches of a `cond`, are edited and
    recompiled here, and count towards the total.
    """
    duplicates = _duplicates(gm, banned=())
    _redirect_users(gm, duplicates)
    for duplicate in reversed(duplicates):
        gm.graph.erase_node(duplicate)
    removed = len(duplicates)
    for _, body in _subgraphs(gm):
        if inner := cse(body):
            body.recompile()
            removed += inner
    return removed


class CSEPass(PassBase):
    """`cse` as a pass that leaves its input alone and returns a new module.

    `banned_ops` are never merged. Each is a node's target, or an operator packet such as
    `torch.ops.aten.add`, which covers its overloads and its spellings in the Python API.
    """

    def __init__(self, banned_ops: Iterable[object] | None = None) -> None:
        super().__init__()
        # A name or a packet can be iterated, and would then ban nothing.
        if isinstance(banned_ops, str) or callable(banned_ops):
            raise TypeError(f"banned_ops must be a collection of operators: pass [{banned_ops!r}]")
        self.banned_ops = set(banned_ops or ())

    def call(self, graph_module: GraphModule) -> PassResult:
        duplicates = _duplicates(graph_module, self.banned_ops)
        graph = Graph(tracer_cls=graph_module.graph._tracer_cls)
        graph.set_codegen(copy.copy(graph_module.graph._codegen))
        copies: dict[Node, Node] = {}
        for node in graph_module.graph.nodes:
            if node in duplicates:
                copies[node] = copies[duplicates[node]]
            else:
                copies[node] = _copy_node(node, graph, copies)
        result = GraphModule(graph_module, graph)
        result.meta.update(graph_module.meta)
        modified = bool(duplicates)
        for name, body in _subgraphs(graph_module):
            inner = self.call(body)
            setattr(result, name, inner.graph_module)
            modified |= inner.modified
        return PassResult(result, modified)


def _redirect_users(gm: GraphModule, duplicates: dict[Node, Node]) -> None:
    # Each user is rewritten once: `replace_all_uses_with` would walk a long `cat` once per input.
    users: dict[Node, None] = {}
    hooks: Sequence[Callable[..., object]] = gm._replace_hooks
    for duplicate, original in duplicates.items():
        for user in duplicate.users:
            if user not in duplicates:
                users[user] = None
                for hook in hooks:
                    hook(old=duplicate, new=original.name, user=user)
    for user in users:
        arguments = map_arg((user.args, user.kwargs), lambda node: duplicates.get(node, node))
        user._update_args_kwargs(*arguments)


def _copy_node(node: Node, graph: Graph, copies: dict[Node, Node]) -> Node:
    # Graph.node_copy would validate the arguments again, which takes longer than the whole pass.
    twin = graph.create_node(node.op, node.target, name=node.name, type_expr=node.type)
    twin._update_args_kwargs(*map_arg((node.args, node.kwargs), copies.__getitem__))
    twin.meta.update(node.meta)
    return twin


def _duplicates(gm: GraphModule, banned: Collection[object]) -> dict[Node, Node]:
    """Map each node that can go to the earlier node that stands in for it."""
    effects = Effects(gm)
    written, returned = effects.written(), effects.returned()
    last_hazard = effects.last_hazard
    attributes = _attribute_keys(gm)
    same: dict[Node, Node] = {}
    first_with: dict[Hashable, Node | None] = {}
    available: dict[Hashable, Node] = {}

    def key_of(node: Node) -> Hashable:
        return call_key(node, effects.calls[node].operator, same, effects.is_settled)

    for node, call in effects.calls.items():
        # Two reads of one attribute are one object already, whatever happens to it next.
        shared = node.op == "get_attr"
        if shared:
            key = attributes[node.target]
        elif node not in written and _can_merge(node, call, banned):
            # Exact keys are dear, and most calls are alone in their operator and inputs.
            outline = outline_key(node, same)
            first = first_with.setdefault(outline, node)
            if first is node:
                continue
            if first is not None:
                available[key_of(first)], first_with[outline] = first, None
            key = key_of(node)
        else:
            continue
        original = available.setdefault(key, node)
        if original is node:
            continue
        if node in last_hazard and last_hazard[node] > effects.position[original]:
            available[key] = node
        elif shared or node not in returned or original not in returned:
            same[node] = original
            if node in returned:
                returned.add(original)
    return same


def _can_merge(node: Node, call: Call, banned: Collection[object]) -> bool:
    if node.op in ("placeholder", "output") or not call.pure or call.operator.distinct:
        return False
    # Later metadata and assertions name the size symbols that such a node introduces.
    if node.meta.get("unbacked_bindings"):
        return False
    return not banned or (node.target not in banned and call.operator.packet not in banned)


def _attribute_keys(gm: GraphModule) -> dict[object, Hashable]:
    """Key attributes by name, and the literals of a trace by content."""
    reads = gm.graph.find_nodes(op="get_attr", sort=False)
    # Only a literal is copied before each use. A captured tensor may change between calls.
    fresh_copy = torch.ops.aten.lift_fresh_copy.default
    live = {node.target for node in reads for user in node.users if user.target is not fresh_copy}
    keys: dict[object, Hashable] = {}
    for node in reads:
        literal = node.target not in live and literal_key(attribute(gm, node))
        keys[node.target] = literal or node.target
    return keys


def _subgraphs(gm: GraphModule) -> Iterator[tuple[str, GraphModule]]:
    names = {
        node.target
        for node in gm.graph.find_nodes(op="get_attr", sort=False)
        if any(isinstance(user.target, torch._ops.HigherOrderOperator) for user in node.users)
    }
    for name, child in gm.named_children():
        if name in names and isinstance(child, GraphModule):
            yield name, child
