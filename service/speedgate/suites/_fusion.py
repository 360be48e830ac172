"""Fused pointwise chains against eager and Inductor. They are part of the `partition` suite."""

import functools
import os
import tempfile
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import Tensor

import speedgate_passes
from speedgate import FullOnly, Skip, Variants, benchmark

_Chain = Callable[..., Tensor]


def _bias_gelu_residual(x: Tensor, bias: Tensor, residual: Tensor) -> Tensor:
    y = x + bias
    return 0.5 * y * (1 + torch.tanh(0.7978845608028654 * (y + 0.044715 * y * y * y))) + residual


def _normalise_relu(x: Tensor, mean: Tensor, var: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.relu((x - mean) * torch.rsqrt(var + 1e-5) * weight + bias)


@benchmark(chain=["gelu", "normalise"], shape=["512x512", FullOnly("4096x4096")])
def fused_chain(chain: str, shape: str) -> Variants:
    """Bias, a written-out GELU and a residual; or a normalisation of rows and a ReLU."""
    function, inputs = _chain(chain, shape)
    fused = _fused(function, inputs)
    # Compiled by its first call, so the quick preset never pays for it.
    inductor = functools.cache(lambda: torch.compile(function, dynamic=False))
    return Variants(
        candidate=lambda: fused(*inputs),
        baselines={
            "eager": lambda: function(*inputs),
            "inductor": FullOnly(lambda: inductor()(*inputs)),
        },
    )


@benchmark(chain=[FullOnly("gelu"), FullOnly("normalise")])
def cold_compile(chain: str) -> Variants:
    """From a function to its first fused result, with nothing cached in memory or on disk."""
    function, inputs = _chain(chain, "512x512")

    def compile_and_run() -> Any:
        # Both caches are kept for each folder.
        with (
            tempfile.TemporaryDirectory() as empty,
            mock.patch.dict(os.environ, SPEEDGATE_CACHE=empty),
        ):
            return _fused(function, inputs)(*inputs)

    return Variants(
        candidate=compile_and_run,
        check=lambda actual: torch.testing.assert_close(actual, function(*inputs)),
    )


def _fused(function: _Chain, inputs: list[Tensor]) -> torch.fx.GraphModule:
    fused = speedgate_passes.fuse(torch.fx.symbolic_trace(function), inputs)
    if not fused.graph.find_nodes(op="call_module"):
        raise Skip("nothing was fused: is there a C++ compiler?")
    return fused


def _chain(name: str, shape: str) -> tuple[_Chain, list[Tensor]]:
    sizes = str(shape).split("x")
    if len(sizes) != 2 or not all(size.isdigit() for size in sizes):
        raise ValueError(f"shape must be ROWSxCOLUMNS, such as 512x512, not {shape!r}")
    rows, columns = map(int, sizes)
    normal = functools.partial(torch.randn, generator=torch.Generator().manual_seed(0))
    x = normal(rows, columns)
    if name == "gelu":
        return _bias_gelu_residual, [x, normal(columns), normal(rows, columns)]
    if name == "normalise":
        var, mean = torch.var_mean(x, dim=1, keepdim=True, correction=0)
        return _normalise_relu, [x, mean, var, normal(columns), normal(columns)]
    raise ValueError(f"chain must be gelu or normalise, not {name!r}")
