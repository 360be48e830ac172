"""spmm and sampled_addmm."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from speedgate_kernels import sampled_addmm, spmm
from tests.kernels.common import FLOATS, assert_same_bits, examples

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|CSC|BSR)")


def sparse(*shape, dtype=torch.float64):
    """Every matrix of a batch has as many entries, in other places."""
    pattern = (torch.rand(shape[-2:]) < 0.4).expand(shape)
    pattern = pattern.gather(-1, torch.rand(shape).argsort(-1))
    return ((torch.rand(shape) + 1).to(dtype) * pattern).to_sparse_csr()


def unchecked(offsets, columns, values, shape, index_type=torch.int64):
    indices = (torch.tensor(each, dtype=index_type) for each in (offsets, columns))
    return torch.sparse_csr_tensor(*indices, torch.as_tensor(values), shape, check_invariants=False)


def masked(input, mat1, mat2, beta=1, alpha=1):
    dense = input.to_dense()
    return (beta * dense + alpha * mat1 @ mat2) * (dense != 0)


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_spmm_agrees_with_torch_on_a_leaf_matrix(reduce):
    matrix = sparse(20, 9).requires_grad_()
    x = torch.randn(9, 5, dtype=torch.float64, requires_grad=True)
    actual, expected = spmm(matrix, x, reduce), torch.sparse.mm(matrix, x, reduce)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(each.sum(), (matrix, x)) for each in (actual, expected)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((4, 6), (6,)),
        ((2, 4, 6), (6,)),
        ((2, 4, 6), (6, 3)),
        ((4, 6), (2, 6, 3)),
        ((2, 4, 6), (5, 1, 6, 3)),
    ],
)
def test_spmm_broadcasts_like_matmul(left, right):
    matrix, x = sparse(*left), torch.randn(right, dtype=torch.float64)
    assert_close(spmm(matrix, x), matrix.to_dense() @ x)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csc])
def test_spmm_converts_other_layouts(layout):
    dense, x = sparse(5, 6).to_dense(), torch.randn(6, 3, dtype=torch.float64)
    assert_close(spmm(dense.to_sparse(layout=layout), x), dense @ x)


@examples(40)
@given(
    shape=st.tuples(st.integers(0, 9), st.integers(0, 9)),
    depth=st.one_of(st.integers(0, 20), st.integers(0, 150)),
    scalars=st.tuples(*[st.sampled_from([1, 0, -0.5, 2])] * 2),
    dtype=st.sampled_from(FLOATS),
    by_columns=st.booleans(),
    index_type=st.sampled_from([torch.int32, torch.int64]),
)
def test_sampled_addmm_matches_a_masked_product(
    isa, shape, depth, scalars, dtype, by_columns, index_type
):
    given = sparse(*shape, dtype=dtype)
    parts = (given.crow_indices().tolist(), given.col_indices().tolist(), given.values())
    mat1 = torch.randint(-3, 4, (shape[0], depth)).to(dtype)
    mat2 = torch.randint(-3, 4, (depth, shape[1])).to(dtype)
    mat2 = mat2.T.contiguous().T if by_columns else mat2
    beta, alpha = scalars
    out = sampled_addmm(unchecked(*parts, shape, index_type), mat1, mat2, beta=beta, alpha=alpha)
    assert out.col_indices().dtype == index_type
    assert out.col_indices().tolist() == parts[1]
    expected = masked(given.double(), mat1.double(), mat2.double(), beta, alpha)
    assert_close(out.to_dense(), expected.to(dtype))


@pytest.mark.parametrize("depth", [1, 16, 70])
def test_sampled_addmm_gives_the_same_bits_on_any_thread_count(depth, set_threads):
    given = sparse(90, 1100, dtype=torch.float32)
    mat1, mat2 = torch.randn(90, depth), torch.randn(depth, 1100)
    set_threads(1)
    expected = sampled_addmm(given, mat1, mat2)
    assert_close(expected.to_dense(), masked(given, mat1, mat2), rtol=1e-4, atol=1e-4)
    set_threads(3)
    assert_same_bits(sampled_addmm(given, mat1, mat2).values(), expected.values())


def test_beta_counts_when_the_product_is_empty_and_hides_nan_when_it_is_zero():
    given = unchecked([0, 2], [0, 1], [3.0, math.nan], (1, 2))
    assert sampled_addmm(given, torch.ones(1, 0), torch.ones(0, 2), beta=2).values()[0] == 6
    out = sampled_addmm(given, torch.ones(1, 4), torch.ones(4, 2), beta=0)
    assert out.values().tolist() == [4, 4]


def test_the_result_shares_no_memory_with_the_input():
    given = unchecked([0, 1], [1], [3.0], (1, 2))
    out = sampled_addmm(given, torch.ones(1, 1), torch.ones(1, 2))
    out.copy_(unchecked([0, 1], [0], [9.0], (1, 2)))
    assert given.to_dense().tolist() == [[0, 3]]


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_sampled_addmm_of_a_batch(batch):
    given = sparse(*batch, 4, 5)
    mat1, mat2 = torch.randn(2, 3, 4, 6).double(), torch.randn(2, 3, 6, 5).double()
    assert_close(sampled_addmm(given, mat1, mat2).to_dense(), masked(given, mat1, mat2))


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_sampled_addmm_derivatives_match_finite_differences(dtype):
    given = sparse(4, 5, dtype=dtype)
    mats = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((4, 3), (3, 5))]
    alpha = 2 + 1j if dtype.is_complex else 2

    def function(mat1, mat2):
        return spmm(sampled_addmm(given, mat1, mat2, alpha=alpha), mat2.T)

    assert gradcheck(function, mats)
    assert gradgradcheck(function, mats, fast_mode=True)


@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr, torch.sparse_coo])
def test_a_gradient_of_any_layout_and_pattern_is_sampled(layout):
    given, upstream = sparse(6, 7).requires_grad_(), sparse(6, 7).to_dense()
    mat1, mat2 = (torch.randn(each).double().requires_grad_() for each in ((6, 3), (3, 7)))
    out = sampled_addmm(given, mat1, mat2, beta=3, alpha=2)
    out.backward(upstream if layout == torch.strided else upstream.to_sparse(layout=layout))
    sampled = upstream * (given.detach().to_dense() != 0)
    assert given.grad.layout == torch.sparse_csr
    assert_close(given.grad.to_dense(), 3 * sampled)
    assert_close((mat1.grad, mat2.grad), (2 * sampled @ mat2.T, 2 * mat1.T @ sampled))


def test_neither_pass_goes_dense():
    # A dense matrix of this size would take a terabyte.
    size = 500_000
    given = unchecked([0] + [1] * size, [size - 1], [1.0], (size, size)).requires_grad_()
    x = torch.ones(size, 2, requires_grad=True)
    spmm(sampled_addmm(given, x, x.T), x).sum().backward()
    assert given.grad.values().tolist() == [2]
    assert x.grad[[0, 1, -1]].tolist() == [[2, 2], [0, 0], [5, 5]]


def multiply(matrix, dtype):
    return spmm(matrix.to(dtype), torch.ones(3, 4, dtype=dtype))


def sample(matrix, dtype):
    return sampled_addmm(matrix.to(dtype), *(torch.ones(s, dtype=dtype) for s in ((2, 4), (4, 3))))


@pytest.mark.parametrize("call", [multiply, sample])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("offsets", "columns", "values", "error", "message"),
    [
        ([0, 1, 2], [0, 3], 2, IndexError, r"col_indices\[1\] is 3, .* which is 3"),
        ([0, 1, 2], [-1, 0], 2, IndexError, r"col_indices\[0\] is -1"),
        ([0, 3, 2], [0, 1], 2, ValueError, "fall from 3 to 2"),
        ([0, 1, 9], [0, 1], 2, ValueError, "run from 0 to 9, but"),
        ([1, 1, 2], [0, 1], 2, ValueError, "run from 1 to 2, but"),
        ([0, 2], [0, 1], 2, ValueError, "one entry more"),
        ([], [], 0, ValueError, "one entry more"),
    ],
)
def test_a_malformed_matrix_is_explained(call, dtype, offsets, columns, values, error, message):
    with pytest.raises(error, match=message):
        call(unchecked(offsets, columns, torch.ones(values, dtype=dtype), (2, 3)), dtype)


@pytest.mark.parametrize("call", [multiply, sample])
def test_values_shorter_than_the_indices_are_refused(call):
    matrix = unchecked([0, 1, 2], [0, 1], [1.0, 1.0], (2, 3))
    with pytest.raises(ValueError, match=r"values has shape \(1,\), but must have shape \(2,\)"):
        torch.ops.speedgate.spmm(
            torch.ones(3, 4), torch.ones(1), matrix.crow_indices(), matrix.col_indices(), "sum"
        )
    with pytest.raises((ValueError, RuntimeError), match="values"):
        call(unchecked([0, 1, 2], [0, 1], [1.0], (2, 3)), torch.float32)


@pytest.mark.parametrize("call", [multiply, sample])
@pytest.mark.parametrize(
    ("matrix", "error", "message"),
    [
        (lambda: torch.ones(2, 3), TypeError, "must be a CSR tensor"),
        (lambda: torch.ones(2, 3).to_sparse_bsr((1, 1)), TypeError, "must be a CSR tensor"),
        (lambda: torch.ones(2, 3, 2).to_sparse_csr(1), ValueError, "dense dimensions"),
        (lambda: torch.ones(2, 4).to_sparse_csr(), ValueError, r"\(2, 4\)"),
    ],
)
def test_the_wrong_kind_of_matrix_is_explained(call, matrix, error, message):
    with pytest.raises(error, match=message):
        call(matrix(), torch.float32)


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_csc, torch.sparse_coo], ids=str)
def test_gradcheck_takes_the_sparse_matrix_itself(layout):
    matrix = torch.tensor([[1.0, 0, 2], [0, 3, 0]]).double().to_sparse(layout=layout)
    x = torch.arange(6.0).double().view(3, 2).requires_grad_()
    assert torch.autograd.gradcheck(spmm, (matrix.requires_grad_(), x), masked=True)


def test_malformed_coo_and_csc_are_refused_before_torch_converts_them():
    values, x = torch.ones(3), torch.ones(3, 2)
    coo = torch.sparse_coo_tensor(
        [[0, 1, 10**9], [0, 1, 2]], values, (3, 3), check_invariants=False
    )
    with pytest.raises(RuntimeError, match="1000000000"):
        spmm(coo, x)
    csc = torch.sparse_csc_tensor([0, 3, 2, 3], [0, 1, 2], values, (3, 3), check_invariants=False)
    with pytest.raises(ValueError, match="decrease"):
        spmm(csc, x)


def test_sampled_addmm_has_a_gradient_for_its_sparse_input():
    mat1, mat2 = torch.randn(4, 3).double(), torch.randn(3, 5).double()

    def function(given):
        return sampled_addmm(given, mat1, mat2, beta=torch.tensor(2.0)).to_dense(masked_grad=True)

    assert gradcheck(function, sparse(4, 5).requires_grad_(), masked=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"beta": None}, "beta must be a constant number"),
        ({"alpha": torch.tensor(1.0, requires_grad=True)}, "alpha must be a constant number"),
        ({"alpha": 1j}, "must be real"),
        ({"mat2": torch.ones(4, 3).bfloat16()}, "must hold one dtype"),
    ],
)
def test_bad_factors_are_explained(change, message):
    given = {"input": torch.ones(2, 3).to_sparse_csr(), "mat1": torch.ones(2, 4)}
    with pytest.raises(TypeError, match=message):
        sampled_addmm(**given | {"mat2": torch.ones(3, 4).T} | change)
