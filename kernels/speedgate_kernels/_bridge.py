"""What every operator needs to stand between torch and the native module."""

from collections.abc import Callable
from typing import Any, TypeVar

# torch comes first so that the native module binds to the OpenMP runtime that torch loaded.
import torch
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from speedgate_kernels._native import route

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

FLOATS = frozenset({torch.float32, torch.float64, torch.bfloat16})
"""The dtypes that the native kernels compute with."""

MAX_ROWS = 2**31 - 1 - 1024
"""The kernels count rows in 32 bits, and look a little way past the last."""

_LIBRARY = torch.library.Library("speedgate", "DEF")


def define(
    schema: str,
    *,
    cpu: Kernel,
    stock: Callable[..., Any],
    fake: Callable[..., Any],
    save: Callable[[Any, tuple[Any, ...], Any], None] | None = None,
    backward: Callable[..., Any] | None = None,
    cpu_and_save: Callable[..., Any] | None = None,
) -> Kernel:
    """Register `speedgate::name`, and return the quickest right way to call it, by position.

    `cpu` gets dense CPU tensors of any dtype and strides. `stock` does the same work with torch's
    own differentiable operators, on any device, and `fake` only allocates the result. Each checks
    its arguments, since anyone can call the operator. `save` and `backward` are as for
    `torch.library.register_autograd`. `cpu_and_save(ctx, *arguments)` may do the work of both at
    less cost. The schema lists its tensors first.
    """
    name = _LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    registered = getattr(torch.ops.speedgate, name).default
    _LIBRARY.impl(name, cpu, "CPU")
    _LIBRARY.impl(name, stock, "CompositeExplicitAutograd")
    torch.library.register_fake(registered, fake, lib=_LIBRARY)
    recorded = cpu
    if save and backward:
        torch.library.register_autograd(registered, backward, setup_context=save, lib=_LIBRARY)
        recorded = _recorded(name, cpu_and_save or _in_turn(cpu, save), backward)
    tensors = schema.partition("->")[0].count("Tensor")
    routes = (cpu, recorded, registered, stock)

    def call(*arguments: Any) -> Any:
        if not is_compiling():
            # The dispatcher costs more than a small kernel, so it is used only when needed.
            return routes[route(arguments, tensors)](*arguments)
        if in_forward_mode() or torch._C._are_functorch_transforms_active():
            return stock(*arguments)
        return registered(*arguments)

    return call  # type: ignore[return-value]


def exceeds(limit: int, *sizes: int) -> bool:
    """Whether any size is over the limit. A size that is being traced counts as under it."""
    return not is_compiling() and any(type(size) is int and size > limit for size in sizes)


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def _in_turn(cpu: Callable[..., Any], save: Callable[..., None]) -> Callable[..., Any]:
    def forward(ctx: Any, *arguments: Any) -> Any:
        output = cpu(*arguments)
        save(ctx, arguments, output)
        return output

    return forward


def _recorded(name: str, forward: Callable[..., Any], backward: Callable[..., Any]) -> Any:
    """A function that calls `forward`, and records the call for autograd."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name.title().replace("_", ""), (torch.autograd.Function,), methods)
    # Function.apply itself only adds support for torch.func, which never comes this way.
    return super(torch.autograd.Function, function).apply
