"""Turns a call into a program, by watching which ATen operators eager runs for it.

Every spelling of an operator thus needs no rule of its own, and the dtypes and strides of the
results are eager's because eager made them.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode

from . import formulas
from .decompositions import DECOMPOSITIONS
from .program import (
    CPU,
    Concat,
    Layout,
    Pointwise,
    Program,
    Reduce,
    Step,
    View,
    contiguous_strides,
    layout_of,
)

aten = torch.ops.aten

MISSING = -1

# These treat every value of a number alike, so it can be read when the kernel runs.
_TAKE_VARIABLES = {"add", "sub", "rsub", "mul", "div", *formulas.COMPARISONS}
_REDUCTIONS = {
    **dict.fromkeys((aten.sum.default, aten.sum.dim_IntList), ("sum", None)),
    **dict.fromkeys((aten.mean.default, aten.mean.dim), ("sum", 0)),
    **dict.fromkeys((aten.max.default, aten.amax.default), ("max", None)),
    **dict.fromkeys((aten.min.default, aten.amin.default), ("min", None)),
}
"""The operation and the correction of each operator's `Reduce`."""
_VIEWS = {"view", "_unsafe_view", "_reshape_alias", "expand", "squeeze", "unsqueeze", "permute"}
_VIEWS |= {"t", "transpose", "slice", "select", "split", "split_with_sizes", "unbind"}
_MOST_PIECES = 32
_MOST_COLUMNS = 1 << 14
"""Each thread keeps a total for every column, and those must stay in the cache."""


class _Unsupported(Exception):
    pass


def record(
    node: Node, inputs: Sequence[Any], call: Callable[..., Any]
) -> tuple[Program, Any] | None:
    """Run a pure node on the values of its `all_input_nodes`, as `call(target, args, kwargs)`.

    It returns the program and the call's result, or gives up before running any operator that it
    does not know. If the result is a sequence, some of the program's outputs may be MISSING.
    """
    layouts = [layout for value in inputs if (layout := _usable(value))]
    numbers = [index for index, value in enumerate(inputs) if not isinstance(value, Tensor)]
    # A number can only be recognised again if the call's one other argument is a tensor.
    beside_tensor = len(node.args) == len(inputs) == len(numbers) + 1 == 2 and not node.kwargs
    if len(layouts) < len(inputs) or (numbers and not beside_tensor):
        return None
    # Two nodes may hold one tensor today and two tomorrow.
    own = [value.detach() if isinstance(value, Tensor) else value for value in inputs]
    value_of = dict(zip(node.all_input_nodes, own, strict=True))
    arguments = map_arg((node.args, node.kwargs), value_of.__getitem__)
    recorder = _Recorder(own, layouts, numbers)
    try:
        with recorder:
            result = call(node.target, *arguments)
    except _Unsupported:
        return None
    outputs = tuple(recorder.number_of.get(id(each), MISSING) for each in _as_sequence(result))
    if recorder.unread or set(outputs) <= {MISSING}:
        return None
    program = Program(tuple(recorder.layouts), tuple(recorder.steps), outputs)
    unchanged = isinstance(result, Tensor) and outputs[0] < len(inputs)
    return program, inputs[outputs[0]] if unchanged else result


def _as_sequence(result: Any) -> Sequence[Any]:
    return result if isinstance(result, list | tuple) else [result]


def _usable(value: Any) -> Layout | None:
    layout = layout_of(value)
    fits = layout and layout.dtype in formulas.TYPES and layout.device in (CPU, None)
    return layout if layout and fits and 0 not in layout.shape else None


def _new_layout(result: Any) -> Layout:
    layout = _usable(result)
    if not layout or not layout.device or not layout.is_dense():
        raise _Unsupported
    return layout


def _contiguous(layout: Layout) -> Layout:
    return layout._replace(strides=contiguous_strides(layout.shape))


def _reduced_side(source: Layout, dims: Sequence[int] | None) -> tuple[int, bool]:
    """The `split` and `per_row` of a `Reduce` over those dimensions."""
    rank = len(source.shape)
    long = [d for d in range(rank) if source.shape[d] > 1]
    reduced = [d for d in long if not dims or d in dims or d - rank in dims]
    kept = [d for d in long if d not in reduced]
    # Eager reduces a transposed operand in less time than it would take to copy it.
    if long and min(long, key=source.strides.__getitem__) != long[-1]:
        raise _Unsupported
    if not kept:
        return rank, False
    if not reduced or kept[-1] < reduced[0]:
        return kept[-1] + 1, True
    if reduced[-1] < kept[0] and math.prod(source.shape[kept[0] :]) <= _MOST_COLUMNS:
        return kept[0], False
    raise _Unsupported


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: list[Any], layouts: list[Layout], unread: list[int]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.alive = list(inputs)
        """The inputs and then the results, kept so that no id is used twice."""
        self.number_of = {id(value): n for n, value in enumerate(inputs) if n not in unread}
        self.layouts = layouts
        self.steps: list[Step] = []
        self.unread = unread
        """The inputs that are Python numbers, until a step reads them."""

    def __enter__(self) -> None:
        # The inherited pair also saves and restores flags of the whole process. Two threads can
        # leave those set, and torch.compile then skips every function.
        _push_mode(self)

    def __exit__(self, *error: object) -> None:
        _pop_mode()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Skipping Dynamo imports it, which takes longer than compiling a kernel.
        return False

    def __torch_dispatch__(
        self, op: OpOverload[Any, Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = op._opname, kwargs or {}
        schema = op._schema.arguments
        given: dict[str, Any] = {a.name: a.default_value for a in schema if a.has_default_value()}
        given.update(zip([argument.name for argument in schema], args, strict=False), **kwargs)
        if op.namespace != "aten" or given.get("pin_memory"):
            raise _Unsupported
        if op in DECOMPOSITIONS:
            return self._decompose(op, given, op(*args, **kwargs))
        if op in _REDUCTIONS:
            return self._reduce(*_REDUCTIONS[op], given, op(*args, **kwargs))
        if name in _VIEWS:
            return self._view(given["self"], op(*args, **kwargs))
        if op is aten.cat.default:
            return self._concat(given["tensors"], given["dim"], op(*args, **kwargs))
        if op._schema.is_mutable:
            # torch's rms_norm adds to a value of its own in place.
            if op is not aten.add_.Scalar or not self._is_private(given.get("self")):
                raise _Unsupported
            name = "add"
        if name not in formulas.OPERATORS:
            raise _Unsupported
        result = op(*args, **kwargs)
        if id(result) in self.number_of and not op._schema.is_mutable:
            raise _Unsupported
        return self._pointwise(name, given, result)

    def _pointwise(self, name: str, given: dict[str, Any], result: Any) -> Any:
        layout, operands = _new_layout(result), list[int]()
        spell = partial(self._spell, name, given, operands)
        if (code := formulas.expression(name, given, layout.dtype, spell)) is None:
            raise _Unsupported
        return self._bind(result, self._append(Pointwise(code, tuple(operands)), layout))

    def _decompose(self, op: OpOverload[Any, Any], given: dict[str, Any], result: Any) -> Any:
        """Record the decomposition's steps, but give its outputs the layouts of eager's."""
        with self:
            parts = DECOMPOSITIONS[op](**given, average=self._average)
        if parts is None:
            raise _Unsupported
        for real, part in zip(_as_sequence(result), _as_sequence(parts), strict=False):
            if real is not None:
                self._bind(real, self._laid_out(self._number(part), _new_layout(real)))
        return result

    def _average(self, x: Tensor, dim: Any, keepdim: bool, correction: float) -> Tensor:
        result = x.mean(dim, keepdim)
        index = max(n for n, step in enumerate(self.steps) if isinstance(step, Reduce))
        self.steps[index] = cast(Reduce, self.steps[index])._replace(correction=correction)
        return result

    def _reduce(
        self, operation: str, correction: float | None, given: dict[str, Any], result: Any
    ) -> Any:
        number, layout = self._number(given["self"]), _new_layout(result)
        source = self.layouts[number]
        if source.dtype is not layout.dtype or not source.dtype.is_floating_point:
            raise _Unsupported
        split, per_row = _reduced_side(source, given.get("dim"))
        if not source.is_contiguous():
            number = self._laid_out(number, _contiguous(source))
        step = Reduce(operation, (number,), split, per_row, correction)
        reduced = self._append(step, layout if layout.is_contiguous() else _contiguous(layout))
        return self._bind(result, self._laid_out(reduced, layout))

    def _view(self, source: Tensor, result: Any) -> Any:
        number = self._number(source)
        for view in _as_sequence(result):
            if not (layout := _usable(view)) or view.dtype is not source.dtype:
                raise _Unsupported
            offset = int(view.storage_offset() - source.storage_offset())
            self._bind(view, self._append(View((number,), offset), layout))
        return result

    def _concat(self, tensors: Sequence[Tensor], dim: int, result: Any) -> Any:
        layout = _new_layout(result)
        if len(tensors) > _MOST_PIECES:
            raise _Unsupported
        pieces = tuple(
            self._append(
                Pointwise("{0}", (self._converted(self._number(tensor), layout.dtype),)),
                layout._replace(shape=tuple(tensor.shape)),
            )
            for tensor in tensors
        )
        return self._bind(result, self._append(Concat(pieces, dim), layout))

    def _spell(
        self, name: str, given: dict[str, Any], operands: list[int], key: str, dtype: torch.dtype
    ) -> str:
        value = given[key]
        if isinstance(value, Tensor):
            number = self._number(value)
        elif layout_of(value) is None:
            raise _Unsupported
        elif self.unread and key in ("self", "other"):
            number = self.unread.pop()
            if name not in _TAKE_VARIABLES or repr(value) != repr(self.alive[number]):
                raise _Unsupported
        else:
            return formulas.literal(value, dtype)
        operands.append(self._converted(number, dtype))
        return f"{{{len(operands) - 1}}}"

    def _converted(self, number: int, dtype: torch.dtype) -> int:
        source = self.layouts[number]
        if source.dtype is dtype:
            return number
        if (code := formulas.conversion(source.dtype, dtype)) is None:
            raise _Unsupported
        layout = source.resized(source.shape)._replace(dtype=dtype, device=CPU)
        return self._append(Pointwise(code, (number,)), layout)

    def _laid_out(self, number: int, layout: Layout) -> int:
        """The value itself if it has that layout, and otherwise a copy that does."""
        if self.layouts[number] == layout:
            return number
        if self.layouts[number][:2] != layout[:2]:
            raise _Unsupported
        return self._append(Pointwise("{0}", (number,)), layout)

    def _is_private(self, tensor: Any) -> bool:
        """Whether the call made this tensor itself, and has made no view of anything."""
        made = self._number(tensor) >= len(self.layouts) - len(self.steps)
        return made and not any(isinstance(step, View) for step in self.steps)

    def _number(self, tensor: Any) -> int:
        if id(tensor) not in self.number_of:
            raise _Unsupported
        return self.number_of[id(tensor)]

    def _bind(self, tensor: Tensor, number: int) -> Tensor:
        self.alive.append(tensor)
        self.number_of[id(tensor)] = number
        return tensor

    def _append(self, step: Step, layout: Layout) -> int:
        self.steps.append(step)
        self.layouts.append(layout)
        return len(self.layouts) - 1
