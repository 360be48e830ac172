"""Graph attention as one operator: each edge's scores, their softmax, and the weighted sum.

It serves the layers in `speedgate_kernels.pyg`, and `aggregate` with a weight for each head.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from speedgate_kernels import _bridge, _native, _propagation, _stock
from speedgate_kernels._edges import Edges
from speedgate_kernels._plan import AggregationPlan, sort_edges, sorted_edges

_SCORES = dict(_native.Score.__members__)


class Operands(NamedTuple):
    """A row of a node, or of a vector, holds its heads side by side. Edges keep the caller's order.

    With p = edge_features @ projection, or zero, one head of an edge from j to i has the score:

    given   edge_scores, which are the weights as they stand: there is no softmax
    gat     leaky_relu(source_vector . value[j] + target_vector . query[i] + edge_scores, factor)
    gatv2   source_vector . leaky_relu(value[j] + query[i] + p, factor)
    dot     factor * query[i] . (key[j] + p)

    Its message is value[j], plus p for "dot".
    """

    value: Tensor
    key: Tensor | None = None
    query: Tensor | None = None
    """If None, the values serve as the queries too."""
    source_vector: Tensor | None = None
    target_vector: Tensor | None = None
    edge_scores: Tensor | None = None
    edge_features: Tensor | None = None
    projection: Tensor | None = None
    dropout: Tensor | None = None
    """A factor for each weight. It has no gradient."""


_COUNT = len(Operands._fields)


class _Call(NamedTuple):
    """The operator's arguments, grouped."""

    operands: Operands
    edges: Edges
    reversal: Edges
    rows: int
    heads: int
    score: str
    factor: float

    @classmethod
    def of(cls, arguments: Sequence[Any]) -> "_Call":
        sources, offsets, order, *rest = arguments[_COUNT:]
        edges, reversal = (
            Edges(sources, offsets, True, order),
            Edges(rest[0], rest[1], True, rest[2]),
        )
        return cls(Operands(*arguments[:_COUNT]), edges, reversal, *rest[3:])


def attend(
    score: str,
    operands: Operands,
    edge_index: Tensor | AggregationPlan,
    rows: int,
    heads: int,
    factor: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """The sums for `rows` targets, and the weights before dropout, which are empty for "given"."""
    dtype = functools.reduce(
        torch.promote_types, [each.dtype for each in operands if each is not None]
    )
    wide = torch.float32 if dtype in _stock.HALF_WIDTH else dtype
    tensors = [each if each is None or each.dtype == wide else each.to(wide) for each in operands]
    value = operands.value
    edges: Any = sorted_edges(edge_index, value, rows)
    has_kernel = (
        value.is_cpu
        and wide in _bridge.FLOATS
        and value.shape[1] > 0
        and not _bridge.exceeds(_bridge.MAX_ROWS, value.shape[0], rows, edges[0].shape[0])
    )
    run = _attention if has_kernel else _in_stock_operators
    out, weights = run(*tensors, *edges, rows, heads, score, float(factor))
    return (out, weights) if dtype == wide else (out.to(dtype), weights.to(dtype))


def _allocate(*arguments: Any) -> tuple[Tensor, Tensor]:
    operands, edges, _, rows, heads, score, _ = _Call.of(arguments)
    assert edges.sources is not None
    size = 0 if score == "given" else edges.sources.shape[0]
    value = operands.value
    return value.new_empty(rows, value.shape[1]), value.new_empty(size, heads)


def _edge_index(edges: Edges, rows: int) -> tuple[Tensor, Tensor]:
    """The sources and the targets of sorted edges, in the caller's order."""
    assert edges.sources is not None
    assert edges.order is not None
    targets = _stock.expand(edges, edges.order.shape[0], rows)
    return _stock.unsort(edges.sources, edges.order), _stock.unsort(targets, edges.order)


def _in_stock_operators(*arguments: Any) -> tuple[Tensor, Tensor]:
    operands: Any
    operands, edges, _, rows, heads, score, factor = _Call.of(arguments)
    sources, targets = _edge_index(edges, rows)
    query = operands.value if operands.query is None else operands.query
    shape = (heads, operands.value.shape[1] // max(heads, 1))

    def by_head(matrix: Tensor, index: Tensor | None = None) -> Tensor:
        return torch.unflatten(matrix if index is None else matrix.index_select(0, index), 1, shape)

    messages, scores, extra = by_head(operands.value, sources), operands.edge_scores, None
    if operands.projection is not None:
        with torch.autocast(query.device.type, enabled=False):
            extra = by_head(operands.edge_features @ operands.projection)
    if score == "gat":
        sums = (messages * by_head(operands.source_vector)).sum(2)
        if operands.target_vector is not None:
            sums = sums + (by_head(query, targets) * by_head(operands.target_vector)).sum(2)
        scores = leaky_relu(_plus(sums, scores), factor)
    elif score == "gatv2":
        hidden = leaky_relu(_plus(messages + by_head(query, targets), extra), factor)
        scores = (hidden * by_head(operands.source_vector)).sum(2)
    elif score == "dot":
        keys, messages = _plus(by_head(operands.key, sources), extra), _plus(messages, extra)
        scores = factor * (by_head(query, targets) * keys).sum(2)

    weights = scores if score == "given" else _stock.softmax(scores, targets, rows)
    kept = weights if operands.dropout is None else weights * operands.dropout
    terms = (messages * kept.unsqueeze(2)).flatten(1)
    out = terms.new_zeros(rows, terms.shape[1]).index_add(0, targets, terms)
    return out, weights[:0].clone() if score == "given" else weights


def _plus(a: Tensor, b: Tensor | None) -> Tensor:
    return a if b is None else a + b


def _by_rows(tensors: Sequence[Tensor | None]) -> list[Tensor | None]:
    return [each if each is None else _propagation.by_rows(each) for each in tensors]


def _on_cpu(*arguments: Any) -> tuple[Tensor, Tensor]:
    operands, edges, _, _, heads, score, factor = _Call.of(arguments)
    out = _allocate(*arguments)
    threads = torch.get_num_threads()
    _native.attention(_by_rows(operands), edges, _SCORES[score], heads, factor, *out, threads)
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.options = inputs[-4:]
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], *inputs[:-4])


def _backward(ctx: Any, grad: Tensor | None, grad_weights: Tensor | None) -> tuple[Any, ...]:
    weights, *tensors = ctx.saved_tensors
    rows, _, score, _ = ctx.options
    needed = ctx.needs_input_grad
    if grad is None:
        grad = weights.new_zeros(rows, tensors[0].shape[1])
    if score == "given":
        grad_weights = None
    # The kernel can leave out only the gradients that take work of their own.
    optional = ("value", "edge_scores") if score == "given" else ("edge_features",)
    wanted = [
        each is not None and name != "dropout" and (name not in optional or is_needed)
        for name, each, is_needed in zip(Operands._fields, tensors, needed, strict=False)
    ]
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _gradients_stock if torch.is_grad_enabled() else _gradients
    found = run(grad, grad_weights, weights, *tensors, *ctx.options, wanted)
    return tuple(
        found[i] if is_needed and wanted[i] else None for i, is_needed in enumerate(needed)
    )


def _allocate_gradients(grad: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    """A gradient that is not wanted is an empty tensor."""
    operands, wanted = arguments[2 : 2 + _COUNT], arguments[-1]
    return tuple(
        grad.new_empty(each.shape if is_wanted else 0)
        for each, is_wanted in zip(operands, wanted, strict=True)
    )


def _gradients_stock(
    grad: Tensor, grad_weights: Tensor | None, weights: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    *arguments, wanted = rest

    def forward(chosen: dict[int, Tensor]) -> tuple[Tensor, Tensor]:
        return _in_stock_operators(*(chosen.get(i, each) for i, each in enumerate(arguments)))

    pull_back = torch.func.vjp(forward, {i: arguments[i] for i in range(_COUNT) if wanted[i]})[1]
    (found,) = pull_back(
        (grad, torch.zeros_like(weights) if grad_weights is None else grad_weights)
    )
    return tuple(found[i] if wanted[i] else grad.new_empty(0) for i in range(_COUNT))


def _gradients_on_cpu(
    grad: Tensor, grad_weights: Tensor | None, weights: Tensor, *rest: Any
) -> tuple[Tensor, ...]:
    *arguments, wanted = rest
    operands, edges, reversal, rows, heads, score, factor = _Call.of(arguments)
    if reversal.sources is None:  # The forward pass was traced without gradients.
        sources, targets = _edge_index(edges, rows)
        by_source = sort_edges(targets, sources, rows, len(operands.value))
        reversal = Edges(by_source[0], by_source[1], True, by_source[2])
    out = _allocate_gradients(grad, grad_weights, weights, *rest)
    inputs: Any = _by_rows(operands)
    _native.attention_backward(
        _propagation.by_rows(grad),
        None if grad_weights is None else _propagation.by_rows(grad_weights),
        Operands(*inputs).edge_scores if score == "given" else weights,  # type: ignore[arg-type]
        inputs,
        None if operands.projection is None else operands.projection.T.contiguous(),
        edges,
        reversal,
        _SCORES[score],
        heads,
        factor,
        [each if is_wanted else None for each, is_wanted in zip(out, wanted, strict=True)],
        torch.get_num_threads(),
    )
    return out


_ARGUMENTS = (
    f"Tensor value, {', '.join(f'Tensor? {name}' for name in Operands._fields[1:])}, "
    "Tensor sources, Tensor offsets, Tensor order, "
    "Tensor? reversed_sources, Tensor? reversed_offsets, Tensor? reversed_order, "
    "SymInt rows, int heads, str score, float factor"
)

_attention = _bridge.define(
    f"attention({_ARGUMENTS}) -> (Tensor, Tensor)",
    cpu=_on_cpu,
    stock=_in_stock_operators,
    fake=_allocate,
    save=_save,
    backward=_backward,
)

_gradients = _bridge.define(
    f"attention_backward(Tensor grad, Tensor? grad_weights, Tensor weights, {_ARGUMENTS}, "
    f"bool[] wanted) -> ({', '.join(['Tensor'] * _COUNT)})",
    cpu=_gradients_on_cpu,
    stock=_gradients_stock,
    fake=_allocate_gradients,
)
