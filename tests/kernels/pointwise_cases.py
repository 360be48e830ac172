"""What the tests of the pointwise operators share."""

import torch
from hypothesis import strategies as st


def assert_same_layout(actual, expected):
    """The stride of a dimension of one item, or of an empty tensor, means nothing."""
    assert actual.shape == expected.shape
    telling = [d for d, size in enumerate(actual.shape) if size > 1 and actual.numel()]
    assert [actual.stride(d) for d in telling] == [expected.stride(d) for d in telling]


def laid_out(shape, dtype, random):
    """A tensor that broadcasts to `shape`, often permuted, sliced, expanded or of lower rank."""
    generator = torch.Generator().manual_seed(random.randrange(1000))
    if random.random() < 0.25:
        return torch.randn(shape, generator=generator).mul(3).to(dtype)
    shape = shape[random.choice([0, 0, 0, 1, 2]) :]
    own = [1 if random.random() < 0.2 else size for size in shape]
    order = random.sample(range(len(own)), len(own))
    gaps = [random.choice([(0, 1), (0, 1), (0, 1), (1, 1), (0, 2)]) for _ in own]
    stored = [own[d] * gaps[d][1] + gaps[d][0] for d in order]
    tensor = torch.randn(stored, generator=generator).mul(3).to(dtype)
    tensor = tensor.permute([order.index(d) for d in range(len(own))])
    tensor = tensor[tuple(slice(start, None, step) for start, step in gaps)]
    return tensor.expand(shape) if random.random() < 0.5 else tensor


@st.composite
def pairs(draw, dtypes):
    """Two operands of any layout, usually of one dtype, with up to a few pieces of items."""
    random = draw(st.randoms(use_true_random=True))
    shape = [random.choice([1, 2, 3, 5]) for _ in range(random.randrange(4))]
    if random.random() < 0.9:
        shape.insert(random.randint(0, len(shape)), random.choice([0, 7, 17, 64, 300, 2500]))
    first = random.choice(dtypes)
    second = first if random.random() < 0.7 else random.choice(dtypes)
    return laid_out(shape, first, random), laid_out(shape, second, random)
