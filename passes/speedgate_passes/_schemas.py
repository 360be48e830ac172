"""What an operator may do, read once from its schema and tags."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tag
from torch._higher_order_ops.effects import _get_effect
from torch._ops import OpOverload, OpOverloadPacket

Slot = tuple[int | None, str]
"""Where a call may pass an argument: its position (None if keyword-only) and its name."""

EVERY: Slot = (None, "*")
FIRST: tuple[Slot, ...] = ((0, "self"), (0, "input"))


class Result(enum.Enum):
    TENSOR = enum.auto()
    SEQUENCE = enum.auto()
    """May be a Python container of tensors."""
    PLAIN = enum.auto()
    """Holds no tensor: a size, a dtype, a flag."""


@dataclass(frozen=True)
class Operator:
    """An upper bound on what a call does. The default is a pure call that returns a new tensor."""

    packet: OpOverloadPacket[Any, Any] | None = None
    result: Result = Result.TENSOR
    aliases: tuple[Slot, ...] = ()
    """Arguments whose storage the result may share."""
    writes: tuple[Slot, ...] = ()
    reshapes: bool = False
    """What it writes may get another shape, other strides or another storage."""
    ordered: bool = False
    """It draws random numbers, prints or asserts, so such calls keep their number and order."""
    switches: tuple[tuple[Slot, Any], ...] = ()
    """Arguments, each with its default, that when zero or False cancel `ordered` and `updates`."""
    updates: tuple[Slot, ...] = ()
    """Running statistics, which are written although the schema does not say so."""
    distinct: bool = False
    """Two calls are never one value, though neither has an effect."""
    opaque: bool = False
    """Nothing is known: it may do all of the above, and change the grad or autocast mode."""
    pointwise: bool = False
    reduction: bool = False
    names: Mapping[int, str] = field(default_factory=dict)
    """The keyword that means the same as each position, where that is certain."""
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @functools.cached_property
    def name(self) -> str:
        """The ATen name, without an overload; empty for anything else."""
        qualified = self.packet._qualified_op_name if self.packet else ""
        return qualified.removeprefix("aten::") if qualified.startswith("aten::") else ""


OPAQUE = Operator(
    opaque=True, result=Result.SEQUENCE, aliases=(EVERY,), writes=(EVERY,), reshapes=True
)
SWITCHES = ("train", "training", "use_input_stats", "dropout_p")

# Schemas are silent or wrong about the operators below, so these patterns correct them.
_OBSERVES_STATE = re.compile(r"is_set_to|_has_same_storage_numel|from_file|_version|.*_dual")
_CHECKS = re.compile(r"_assert_.*|_print|sym_constrain_range.*|_linalg_check_errors|_validate_.*")
_UNINITIALISED = re.compile(r"(_|new_)?empty.*|resize(_as)?|_resize_output|_make_dep_token")
_UNDECLARED_ALIAS = re.compile(
    r"_?unsafe_(view|split.*)|.*sparse.*|lift|set|resize(_as)?|dequantize|_coalesce|_to_cpu"
)
_LEAVES_STATISTICS = re.compile(r".*(backward|functional|no_training|no_update).*")
_UNTAGGED_REDUCTION = re.compile(
    r"(_|_safe_)?(log_)?softmax(_backward_data)?|.*(layer|group|batch|instance|rms)_norm.*"
    r"|cum(sum|prod|max|min)|(nan)?median|nanmean|mode"
)
# A composite operator may return its input undeclared, as einsum and type_as do. These never do.
_ALWAYS_ALLOCATES = re.compile(
    r"linear|matmul|conv(_transpose)?[123]d|(layer|group|rms)_norm|(log_)?softmax|where"
    r"|scaled_dot_product_attention|(max|avg)_pool[123]d"
)
_NO_DEFAULT = object()


@functools.cache
def describe_overload(op: OpOverload[Any, Any]) -> Operator:
    schema, tags = op._schema, op.tags
    name = op._opname if op.namespace in ("aten", "prims") else ""
    if _CHECKS.fullmatch(name):
        return Operator(packet=op.overloadpacket, result=Result.PLAIN, ordered=True)
    if _is_opaque(op, name):
        return OPAQUE
    slots = {
        (None if argument.kwarg_only else position, argument.name): argument
        for position, argument in enumerate(schema.arguments)
    }
    result = _result(schema)
    aliases = tuple(slot for slot, argument in slots.items() if argument.alias_info)
    writes = tuple(slot for slot in aliases if slots[slot].is_write)
    if name in ("set_", "set_data"):
        # The target takes over the source's storage, so later writes reach the source too.
        aliases = writes = (EVERY,)
    elif result is not Result.PLAIN and not aliases and _may_hide_alias(op, name):
        aliases = (EVERY,)
    defaults = {a.name: a.default_value for a in schema.arguments if a.has_default_value()}
    updates = bool(name) and not _LEAVES_STATISTICS.fullmatch(name)
    return Operator(
        packet=op.overloadpacket,
        result=result,
        aliases=aliases,
        writes=writes,
        reshapes=Tag.inplace_view in tags or EVERY in writes or bool(writes and not name),
        ordered=Tag.nondeterministic_seeded in tags
        or any("Generator" in str(argument.type) for argument in schema.arguments),
        switches=tuple((s, defaults.get(s[1])) for s in slots if name and s[1] in SWITCHES),
        updates=tuple(slot for slot in slots if updates and slot[1].startswith("running_")),
        distinct=bool(_UNINITIALISED.fullmatch(name)),
        pointwise=Tag.pointwise in tags,
        reduction=Tag.reduction in tags or bool(_UNTAGGED_REDUCTION.fullmatch(name)),
        names={position: keyword for position, keyword in slots if position is not None},
        defaults=defaults,
    )


def describe_packet(packet: OpOverloadPacket[Any, Any]) -> Operator:
    """Bound every overload at once, for calls that leave the choice to run time."""
    # A library may add an overload at any time.
    return _describe_overloads(packet, tuple(packet.overloads()))


@functools.cache
def _describe_overloads(packet: OpOverloadPacket[Any, Any], names: tuple[str, ...]) -> Operator:
    overloads = [getattr(packet, name) for name in names]
    # TorchScript adds overloads for lists and strings, which a call on tensors never reaches.
    overloads = [op for op in overloads if _is_dispatched(op)] or overloads
    each = [describe_overload(op) for op in overloads]
    if not each or any(operator.opaque for operator in each):
        return OPAQUE
    reduction = any(operator.reduction for operator in each)
    pointwise = not reduction and any(operator.pointwise for operator in each)
    results = {operator.result for operator in each if operator.pointwise or not pointwise}
    switches = {operator.switches for operator in each if operator.ordered or operator.updates}
    return replace(
        each[0],
        result=next(r for r in (Result.SEQUENCE, Result.TENSOR, Result.PLAIN) if r in results),
        aliases=_python_slots(slot for operator in each for slot in operator.aliases),
        writes=_python_slots(slot for operator in each for slot in operator.writes),
        updates=tuple({slot for operator in each for slot in operator.updates}),
        reshapes=any(operator.reshapes for operator in each),
        ordered=any(operator.ordered for operator in each),
        switches=switches.pop() if len(switches) == 1 else (),
        pointwise=pointwise,
        reduction=reduction,
        names=_unanimous(item for operator in each for item in operator.names.items()),
        defaults=_unanimous(
            (argument.name, operator.defaults.get(argument.name, _NO_DEFAULT))
            for op, operator in zip(overloads, each, strict=True)
            for argument in op._schema.arguments
        ),
    )


def _is_opaque(op: OpOverload[Any, Any], name: str) -> bool:
    schema = op._schema
    if _OBSERVES_STATE.fullmatch(name) or op in torch.fx.node._side_effectful_functions:
        return True
    if _get_effect(op) is not None or not (schema.returns or schema.is_mutable):
        return True
    types = [str(value.type) for value in (*schema.arguments, *schema.returns)]
    if any(re.search(r"__torch__|Any|PyObject|Future|Stream", kind) for kind in types):
        return True
    # With no tensor to compute from, only ATen's factories are known not to consult hidden state.
    reads_tensor = any("Tensor" in kind for kind in types[: len(schema.arguments)])
    return not reads_tensor and not (name and _result(schema) is not Result.PLAIN)


def _result(schema: torch.FunctionSchema) -> Result:
    types = [str(value.type) for value in schema.returns]
    if types == ["Tensor"]:
        return Result.TENSOR
    generic = any(value.alias_info for value in schema.returns)
    return Result.SEQUENCE if generic or any("Tensor" in kind for kind in types) else Result.PLAIN


def _may_hide_alias(op: OpOverload[Any, Any], name: str) -> bool:
    if Tag.maybe_aliasing_or_mutating in op.tags or _UNDECLARED_ALIAS.fullmatch(name):
        return True
    if Tag.pointwise in op.tags or Tag.reduction in op.tags or _ALWAYS_ALLOCATES.fullmatch(name):
        return False
    return not _is_dispatched(op) or op.has_kernel_for_dispatch_key(
        torch.DispatchKey.CompositeImplicitAutograd
    )


def _is_dispatched(op: OpOverload[Any, Any]) -> bool:
    return bool(torch._C._dispatch_has_kernel(op.name()))


def _python_slots(slots: Iterable[Slot]) -> tuple[Slot, ...]:
    """Add the Python API's spellings: `input` for `self`, and one `out` for all outputs."""
    found = set(slots)
    if FIRST[0] in found:
        found.update(FIRST)
    return (*found, (None, "out")) if (None, "out") not in found else tuple(found)


def _unanimous(items: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    agreed: dict[Any, Any] = {}
    for key, value in items:
        if repr(agreed.setdefault(key, value)) != repr(value):
            agreed[key] = _NO_DEFAULT
    return {key: value for key, value in agreed.items() if value is not _NO_DEFAULT}
