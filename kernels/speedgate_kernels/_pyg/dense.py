"""The steps of a layer that work on each node by itself."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch_geometric import nn

from speedgate_kernels import _native
from speedgate_kernels._linear import linear
from speedgate_kernels._pyg import calls

_FEWEST_ROWS = 1024
_NARROWEST, _MOST_WEIGHTS = 16, 2**18


def run(module: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`module(x)`, with the native kernel for any linear layer inside that it suits.

    The module is called as usual, so its hooks run, and it may be of any kind.
    """
    if not _has_many_rows(x):
        return module(x)
    with _NativeLinear():
        return module(x)


def is_native(module: Any, x: Tensor) -> bool:
    """Whether a kernel may stand in for `module(x)` unseen."""
    return is_bare(module) and _has_many_rows(x) and _suits(x, module.weight, module.bias)


def is_bare(module: Any) -> bool:
    """Whether it is PyG's linear layer, and nothing observes it."""
    return type(module) is nn.Linear and not calls.has_hooks(module)


def _has_many_rows(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and _is_plain_matrix(x)
        and x.shape[0] >= _FEWEST_ROWS
        and _native.active_isa() is not _native.Isa.baseline
    )


class _NativeLinear(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._hooks = _saved_tensor_hooks()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_suited = func is torch.nn.functional.linear and not kwargs and _suits(*args)
        # A checkpoint inside the module sets hooks of its own. It runs its code again without this
        # mode, and must then save the same tensors.
        if is_suited and _saved_tensor_hooks() == self._hooks:
            return linear(*args, *[None] * (3 - len(args)))
        return func(*args, **(kwargs or {}))


def _saved_tensor_hooks() -> object:
    return torch._C._autograd._top_saved_tensors_default_hooks(True)


def _suits(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> bool:
    """Otherwise torch is as fast, or explains a mistake."""
    return (
        _is_plain_matrix(input)
        and _is_plain_matrix(weight)
        and input.shape[0] >= _FEWEST_ROWS
        and input.shape[1] == weight.shape[1]
        and min(weight.shape) >= _NARROWEST
        and weight.numel() <= _MOST_WEIGHTS
        and (bias is None or (bias.dtype is weight.dtype and bias.shape == weight.shape[:1]))
        and not torch.is_autocast_enabled("cpu")
    )


def _is_plain_matrix(tensor: Tensor) -> bool:
    return _native.is_plain(tensor) and tensor.dtype is torch.float32 and tensor.dim() == 2


def add_into(out: Tensor, other: Tensor) -> Tensor:
    """`out + other`, in place if the dtype allows, since new memory costs more than the sum."""
    if out.dtype != other.dtype or torch._C._are_functorch_transforms_active():
        return out + other
    return out.add_(other)
