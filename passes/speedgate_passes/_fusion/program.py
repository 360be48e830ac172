"""A group's arithmetic as plain data: what is computed from what, and each value's layout."""

from __future__ import annotations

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
        packed = self.resized(self.shape).strides
        return all(
            n == 1 or a == b for n, a, b in zip(self.shape, self.strides, packed, strict=True)
        )


def layout_of(value: Any) -> Layout | None:
    """None unless it is a number, or a tensor that is nothing but its elements in memory."""
    kind = type(value)
    if kind is Tensor or kind is torch.nn.Parameter:
        if value.layout is not torch.strided or value.is_nested or value.is_quantized:
            return None
        if value.is_neg() or value.is_conj() or value._is_zerotensor() or _is_wrapper(value):
            return None
        return Layout(value.dtype, tuple(value.shape), value.stride(), value.device)
    if kind in NUMBERS and (kind is not int or -(2**63) <= value < 2**63):
        return Layout(NUMBERS[kind], (), (), None)
    return None


def _is_wrapper(tensor: Tensor) -> bool:
    return torch._C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(
        tensor
    )


class Step(NamedTuple):
    code: str
    """A C++ expression in which {0}, {1}, ... stand for the operands."""
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    """Values are numbered: first the inputs, and then one for each step."""

    layouts: tuple[Layout, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @property
    def inputs(self) -> tuple[Layout, ...]:
        return self.layouts[: len(self.layouts) - len(self.steps)]

    def resized(self, inputs: Sequence[Layout]) -> Program:
        """The same program for other inputs, which must have the same `pattern`."""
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
    inputs: Mapping[Node, Layout],
    outputs: Iterable[Node],
) -> Program:
    """Join the programs of single nodes, whose inputs are the nodes' `all_input_nodes`."""
    value = {node: number for number, node in enumerate(inputs)}
    layouts, steps = list(inputs.values()), []
    for node in members:
        part = programs[node]
        numbers = [value[source] for source in node.all_input_nodes]
        for step, layout in zip(part.steps, part.layouts[len(numbers) :], strict=True):
            steps.append(Step(step.code, tuple(numbers[operand] for operand in step.operands)))
            numbers.append(len(layouts))
            layouts.append(layout)
        value[node] = numbers[part.outputs[0]]
    return Program(tuple(layouts), tuple(steps), tuple(value[node] for node in outputs))
