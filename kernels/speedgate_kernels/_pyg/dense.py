"""The steps of a layer that work on each node by itself."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch_geometric import nn

from speedgate_kernels import _native
from speedgate_kernels._linear import linear
from speedgate_kernels._perceptron import perceptron
from speedgate_kernels._pyg import calls

_FEWEST_ROWS = 1024
_NARROWEST, _MOST_WEIGHTS = 16, 2**18
_PERCEPTRONS = [[each, torch.nn.ReLU, each] for each in (nn.Linear, torch.nn.Linear)]


def run(module: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`module(x)`, with the native kernel for any linear layer inside that it suits.

    The module may be of any kind, and its hooks run.
    """
    if not _has_many_rows(x):
        return module(x)
    if maps := _as_perceptron(module, x.shape[1]):
        return perceptron(x, *maps)[0]
    with _NativeLinear():
        return module(x)


def is_native(module: Any, x: Tensor) -> bool:
    """Whether a kernel may stand in for `module(x)` unseen."""
    return is_bare(module) and _suits(x, module.weight, module.bias) and not _is_checkpointed()


def is_bare(module: Any) -> bool:
    """Whether it is PyG's linear layer, and nothing observes it."""
    return type(module) is nn.Linear and not calls.has_hooks(module)


def _as_perceptron(module: Any, width: int) -> list[Tensor]:
    """Two weights and biases, if the module is just those maps with a ReLU between them."""
    if _is_checkpointed() or torch.nn.modules.module._has_any_global_hook():
        return []
    steps = _steps(module)
    working = [each for each in steps if type(each) is not torch.nn.Identity]
    if [type(each) for each in working] not in _PERCEPTRONS:
        return []
    if any(calls.has_hooks(each) or "forward" in vars(each) for each in (module, *steps)):
        return []
    first, _, second = working
    maps = [first.weight, first.bias, second.weight, second.bias]
    if first.bias is None or second.bias is None or not _fits(width, *maps[:2]):
        return []
    if torch.is_grad_enabled() and not all(each.requires_grad for each in maps):
        return []  # The operator would compute the gradients of frozen weights too.
    return maps if _fits(first.weight.shape[0], *maps[2:]) else []


def _steps(module: Any) -> list[Any]:
    """What a `Sequential` calls, or an `MLP` of two layers without dropout. Otherwise nothing."""
    if type(module) is torch.nn.Sequential:
        return list(module)
    if type(module) is not nn.MLP or len(module.lins) != 2 or not module.plain_last:
        return []
    first, second = module.lins
    drops = module.training and any(module.dropout)
    return [] if drops else [first, *module.norms, module.act, second]


def _has_many_rows(x: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and _is_plain_matrix(x)
        and x.shape[0] >= _FEWEST_ROWS
        and _native.active_isa() is not _native.Isa.baseline
    )


def _is_checkpointed() -> bool:
    """Whether this code may run again, and must then save the same tensors.

    No kernel may stand in for a module then, since a lazy one has to run itself the first time.
    """
    return _saved_tensor_hooks() is not None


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
    return _has_many_rows(input) and _fits(input.shape[1], weight, bias)


def _fits(width: int, weight: Tensor, bias: Tensor | None) -> bool:
    """Whether the kernel should apply a map to rows of that width.

    Otherwise torch is as fast, or explains a mistake.
    """
    return (
        _is_plain_matrix(weight)
        and width == weight.shape[1]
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
