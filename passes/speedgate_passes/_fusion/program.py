"""A group's arithmetic as plain data: what is computed from what, and each value's layout."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Node

CPU = torch.device("cpu")
NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64}
"""The dtype that holds each kind of Python number exactly."""


class Layout(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: torch.device | None
    """None for a Python number."""

    def order(self) -> list[int]:
        """The dimensions from the innermost outwards."""
        return sorted(range(len(self.shape)), key=lambda d: (self.strides[d], self.shape[d], -d))

    def resized(self, shape: tuple[int, ...]) -> Layout:
        """The layout without gaps that has this one's order of dimensions and another shape."""
        strides, stride = [0] * len(shape), 1
        for dimension in self.order():
            strides[dimension] = stride
            stride *= shape[dimension]
        return Layout(self.dtype, shape, tuple(strides), self.device)

    def is_dense(self) -> bool:
        return self._steps_like(self.resized(self.shape).strides)

    def is_contiguous(self) -> bool:
        return self._steps_like(contiguous_strides(self.shape))

    def _steps_like(self, strides: Sequence[int]) -> bool:
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, strides, strict=True)
        )

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple([math.prod(shape[d + 1 :]) for d in range(len(shape))])


def layout_of(value: Any) -> Layout | None:
    """None unless it is a number or a plain tensor."""
    if is_plain(value):
        return Layout(value.dtype, tuple(value.shape), value.stride(), value.device)
    kind = type(value)
    if kind in NUMBERS and (kind is not int or -(2**63) <= value < 2**63):
        return Layout(NUMBERS[kind], (), (), None)
    return None


def is_plain(value: Any) -> bool:
    """Whether it is a tensor that is nothing but its elements in memory."""
    if type(value) not in (Tensor, torch.nn.Parameter) or value.layout is not torch.strided:
        return False
    return not (
        value.is_nested
        or value.is_quantized
        or value.is_neg()
        or value.is_conj()
        or value._is_zerotensor()
        or torch._C._functorch.is_functorch_wrapped_tensor(value)
        or torch._is_functional_tensor(value)
    )


class Pointwise(NamedTuple):
    code: str
    """A C++ expression in which {0}, {1}, ... stand for the operands."""
    operands: tuple[int, ...]


class Reduce(NamedTuple):
    """Reduces a contiguous operand, seen as a matrix whose rows are the dimensions from `split`.

    A sum with two operands adds up their products.
    """

    operation: str
    """One of sum, max and min."""
    operands: tuple[int, ...]
    split: int
    per_row: bool
    """Whether there is one result for each row, or else for each column."""
    correction: float | None
    """If given, the result is divided by the number of elements less this. A mean has 0."""


class View(NamedTuple):
    operands: tuple[int, ...]
    offset: int
    """From the operand's first element to the view's, in elements."""


class Concat(NamedTuple):
    """Each operand is a step that nothing else reads, and is stored straight into the result."""

    operands: tuple[int, ...]
    dim: int


Step = Pointwise | Reduce | View | Concat


@dataclass(frozen=True)
class Program:
    """Values are numbered: first the inputs, and then one for each step."""

    layouts: tuple[Layout, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @property
    def inputs(self) -> tuple[Layout, ...]:
        return self.layouts[: len(self.layouts) - len(self.steps)]

    def step(self, value: int) -> Step | None:
        """None for an input."""
        index = value - len(self.layouts) + len(self.steps)
        return self.steps[index] if index >= 0 else None

    def is_resizable(self) -> bool:
        """Whether every size in it is the size of an input's dimension, or one."""
        return not any(isinstance(step, View | Concat) for step in self.steps)

    def returns_alias(self) -> bool:
        """Whether an output is an input or a view."""
        return any(isinstance(self.step(value), View | None) for value in self.outputs)

    def resized(self, inputs: Sequence[Layout]) -> Program:
        """A resizable program for other inputs, which must have the same `pattern`."""
        sizes = {1: 1}
        for old, new in zip(self.inputs, inputs, strict=True):
            sizes.update(zip(old.shape, new.shape, strict=True))
        computed = self.layouts[len(inputs) :]
        new_of = {old: old.resized(tuple([sizes[n] for n in old.shape])) for old in set(computed)}
        return replace(self, layouts=(*inputs, *[new_of[old] for old in computed]))


def pattern(inputs: Iterable[Layout]) -> Hashable:
    """All that eager consults to broadcast the inputs and to order its results' dimensions."""
    names = {0: 0, 1: 1}
    key = []
    for layout in inputs:
        ranks = sorted({0, *layout.strides})
        sizes = tuple([names.setdefault(size, len(names)) for size in layout.shape])
        strides = tuple([ranks.index(stride) for stride in layout.strides])
        key.append((layout.dtype, layout.device, sizes, strides, layout.is_dense()))
    return tuple(key)


def link(
    members: Iterable[Node],
    programs: Mapping[Node, Program],
    picks: Mapping[Node, int],
    inputs: Mapping[Node, Layout],
    outputs: Iterable[Node],
) -> Program:
    """Join the programs of single nodes, whose inputs are the nodes' `all_input_nodes`.

    `picks` says which output is taken by each node that unpacks the result of another.
    """
    values = {node: [number] for number, node in enumerate(inputs)}
    layouts, steps = list(inputs.values()), []
    for node in members:
        if node in picks:
            values[node] = [values[node.all_input_nodes[0]][picks[node]]]
            continue
        part = programs[node]
        numbers = [values[source][0] for source in node.all_input_nodes]
        for step, layout in zip(part.steps, part.layouts[len(numbers) :], strict=True):
            steps.append(step._replace(operands=tuple(numbers[each] for each in step.operands)))
            numbers.append(len(layouts))
            layouts.append(layout)
        values[node] = [numbers[output] for output in part.outputs]
    return Program(tuple(layouts), tuple(steps), tuple(values[node][0] for node in outputs))
