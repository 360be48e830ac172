"""Seeded random functions of reductions, norms, views and concatenations."""

import random

import torch
from torch.nn import functional

from tests.passes.fusion import normal

SHAPES = [(3, 5), (70, 33), (5, 37, 48), (4, 3, 50, 18), (2, 4100), (1, 90, 100), (900, 6)]


def _rotate(x, y):
    low, high = x.chunk(2, -1)
    return torch.cat((-high, low), -1) * y


def _gate(x, y):
    value, gate = torch.cat((x, y * 2), -1).split(x.size(-1), -1)
    return functional.silu(gate) * value


# Each keeps the shape of x, and keeps its values near one, so that one tolerance suits them all.
STEPS = [
    lambda x, y: x * y.tanh(),
    lambda x, y: (x + y) / 2,
    lambda x, y: x - y.mean(-1, keepdim=True),
    lambda x, y: x + y.mean(-1).unsqueeze(-1).expand_as(x),
    lambda x, y: x - y.amax(-1, keepdim=True) / 2,
    lambda x, y: x + y.min(-1, keepdim=True).values / 2,
    lambda x, y: x - y.mean(0),
    lambda x, y: x + y.amin(0, keepdim=True) / 2,
    lambda x, y: x - y.mean() + y.max() / 4,
    lambda x, y: x - y.mean((-2, -1), keepdim=True),
    lambda x, y: x / (y.var(-1, keepdim=True) + 1),
    lambda x, y: x / (y.std(0, correction=0) + 1),
    lambda x, y: x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 0.1),
    lambda x, y: x.softmax(-1) + y,
    lambda x, y: x.log_softmax(-1) / 4,
    lambda x, y: functional.layer_norm(x, x.shape[-1:], eps=0.1),
    lambda x, y: functional.layer_norm(x, x.shape[-1:], *y.flatten(0, -2)[:2], eps=0.1),
    lambda x, y: functional.layer_norm(x, x.shape[-2:], eps=0.1),
    lambda x, y: functional.rms_norm(x, x.shape[-1:], eps=0.1),
    lambda x, y: functional.normalize(x + 3, dim=-1) + y,
    lambda x, y: (x.flatten(0, -2) * 0.5).softmax(1).view_as(x) + y,
    lambda x, y: (x.mT.contiguous().softmax(-1).mT + y) / 2,
    lambda x, y: (x.flatten() / 2).view_as(x) + y[:1] / 2,
    lambda x, y: x + y[..., -1:] * y[-1] / 4,
    lambda x, y: torch.cat((x[1:], y[:1].sin())),
    lambda x, y: _rotate(x, y.cos()) if x.size(-1) % 2 == 0 else -x,
    _gate,
]


def random_rows(seed, dtype=torch.float32, size=7):
    """A function of two tensors that returns several, and arguments for it."""
    draw = random.Random(seed)
    shape = SHAPES[seed % len(SHAPES)]
    steps = [(draw.choice(STEPS), draw.randint(1, 2), draw.randrange(n + 2)) for n in range(size)]
    extra = draw.randrange(2, size)

    def function(x, y):
        values = [x, y]
        for step, recent, other in steps:
            values.append(step(values[-recent], values[other]))
        return values[-1], values[-2].mean(-1), values[extra]

    x = normal(*shape, dtype=dtype, seed=seed)
    y = draw.choice(
        [
            normal(*shape, dtype=dtype, seed=seed + 1),
            normal(*shape[:-1], shape[-1] + 3, dtype=dtype, seed=seed + 1)[..., 3:],
            normal(shape[1], shape[0], *shape[2:], dtype=dtype, seed=seed + 1).transpose(0, 1),
        ]
    )
    return function, [x, y]
