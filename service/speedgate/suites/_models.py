"""The compile backend on whole models, against eager and Inductor, in the `partition` suite."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from speedgate import FullOnly, Variants, benchmark


class _Decoder(nn.Module):
    """A language model's block: RMS norms, rotary positions, causal attention and a gated MLP."""

    def __init__(self, width: int, heads: int, tokens: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mlp = nn.RMSNorm(width), nn.RMSNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 6 * width), nn.Linear(3 * width, width)
        speeds = torch.logspace(0, -4, width // heads // 2).repeat(2)
        angles = torch.outer(torch.arange(tokens), speeds)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def rotate(self, heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, -1)
        return heads * self.cos + torch.cat((-second, first), -1) * self.sin

    def forward(self, x: Tensor) -> Any:
        parts = self.project(self.before_attention(x)).chunk(3, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        mixed = functional.scaled_dot_product_attention(
            self.rotate(query), self.rotate(key), value, is_causal=True
        )
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        gate, hidden = self.widen(self.before_mlp(x)).chunk(2, -1)
        return x + self.narrow(functional.silu(gate) * hidden)


class _Recommender(nn.Module):
    """Pooled embeddings beside dense features, three layers of feature crosses, and an MLP."""

    def __init__(self, tables: int, size: int) -> None:
        super().__init__()
        width = (tables + 1) * size
        self.bags = nn.ModuleList(nn.EmbeddingBag(1000, size, mode="sum") for _ in range(tables))
        self.crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.score = _mlp(width, 96, 1)

    def forward(self, dense: Tensor, ids: Tensor) -> Any:
        features = torch.cat([dense, *(bag(ids[n]) for n, bag in enumerate(self.bags))], 1).tanh()
        crossed = features
        for layer in self.crosses:
            crossed = crossed + features * layer(crossed)
        return self.score(crossed)


class _Residual(nn.Module):
    """A ResNet's basic block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.BatchNorm2d(channels))
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Any:
        return (x + self.convolutions[1](self.convolutions[0](x).relu())).relu()


def _mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU(), nn.Linear(width, outputs)
    return nn.Sequential(*layers)


_MODELS: dict[str, Callable[[], tuple[nn.Module, Sequence[Tensor]]]] = {
    "decoder": lambda: (_Decoder(192, 3, tokens=128), [torch.randn(8, 128, 192)]),
    "encoder": lambda: (
        nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, activation="gelu", batch_first=True),
        [torch.randn(8, 96, 256)],
    ),
    "recommender": lambda: (
        _Recommender(tables=8, size=24),
        [torch.randn(1024, 24), torch.randint(1000, (8, 1024, 4))],
    ),
    "resnet": lambda: (_Residual(64), [torch.randn(8, 64, 28, 28)]),
    "tiny": lambda: (_mlp(32, 32, 4), [torch.randn(8, 32)]),
}


@benchmark(model=[FullOnly(name) for name in _MODELS], mode=["inference", "training"])
def whole_model(model: str, mode: str) -> Variants:
    """A model's output, or the gradients of its parameters, through `torch.compile`."""
    if model not in _MODELS:
        raise ValueError(f"model must be one of {', '.join(_MODELS)}, not {model!r}")
    if mode not in ("inference", "training"):
        raise ValueError(f"mode must be inference or training, not {mode!r}")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        module, inputs = _MODELS[model]()
    parameters = list(module.train(mode == "training").parameters())

    def step(forward: Callable[..., Tensor]) -> Sequence[Tensor]:
        if mode == "training":
            return torch.autograd.grad(forward(*inputs).mean(), parameters)
        with torch.no_grad():
            return [forward(*inputs)]

    # Dynamo gives up on a function that it has compiled too often, and the cases share functions.
    torch.compiler.reset()
    ours, inductor = (torch.compile(module, backend=name) for name in ("speedgate", "inductor"))
    return Variants(
        candidate=functools.partial(step, ours),
        baselines={
            "eager": functools.partial(step, module),
            "inductor": functools.partial(step, inductor),
        },
        check=_close,
    )


def _close(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    # Some gradients are zero but for rounding, so the largest of all sets the scale.
    scale = max(float(tensor.abs().max()) for tensor in expected)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4 * scale)
