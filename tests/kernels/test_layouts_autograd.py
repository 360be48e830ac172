import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close

import speedgate_kernels
from speedgate_kernels import to_dense, to_sparse_bsr, to_sparse_csr

pytestmark = pytest.mark.filterwarnings(
    "ignore:Sparse .* tensor support is in beta", "ignore:`torch.jit.script.*` is deprecated"
)

OPERATORS = torch.ops.speedgate
METHODS = [
    ("to_sparse_csr", ()),
    ("to_sparse_csc", ()),
    ("to_sparse_bsr", ((2, 1),)),
    ("to_sparse_bsc", ((1, 2),)),
]
MASK = torch.tensor([[1, 0, 0, 0], [1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]])


def example(dtype=torch.float64):
    return (torch.randn(4, 4, dtype=dtype) * MASK).requires_grad_()


@pytest.mark.parametrize(("name", "arguments"), METHODS)
def test_gradients_equal_torchs(name, arguments):
    dense, upstream = example(), torch.randn(4, 4, dtype=torch.float64)

    def gradients(module):
        sparse = getattr(module, name)(dense, *arguments)
        leaf = sparse.detach().requires_grad_()
        pairs = [
            (sparse, dense, upstream),
            (sparse, dense, getattr(upstream, name)(*arguments)),
            (sparse.values().square().sum(), dense, None),
            (module.to_dense(sparse), dense, upstream),
            (module.to_dense(sparse).sum(), dense, None),
            (module.to_dense(leaf), leaf, upstream),
        ]
        return [torch.autograd.grad(*pair, retain_graph=True)[0] for pair in pairs]

    ours = gradients(speedgate_kernels)
    assert_close(ours, gradients(torch.Tensor))
    assert ours[0].equal(upstream)
    assert ours[-1].layout != torch.strided


@pytest.mark.parametrize(("name", "arguments"), METHODS)
@pytest.mark.parametrize("index_dtype", [torch.int64, torch.int32])
def test_a_round_trip_matches_finite_differences(name, arguments, index_dtype):
    def function(batched_hybrid):
        dense = batched_hybrid * MASK.unsqueeze(-1)
        convert = getattr(speedgate_kernels, name)
        return to_dense(convert(dense, *arguments, 1, index_dtype=index_dtype))

    input = torch.randn(2, 4, 4, 2, dtype=torch.float64, requires_grad=True)
    assert gradcheck(function, input, fast_mode=True)
    assert gradgradcheck(function, input, fast_mode=True)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
def test_each_duplicate_gets_the_gradient_of_its_place(by_column, dtype):
    indices = torch.tensor([0, 3, 4]), torch.tensor([1, 0, 1, 0])
    values = torch.randn(4, 1, 2, dtype=dtype, requires_grad=True)

    def function(values):
        return OPERATORS.sparse_to_dense(values, *indices, (2, 4), (1, 2), by_column)

    assert gradcheck(function, values, fast_mode=dtype.is_complex)
    assert gradgradcheck(function, values, fast_mode=True)


def test_forward_mode_is_refused_as_in_torch():
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward mode"):
        to_sparse_csr(forward_ad.make_dual(torch.eye(2), torch.eye(2)))


def test_opcheck():
    dense, block, by_column = example(torch.float32), [2, 1], True
    arguments = (dense, 0, block, by_column, torch.int32)
    torch.library.opcheck(OPERATORS.sparse_indices, (dense.detach(), *arguments[1:]))
    indices = OPERATORS.sparse_indices(*arguments)
    arguments = (dense, *indices, block, by_column)
    torch.library.opcheck(OPERATORS.sparse_values, arguments)
    values = OPERATORS.sparse_values(*arguments).detach().requires_grad_()
    torch.library.opcheck(OPERATORS.sparse_to_dense, (values, *indices, [4, 4], block, by_column))


def through_components(dense):
    indices = OPERATORS.sparse_indices(dense, 0, [2, 2], True, torch.int64)
    values = OPERATORS.sparse_values(dense, *indices, [2, 2], True)
    return OPERATORS.sparse_to_dense(values * 2, *indices, dense.shape, [2, 2], True).sin()


def through_a_sparse_tensor(dense):
    return to_dense(to_sparse_bsr(dense * 2, 2)).sin()


@pytest.mark.filterwarnings("ignore:The .grad attribute of a Tensor that is not a leaf")
@pytest.mark.parametrize(
    ("function", "fullgraph"), [(through_components, True), (through_a_sparse_tensor, False)]
)
def test_compiled_code_follows_the_count_of_entries(function, fullgraph):
    compiled = torch.compile(function, backend="aot_eager", fullgraph=fullgraph)
    for dense in (example(), torch.randn(4, 4).double(), torch.zeros(4, 4).double()):
        results = [call(dense.requires_grad_()) for call in (compiled, function)]
        assert_close(results[0], (dense * 2).sin())
        assert_close(*(torch.autograd.grad(result.sum(), dense) for result in results))


def test_a_meta_tensor_gets_its_dense_shape():
    dense = to_dense(to_sparse_csr(torch.eye(3)).to("meta"))
    assert dense.shape == (3, 3)
    assert dense.device.type == "meta"


def test_gradcheck_takes_the_sparse_matrix_itself():
    matrix = torch.tensor([[1.0, 0, 2], [0, 3, 0]]).double().to_sparse_csr().requires_grad_()
    assert gradcheck(to_dense, matrix, masked=True)
