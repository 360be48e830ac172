import math

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from speedgate_kernels import segment_reduce


@pytest.mark.parametrize("shape", [(6,), (6, 2, 9)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_agrees_with_torch_on_empty_segments_too(reduce, shape, dtype):
    data, lengths = torch.randn(shape).to(dtype), torch.tensor([0, 2, 0, 4, 0])
    expected = torch.segment_reduce(data.float(), reduce, lengths=lengths).to(dtype)
    assert_close(segment_reduce(data, reduce, lengths=lengths), expected, equal_nan=True)


def test_empty_segments_of_integers_give_the_extreme_value():
    data, offsets = torch.tensor([3], dtype=torch.int8), torch.tensor([0, 0, 1])
    assert segment_reduce(data, "max", offsets=offsets).tolist() == [-128, 3]
    assert segment_reduce(data.long(), "min", offsets=offsets).tolist() == [2**63 - 1, 3]


@pytest.mark.parametrize("offsets", [[1, 3, 4], [2, 2, 5], [0, 4], [5], [3, 3]])
def test_offsets_may_leave_out_the_first_and_last_rows(reduce, offsets):
    data = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    offsets = torch.tensor(offsets)

    def function(data):
        return segment_reduce(data, reduce, offsets=offsets).nan_to_num(0, 0, 0)

    inside = data[offsets[0] : offsets[-1]]
    expected = segment_reduce(inside, reduce, lengths=offsets.diff()).nan_to_num(0, 0, 0)
    assert_close(function(data), expected)
    assert gradcheck(function, data)
    assert gradgradcheck(function, data, fast_mode=True)


def test_ties_share_a_negative_gradient():
    data = torch.tensor([2.0, 2, 1], requires_grad=True)
    segment_reduce(data, "max", lengths=torch.tensor([3])).backward(torch.tensor([-1.0]))
    assert data.grad.tolist() == [-0.5, -0.5, 0]


def test_an_infinite_segment_is_not_mistaken_for_an_empty_one():
    data = torch.tensor([-math.inf, -math.inf], requires_grad=True)
    segment_reduce(data, "max", lengths=torch.tensor([2, 0])).backward(torch.ones(2))
    assert data.grad.tolist() == [0.5, 0.5]


def test_lengths_changed_before_backward_do_not_reach_it():
    data, lengths = torch.ones(3, requires_grad=True), torch.tensor([1, 2])
    out = segment_reduce(data, "mean", lengths=lengths)
    lengths.fill_(10**6)
    out.sum().backward()
    assert data.grad.tolist() == [1, 0.5, 0.5]


def test_no_segments():
    nothing = torch.empty(0, dtype=torch.long)
    assert segment_reduce(torch.empty(0, 3), "sum", lengths=nothing).shape == (0, 3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"lengths": [1, 1]}, "add up to 2, but data has 3 rows"),
        ({"lengths": [4, -1]}, r"lengths\[1\] is -1"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 5]}, "add up to"),
        ({"lengths": [[3]]}, "one dimension"),
        ({"offsets": []}, "offsets is empty"),
        ({"offsets": [0, 2, 1, 3]}, "fall from 2 to 1 at position 2"),
        ({"offsets": [0, 2**32 + 1]}, "must stay between 0 and 3"),
        ({"offsets": [-1, 3]}, "must stay between 0 and 3"),
        ({}, "either lengths or offsets"),
        ({"lengths": [3], "offsets": [0, 3]}, "either lengths or offsets"),
    ],
)
def test_bad_segments_are_explained(dtype, given, message):
    tensors = {name: torch.tensor(values, dtype=torch.long) for name, values in given.items()}
    with pytest.raises(ValueError, match=message):
        segment_reduce(torch.ones(3, 2, dtype=dtype), "sum", **tensors)
