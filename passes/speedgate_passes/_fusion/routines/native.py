"""What the routines share: their description, and the way they call their C++."""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import toolchain

_ABSENT = (0,) * 5


class Routine(NamedTuple):
    """Stands in for an ATen operator whose first argument holds floats on the CPU."""

    files: tuple[str, ...]
    """Its C++, after the headers that all routines have."""
    suits: Callable[..., bool]
    """Takes the operator's arguments. It may get fake tensors, so it reads only their layouts."""
    run: Callable[..., Any]
    """Takes the loaded library, and then the operator's arguments."""

    @property
    def source(self) -> str:
        return toolchain.read("vectors.h", "threads.h", "operands.h", *self.files)


@functools.cache
def mkl_is_slow() -> bool:
    """torch multiplies floats with MKL, whose best code runs only on Intel's processors."""
    # Only AMD's processors have SSE4a.
    is_amd = torch.cpu.get_capabilities().get("sse4a", False)
    return bool(is_amd and torch.backends.mkl.is_available() and toolchain.vector_bytes() > 16)


def call(function: Any, tensors: Sequence[Tensor | None], *numbers: float) -> None:
    """Give a function one structure: a Batch of operands.h for each tensor, then the numbers."""
    fields: list[int] = []
    for tensor in tensors:
        fields += (
            _ABSENT if tensor is None else (tensor.data_ptr(), *(_ABSENT + tensor.stride())[-4:])
        )
    kinds = "".join(["d" if type(number) is float else "q" for number in numbers])
    if function(struct.pack(f"{len(fields)}q{kinds}", *fields, *numbers), torch.get_num_threads()):
        raise MemoryError(f"there is no memory for the buffers of {function.__name__}")
