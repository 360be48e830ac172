"""Binds a program's compiled loops to its layouts, and calls them."""

import ctypes
import struct
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]

from . import codegen, toolchain
from .plan import make_plan
from .program import Layout, Program
from .schedule import schedule

Launcher = Callable[..., Sequence[Any]]

_DRIVER = ("vectors.h", "threads.h", "plan.h", "tiles.h", "driver.cpp")


def sources(program: Program) -> list[str]:
    """The libraries that a kernel needs: the driver, which all share, and those of its loops."""
    located = codegen.locate(program, schedule(program))
    return [toolchain.read(*_DRIVER), *(source for source, _ in located.values())]


class Kernel:
    """A compiled program. Creating one raises CompileError if it cannot be built."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._run = toolchain.load(toolchain.read(*_DRIVER)).run
        located = codegen.locate(program, schedule(program))
        libraries = {source: toolchain.load(source) for source in dict(located.values())}
        self._bodies = {
            loop: ctypes.cast(libraries[source][name], ctypes.c_void_p).value or 0
            for loop, (source, name) in located.items()
        }

    def launcher(self, inputs: Sequence[Layout], dead: Collection[int]) -> Launcher:
        """The kernel for inputs that have the program's `pattern`. It checks no argument.

        It may overwrite the inputs whose indexes are in `dead`.
        """
        program = self.program
        if tuple(inputs) != program.inputs:
            program = program.resized(inputs)
        plan, new, reused, outputs = make_plan(program, self._bodies, dead)
        fresh = [(layout.shape, layout.strides, layout.dtype) for layout in new]
        numbers = [(index, old.dtype) for index, old in enumerate(inputs) if old.device is None]
        pack = struct.Struct(f"{len(inputs) + len(fresh) + len(reused)}P").pack
        run, address, threads = self._run, Tensor.data_ptr, torch.get_num_threads

        def launch(*arguments: Any) -> list[Tensor]:
            tensors = [*arguments]
            for index, dtype in numbers:
                tensors[index] = torch.scalar_tensor(tensors[index], dtype=dtype)
            for layout in fresh:
                tensors.append(_empty_strided_cpu(*layout))
            for index in reused:
                # Autograd must not take the output for a view, as the input may have been.
                tensors.append(tensors[index].detach())
            if run(plan, pack(*map(address, tensors)), threads()):
                raise MemoryError("there is no memory for a fused group's intermediate values")
            return [tensors[index] for index in outputs]

        return launch
