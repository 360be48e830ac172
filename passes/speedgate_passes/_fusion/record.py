"""Turns a call into a program, by watching which ATen operators eager runs for it.

Every spelling of an operator thus needs no rule of its own, and the dtypes and strides of the
results are eager's because eager made them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import TorchDispatchMode, _pop_mode, _push_mode

from . import formulas
from .program import CPU, Layout, Program, Step, layout_of

# These treat every value of a number alike, so it can be read when the kernel runs.
_TAKE_VARIABLES = {"add", "sub", "rsub", "mul", "div", *formulas.COMPARISONS}


class _Unsupported(Exception):
    pass


def record(
    node: Node, inputs: Sequence[Any], call: Callable[..., Any]
) -> tuple[Program, Tensor] | None:
    """Run a pure node on the values of its `all_input_nodes`, as `call(target, args, kwargs)`.

    It gives up before running any operator that has no formula.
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
    if recorder.unread or (output := recorder.number_of.get(id(result))) is None:
        return None
    program = Program(tuple(recorder.layouts), tuple(recorder.steps), (output,))
    return program, inputs[output] if output < len(inputs) else result


def _usable(value: Any) -> Layout | None:
    layout = layout_of(value)
    fits = layout and layout.dtype in formulas.TYPES and layout.device in (CPU, None)
    return layout if layout and fits and 0 not in layout.shape else None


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
        if op.namespace != "aten" or name not in formulas.OPERATORS or op._schema.is_mutable:
            raise _Unsupported
        schema = op._schema.arguments
        given = {a.name: a.default_value for a in schema if a.has_default_value()}
        given.update(zip([argument.name for argument in schema], args, strict=False), **kwargs)
        result = op(*args, **kwargs)
        layout = _usable(result)
        if not layout or not layout.device or not layout.is_dense() or given.get("pin_memory"):
            raise _Unsupported
        operands: list[int] = []
        code = formulas.expression(
            name, given, layout.dtype, partial(self._spell, name, given, operands)
        )
        if code is None or id(result) in self.number_of:
            raise _Unsupported
        self.alive.append(result)
        self.number_of[id(result)] = self._append(Step(code, tuple(operands)), layout)
        return result

    def _spell(
        self, name: str, given: dict[str, Any], operands: list[int], key: str, dtype: torch.dtype
    ) -> str:
        value = given[key]
        if isinstance(value, Tensor):
            number = self.number_of.get(id(value))
        elif layout_of(value) is None:
            number = None
        elif self.unread and key in ("self", "other"):
            number = self.unread.pop()
            if name not in _TAKE_VARIABLES or repr(value) != repr(self.alive[number]):
                raise _Unsupported
        else:
            return formulas.literal(value, dtype)
        if number is None:
            raise _Unsupported
        source = self.layouts[number]
        if source.dtype is not dtype:
            if (code := formulas.conversion(source.dtype, dtype)) is None:
                raise _Unsupported
            layout = source.resized(source.shape)._replace(dtype=dtype, device=CPU)
            number = self._append(Step(code, (number,)), layout)
        operands.append(number)
        return f"{{{len(operands) - 1}}}"

    def _append(self, step: Step, layout: Layout) -> int:
        self.steps.append(step)
        self.layouts.append(layout)
        return len(self.layouts) - 1
