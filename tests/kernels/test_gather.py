import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from speedgate_kernels import gather
from tests.kernels.common import assert_same_bits, examples


@examples(150)
@given(data=st.data())
def test_matches_torch_for_any_shape_and_expansion(data):
    shape = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    dim = data.draw(st.integers(-len(shape), len(shape) - 1))
    sizes = [data.draw(st.sampled_from([size, size, size - 1])) for size in shape]
    sizes[dim] = data.draw(st.integers(0, 6))
    stored = [data.draw(st.sampled_from([size, 1])) for size in sizes]
    index_type = data.draw(st.sampled_from([torch.int32, torch.int64]))
    index = torch.randint(shape[dim], stored, dtype=index_type).expand(sizes)
    x = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    assert_same_bits(gather(x, dim, index), torch.gather(x, dim, index.long()))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.complex128])
def test_rows_of_any_length_keep_their_bits(isa, dtype):
    rows = torch.tensor([2, 0, 2])
    for width in range(1, 140):
        x = torch.randint(256, (3, width * dtype.itemsize), dtype=torch.uint8)
        out = gather(x.view(dtype), 0, rows.unsqueeze(1).expand(-1, width))
        assert out.view(torch.uint8).equal(x[rows])


def test_a_lazily_conjugated_input():
    assert gather(torch.tensor([1j]).conj(), 0, torch.tensor([0])).tolist() == [-1j]


@pytest.mark.parametrize(("shape", "dim"), [((50, 40), 0), ((3, 50, 40), 1), ((2, 2, 50, 5, 8), 2)])
def test_many_rows_and_their_gradient(shape, dim):
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    index = torch.randint(50, (*shape[:dim], 2000, *[1] * (len(shape) - dim - 1)))
    index = index.expand(*shape[:dim], 2000, *shape[dim + 1 :])
    actual, expected = gather(x, dim, index), torch.gather(x, dim, index)
    assert_same_bits(actual, expected)
    upstream = torch.randn_like(actual)
    assert_close(*(torch.autograd.grad(each, x, upstream) for each in (actual, expected)))


def test_derivatives_match_finite_differences():
    x = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    index = torch.tensor([[3], [0], [3]]).expand(-1, 3)
    assert gradcheck(lambda x: gather(x, 0, index), x, check_forward_ad=True)
    assert gradgradcheck(lambda x: gather(x, 0, index), x)


def test_the_gradient_of_bfloat16_accumulates_in_float32():
    x = torch.zeros(1, dtype=torch.bfloat16, requires_grad=True)
    gather(x, 0, torch.zeros(1024, dtype=torch.long)).sum().backward()
    assert x.grad.item() == 1024


@pytest.mark.parametrize("bad", [-1, 5, 2**63 - 1])
@pytest.mark.parametrize(("dim", "stored"), [(0, (5, 1, 1)), (1, (5, 5, 1)), (1, (5, 5, 400))])
def test_an_entry_out_of_range_is_named(bad, dim, stored):
    index = torch.zeros(stored, dtype=torch.long)
    index[2] = bad
    with pytest.raises(IndexError, match=rf"index\[2.*\] is {bad}, .* which is 5"):
        gather(torch.ones(5, 5, 400), dim, index.expand(5, 5, 400))


@pytest.mark.parametrize(
    ("dim", "index", "error", "message"),
    [
        (2, torch.zeros(1, 2, dtype=torch.long), IndexError, "dim is 2"),
        (0, torch.zeros(1, 3, dtype=torch.long), ValueError, "does not fit"),
        (0, torch.zeros(2, dtype=torch.long), ValueError, "does not fit"),
        (0, torch.zeros(1, 2), TypeError, "int32 or int64"),
    ],
)
def test_bad_arguments_are_explained(dim, index, error, message):
    with pytest.raises(error, match=message):
        gather(torch.ones(3, 2), dim, index)
