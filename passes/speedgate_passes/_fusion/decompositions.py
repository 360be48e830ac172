"""Softmax, norms and variances, written with operators that a program can hold.

Each function takes its ATen operator's arguments by name, and returns its outputs. It may leave out
the last ones. It also gets `average(x, dims, keepdim, correction)`: a mean whose divisor is smaller
by `correction`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Average = Callable[[Tensor, Any, bool, float], Tensor]
Outputs = Tensor | Sequence[Tensor | None] | None
"""None if the call has no decomposition."""


def _softmax(self: Tensor, dim: int, **_: Any) -> Outputs:
    grown = (self - self.amax(dim, keepdim=True)).exp()
    return grown * grown.sum(dim, keepdim=True).reciprocal()


def _safe_softmax(self: Tensor, dim: int, **_: Any) -> Outputs:
    largest = self.amax(dim, keepdim=True)
    grown = (self - largest).exp()
    return torch.where(largest == -torch.inf, 0, grown * grown.sum(dim, keepdim=True).reciprocal())


def _log_softmax(self: Tensor, dim: int, **_: Any) -> Outputs:
    shifted = self - self.amax(dim, keepdim=True)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def _softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Outputs:
    return output * (grad_output - (grad_output * output).sum(dim, keepdim=True))


def _log_softmax_backward(grad_output: Tensor, output: Tensor, dim: int, **_: Any) -> Outputs:
    return grad_output - output.exp() * grad_output.sum(dim, keepdim=True)


def _centred(x: Tensor, dims: Any) -> tuple[Tensor, Tensor]:
    """The mean, and `x` less it. A second mean takes off the first one's rounding error, which
    would give a row of equal values a variance."""
    rough = x.mean(dims, keepdim=True)
    rest = x - rough
    error = rest.mean(dims, keepdim=True)
    return rough + error, rest - error


def _layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    **_: Any,
) -> Outputs:
    dims = list(range(-len(normalized_shape), 0))
    centre, centred = _centred(input, dims)
    scale = ((centred * centred).mean(dims, keepdim=True) + eps).rsqrt()
    result = centred * scale if weight is None else centred * scale * weight
    return result if bias is None else result + bias, centre, scale


def _layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    rstd: Tensor,
    mean: Tensor,
    **_: Any,
) -> Outputs:
    split = input.dim() - len(normalized_shape)
    if not split:
        return None
    batch, dims = list(range(split)), list(range(split, input.dim()))
    normalised = (input - mean) * rstd
    grad = grad_out if weight is None else grad_out * weight
    along = normalised * (grad * normalised).mean(dims, keepdim=True)
    grad_input = (grad - grad.mean(dims, keepdim=True) - along) * rstd
    return grad_input, (grad_out * normalised).sum(batch), grad_out.sum(batch)


def _var_mean(
    self: Tensor, dim: Any, correction: float | None, keepdim: bool, average: Average, **_: Any
) -> tuple[Tensor, Tensor]:
    centre, centred = _centred(self, dim)
    variance = average(centred * centred, dim, keepdim, 1 if correction is None else correction)
    return variance, centre if keepdim else self.mean(dim)


def _vector_norm(self: Tensor, ord: float, dim: Any, keepdim: bool, **_: Any) -> Outputs:
    if ord == 2:
        return (self * self).sum(dim, keepdim).sqrt()
    return self.abs().sum(dim, keepdim) if ord == 1 else None


aten = torch.ops.aten
DECOMPOSITIONS: dict[Any, Callable[..., Outputs]] = {
    aten._softmax.default: _softmax,
    aten._safe_softmax.default: _safe_softmax,
    aten._log_softmax.default: _log_softmax,
    aten._softmax_backward_data.default: _softmax_backward,
    aten._log_softmax_backward_data.default: _log_softmax_backward,
    aten.native_layer_norm.default: _layer_norm,
    aten.native_layer_norm_backward.default: _layer_norm_backward,
    aten.var_mean.correction: _var_mean,
    aten.var.correction: lambda **given: _var_mean(**given)[0],
    aten.std.correction: lambda **given: _var_mean(**given)[0].sqrt(),
    aten.linalg_vector_norm.default: _vector_norm,
    # Without the indices.
    aten.max.dim: lambda self, dim, keepdim, **_: [self.amax(dim, keepdim)],
    aten.min.dim: lambda self, dim, keepdim, **_: [self.amin(dim, keepdim)],
}
