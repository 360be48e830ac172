import dataclasses
import math
from collections import Counter, OrderedDict, namedtuple

import numpy as np
import pytest
import scipy.sparse
import torch

from speedgate.child.checking import OutputMismatch, compare
from speedgate.child.outputs import snapshot

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

Pair = namedtuple("Pair", "left right")
EYE = torch.eye(3)
EXPLICIT_ZERO = torch.sparse_coo_tensor(
    [[0, 0, 1, 2], [0, 1, 1, 2]], [1.0, 0, 1, 1], (3, 3), check_invariants=True
)


@dataclasses.dataclass
class Box:
    content: object


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (0.1 + 0.2, 0.3),
        (math.nan, math.nan),
        ([2e-15, 1.0, 2.0], [3e-15, 1.0, 2.0]),
        (np.ma.masked_less([-1, 1], 0), np.ma.masked_less([-2, 1], 0)),
        ([1, (2.0, "x")], [1, (2.0 + 1e-12, "x")]),
        ({"a": np.ones(2)}, {"a": np.ones(2) + 1e-12}),
        (Counter("aab"), {"a": 2, "b": 1}),
        (np.arange(3), [0, 1, 2]),
        (np.float32(0.1), 0.1),
        (np.array(["ab"]), np.array(["ab"], dtype="U9")),
        (np.array([np.nan, np.inf, 1]), np.array([np.nan, np.inf, 1 + 1e-12])),
        (torch.tensor([1.0, 1e-7, 3]), torch.tensor([1.00001, -1e-7, 3])),
        (torch.tensor([1.01]).bfloat16(), torch.tensor([1.0]).bfloat16()),
        (torch.tensor([1 + 1e-7j]), torch.tensor([1 + 0j])),
        (torch.ones(2, requires_grad=True) * 2, np.full(2, 2.0)),
        (torch.tensor(0.1), 0.1),
        (torch.empty(0, 3), torch.empty(0, 3)),
        (EYE.to_sparse_csr(), EYE),
        (EYE.to_sparse_csr(), EXPLICIT_ZERO),
        (EYE.to_sparse_bsr((3, 3)), EYE.to_sparse_csc()),
        (scipy.sparse.eye_array(3).tocsr(), scipy.sparse.eye_array(3).tocoo()),
        (scipy.sparse.eye_array(3), np.eye(3)),
        (Box(torch.ones(2)), Box(torch.ones(2) + 1e-6)),
    ],
)
def test_equal_outputs_agree(actual, expected):
    assert compare(snapshot(actual), snapshot(expected)) is None


@pytest.mark.parametrize(
    ("actual", "expected", "says"),
    [
        (10**20, 10**20 + 1, "output is 100000000000000000000"),
        (0.0, 1e-20, "expected 1e-20"),
        (None, [], "output is None"),
        (None, torch.ones(2), "output is None"),
        (None, np.ones(2), "output is None"),
        ([1, 2], [1, 2, 3], "2 items, expected 3"),
        ({"a": [1, 2]}, {"a": [1, 3]}, "output['a'][1] is 2, expected 3"),
        ({"a": 1}, {"b": 1}, "other keys"),
        (np.zeros(3), np.full(3, 1e-12), "3 of 3 elements"),
        (np.ones((2, 1)), np.ones(2), "shape (2, 1), expected (2,)"),
        (np.array([2**60]), np.array([2**60 + 1]), "1 of 1"),
        (np.array([1.0, np.nan]), np.array([1.0, 2.0]), "output[1] is nan"),
        (np.array([1.0, 5.0]), np.array([1.0, np.inf]), "expected inf"),
        (torch.ones(2).half(), torch.ones(2), "dtype torch.float16"),
        (torch.tensor([[1.0, 2], [3, 4.01]]), torch.tensor([[1.0, 2], [3, 4]]), "output[1, 1]"),
        (torch.tensor([1e4, 1, 1, 0]), torch.tensor([1e4, 1, 1, 1]), "output[3] is 0.0"),
        (torch.tensor([True]), torch.tensor([False]), "is True"),
        (EYE.to_sparse_csr(), EYE.flip(0).to_sparse_csr(), "4 of 5"),
        (scipy.sparse.eye_array(3), scipy.sparse.eye_array(3, k=1), "5 of 5"),
        (torch.tensor([-1e9] * 5 + [0, 0]), torch.tensor([-1e9] * 5 + [1, 2]), "2 of 7"),
        (np.ma.array([-1, 1]), np.ma.masked_less([-1, 1], 0), "output.mask[0]"),
        (object(), object(), "pass check="),
        (Box(1), Box(2), "output.content is 1"),
    ],
)
def test_a_difference_is_located(actual, expected, says):
    with pytest.raises(OutputMismatch) as caught:
        compare(snapshot(actual), snapshot(expected))
    assert says in str(caught.value)


def test_a_snapshot_is_safe_from_later_writes():
    array, tensor, items = np.zeros(2), torch.zeros(2), [0]
    copied = snapshot(OrderedDict(a=Pair(array, [tensor]), b=Box(items)))
    array += 1
    tensor += 1
    items.append(1)
    assert copied["a"].left.sum() == 0
    assert copied["a"].right[0].sum() == 0
    assert copied["b"].content == [0]


def test_a_container_that_holds_itself_can_be_copied():
    loop = [1]
    loop.append(loop)
    assert snapshot(loop)[0] == 1
