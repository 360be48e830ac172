"""Native elu, comparisons and the fused convolution against torch's, eager and compiled."""

import re
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._traffic import traffic

_SHAPES = [FullOnly("2708x16"), FullOnly("5000x128")]
_RELATIONS = ("eq", "ne", "lt", "gt", "le", "ge")

# The shapes of the input and the weight.
_LAYERS = {
    "stem": ((8, 3, 112, 112), (32, 3, 3, 3)),
    "expand": ((16, 16, 56, 56), (96, 16, 1, 1)),
    "gate": ((32, 240, 1, 1), (960, 240, 1, 1)),
}


@benchmark(shape=[FullOnly("2708x16"), "5000x128", FullOnly("170000x128")])
def elu(shape: str) -> Variants:
    """The activation, into a new tensor."""
    x = _values(shape, seed=0)
    return _against(speedgate_kernels.elu, "elu", functional.elu, x)


@benchmark(shape=_SHAPES, given=["input", "result"])
def elu_backward(shape: str, given: str) -> Variants:
    """Its gradient, from the input or from the result, which needs no exponential."""
    if given not in ("input", "result"):
        raise ValueError(f"given is {given!r}, but must be input or result")
    is_result = given == "result"
    x, grad = _values(shape, seed=0), _values(shape, seed=1)
    backward = torch.ops.aten.elu_backward.default
    return _against(
        partial(speedgate_kernels.elu_backward, is_result=is_result),
        "elu_backward",
        lambda grad, x: backward(grad, 1.0, 1, 1, is_result, x),
        grad,
        functional.elu(x) if is_result else x,
    )


@benchmark(shape=_SHAPES, relation=["lt"], other=["tensor", "scalar"])
def compare(shape: str, relation: str, other: str) -> Variants:
    """One of the six comparisons, which share their code."""
    if relation not in _RELATIONS:
        raise ValueError(f"relation is {relation!r}, but must be one of {', '.join(_RELATIONS)}")
    if other not in ("tensor", "scalar"):
        raise ValueError(f"other is {other!r}, but must be tensor or scalar")
    return _against(
        getattr(speedgate_kernels, relation),
        relation,
        getattr(torch, relation),
        _values(shape, seed=0),
        _values(shape, seed=1) if other == "tensor" else 0.5,
    )


@benchmark(layer=[FullOnly(name) for name in _LAYERS], layout=["channels_last"])
def conv2d_hardsigmoid(layer: str, layout: str) -> Variants:
    """Layers like a mobile network's. The result of `gate` is too small to repay fusing."""
    layouts = {"channels_last": torch.channels_last, "contiguous": torch.contiguous_format}
    if layer not in _LAYERS:
        raise ValueError(f"layer is {layer!r}, but must be one of {', '.join(_LAYERS)}")
    if layout not in layouts:
        raise ValueError(f"layout is {layout!r}, but must be channels_last or contiguous")
    generator = torch.Generator().manual_seed(0)
    x, weight = (
        torch.randn(shape, generator=generator).to(memory_format=layouts[layout])
        for shape in _LAYERS[layer]
    )
    weight /= weight[0].numel() ** 0.5
    inputs = (x, weight, torch.randn(len(weight), generator=generator), 1, weight.size(2) // 2)
    return Variants(
        candidate=partial(speedgate_kernels.conv2d_hardsigmoid, *inputs),
        baselines={
            "conv2d + hardsigmoid": lambda: functional.hardsigmoid(torch.conv2d(*inputs)),
            "conv2d + hardsigmoid_": lambda: functional.hardsigmoid(torch.conv2d(*inputs), True),
            "torch.compile": _compiled(_conv2d_hardsigmoid, *inputs),
        },
    )


def _conv2d_hardsigmoid(x: Tensor, weight: Tensor, bias: Tensor, *geometry: int) -> Tensor:
    return functional.hardsigmoid(torch.conv2d(x, weight, bias, *geometry))


def _values(shape: str, seed: int) -> Tensor:
    if not re.fullmatch(r"\d+(x\d+)*", str(shape)):
        raise ValueError(f"shape is {shape!r}, but must be sizes joined by x, as in 5000x128")
    sizes = [int(size) for size in str(shape).split("x")]
    return torch.randn(sizes, generator=torch.Generator().manual_seed(seed))


def _against(
    ours: Callable[..., Tensor], name: str, stock: Callable[..., Tensor], *inputs: Tensor | float
) -> Variants:
    return Variants(
        candidate=partial(ours, *inputs),
        baselines={name: partial(stock, *inputs), "torch.compile": _compiled(stock, *inputs)},
        counters=traffic(*(tensor for tensor in inputs if isinstance(tensor, Tensor))),
    )


def _compiled(function: Callable[..., Tensor], *inputs: Tensor | float) -> FullOnly:
    """Compiles at the first call, so the quick preset does not even import the compiler."""

    @cache
    def build() -> Callable[..., Tensor]:
        # Earlier cases' graphs would each add their guards to the cost of a call.
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, dynamic=False)

    return FullOnly(lambda: build()(*inputs))
