"""Binds a program's compiled loops to its layouts, and calls them."""

import ctypes
import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]

from . import codegen, toolchain
from .program import Layout, Program

Launcher = Callable[..., Sequence[Any]]

_WORK_FOR_THREADS = 1 << 17
"""Elements times the work for each. Below it, waking the threads costs more than they save."""


def sources(program: Program) -> tuple[str, str]:
    """The two libraries that a kernel needs: the driver, which all share, and its own loops."""
    return toolchain.read("driver.cpp"), codegen.source(program, codegen.schedule(program))


class Kernel:
    """A compiled program. Creating one raises CompileError if it cannot be built."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._loops = codegen.schedule(program)
        driver, library = map(toolchain.load, sources(program))
        self._run = driver.run
        self._bodies = [
            ctypes.cast(library[f"loop{index}"], ctypes.c_void_p).value or 0
            for index in range(len(self._loops))
        ]

    def launcher(self, inputs: Sequence[Layout]) -> Launcher:
        """The kernel for inputs that have the program's `pattern`. It checks no argument."""
        program = self.program
        if tuple(inputs) != program.inputs:
            program = program.resized(inputs)
        stored = [value for loop in self._loops for value in loop.stores]
        slot = {value: index for index, value in enumerate((*range(len(inputs)), *stored))}
        words = [len(self._loops)]
        for loop, body in zip(self._loops, self._bodies, strict=True):
            words += [body, *_describe(loop, program.layouts, slot)]
        plan = struct.pack(f"{len(words)}q", *words)
        fresh = [
            (new.shape, new.strides, new.dtype) for new in (program.layouts[v] for v in stored)
        ]
        numbers = [(index, old.dtype) for index, old in enumerate(inputs) if old.device is None]
        outputs = [slot[value] for value in program.outputs]
        run, pack, address = self._run, struct.Struct(f"{len(slot)}P").pack, Tensor.data_ptr

        def launch(*arguments: Any) -> list[Tensor]:
            tensors = [*arguments]
            for index, dtype in numbers:
                tensors[index] = torch.scalar_tensor(tensors[index], dtype=dtype)
            for layout in fresh:
                tensors.append(_empty_strided_cpu(*layout))
            run(plan, pack(*map(address, tensors)), torch.get_num_threads())
            return [tensors[index] for index in outputs]

        return launch


def _describe(loop: codegen.Loop, layouts: Sequence[Layout], slot: dict[int, int]) -> list[int]:
    """The fields of driver.cpp's Loop that follow `body`."""
    values = (*loop.loads, *loop.stores)
    operands = [layouts[value] for value in values]
    dimensions = _dimensions(operands)
    sizes = [size for size, _ in dimensions]
    work = math.prod(sizes) * (len(values) + loop.cost)
    words = [
        loop.lanes,
        work >= _WORK_FOR_THREADS,
        len(loop.loads),
        len(values),
        len(sizes),
        *sizes,
    ]
    for k, value in enumerate(values):
        words += [
            slot[value],
            operands[k].dtype.itemsize,
            *[strides[k] for _, strides in dimensions],
        ]
    return words


def _dimensions(operands: Sequence[Layout]) -> list[tuple[int, list[int]]]:
    """Each dimension's size and strides in bytes, innermost first, merged wherever they can be."""
    result = operands[-1]
    merged: list[tuple[int, list[int]]] = []
    for dimension in result.order():
        if (size := result.shape[dimension]) == 1:
            continue
        at = dimension - len(result.shape)
        strides = [
            each.strides[at] * each.dtype.itemsize
            if -at <= len(each.shape) and each.shape[at] > 1
            else 0
            for each in operands
        ]
        if merged and strides == [merged[-1][0] * stride for stride in merged[-1][1]]:
            merged[-1] = merged[-1][0] * size, merged[-1][1]
        else:
            merged.append((size, strides))
    merged = merged or [(1, [each.dtype.itemsize for each in operands])]
    inner, *outer = merged
    if len(outer) > 1:
        # A tile spans two dimensions. The second is best the one along which a transposed operand
        # is contiguous, and must not leave the tile tiny.
        items = [each.dtype.itemsize for each in operands]

        def merit(dimension: tuple[int, list[int]]) -> tuple[int, int]:
            size, strides = dimension
            turned = sum(a > b == item for a, b, item in zip(inner[1], strides, items, strict=True))
            return turned, min(size * inner[0], 256)

        outer.insert(0, outer.pop(outer.index(max(outer, key=merit))))
    return [inner, *(outer or [(1, [0] * len(operands))])]
