import itertools
import math
import threading

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import speedgate_kernels
from speedgate_kernels import _layout_operators, _native, to_dense, to_sparse_bsr, to_sparse_csr
from tests.kernels.common import examples

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

LAYOUTS = {
    "csr": torch.sparse_csr,
    "csc": torch.sparse_csc,
    "bsr": torch.sparse_bsr,
    "bsc": torch.sparse_bsc,
}
FLOATS = [torch.float32, torch.float64, torch.bfloat16, torch.float16]
DTYPES = [*FLOATS, torch.complex64, torch.complex128]
DTYPES += [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]

properties = examples(40)


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return request.param


def convert(dense, layout, block, dense_dim=0, module=speedgate_kernels, **options):
    arguments = (block, dense_dim) if layout[0] == "b" else (dense_dim,)
    return getattr(module, f"to_sparse_{layout}")(dense, *arguments, **options)


def parts(sparse):
    if sparse.layout in (torch.sparse_csr, torch.sparse_bsr):
        return sparse.crow_indices(), sparse.col_indices(), sparse.values()
    return sparse.ccol_indices(), sparse.row_indices(), sparse.values()


def build(layout, compressed, plain, values, size):
    return torch.sparse_compressed_tensor(
        *map(torch.as_tensor, (compressed, plain, values)),
        size,
        layout=LAYOUTS[layout],
        check_invariants=False,
    )


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def sparse_randn(*shape, density=0.3):
    return torch.randn(shape) * (torch.rand(shape) < density)


def reference_indices(matrix, block, by_column):
    """The offsets and indices of one matrix, by a plain loop over its non-zero numbers."""
    cells = {(at[0] // block[0], at[1] // block[1]) for at in (matrix != 0).nonzero().tolist()}
    cells = sorted(cell[::-1] if by_column else cell for cell in cells)
    counts = [0] * (matrix.shape[by_column] // block[by_column])
    for line, _ in cells:
        counts[line] += 1
    return [0, *itertools.accumulate(counts)], [place for _, place in cells]


@st.composite
def cases(draw):
    """Mostly cells with a single non-zero number, which a scan could miss."""
    torch.manual_seed(draw(st.integers(0, 2**16)))
    layout, dtype = draw(st.sampled_from(list(LAYOUTS))), draw(st.sampled_from(DTYPES))
    block = draw(st.tuples(st.integers(1, 3), st.integers(1, 9))) if layout[0] == "b" else (1, 1)
    sides = st.sampled_from([1, 5, 63, 64, 65, 130, 0]), st.sampled_from([3, 1, 2, 9])
    rows, columns = draw(st.permutations([draw(side) for side in sides]))
    dense_shape = draw(st.sampled_from([(), (), (1,), (2,), (3,), (2, 4), (0,), (37,)]))
    matrix = torch.zeros(rows * block[0], columns * block[1], *dense_shape, dtype=dtype)
    numbers = [1]
    if dtype.is_floating_point or dtype.is_complex:
        matrix.neg_()
        numbers += [math.nan, -math.inf, torch.finfo(dtype).tiny / 4] + [1j] * dtype.is_complex
    elif dtype.is_signed:
        numbers += [torch.iinfo(dtype).min]
    if matrix.numel():
        count = math.ceil(rows * columns * draw(st.sampled_from([0.02, 0.3, 3, 0])))
        chosen = torch.tensor(numbers, dtype=dtype)[torch.randint(len(numbers), (count,))]
        matrix.view(-1)[torch.randint(matrix.numel(), (count,))] = chosen
    batch = draw(st.sampled_from([(), (), (1,), (2, 2)]))
    batches = [matrix.roll(i * block[1], 1) for i in range(math.prod(batch))]
    return torch.stack(batches).view(*batch, *matrix.shape), batches, layout, block


@properties
@given(case=cases(), index_dtype=st.sampled_from([torch.int64, torch.int32]))
def test_conversions_match_a_plain_loop_and_torch(isa, case, index_dtype):
    dense, batches, layout, block = case
    dense_dim = batches[0].dim() - 2
    sparse = convert(dense, layout, block, dense_dim, index_dtype=index_dtype)
    compressed, plain, values = parts(sparse)
    assert sparse.layout == LAYOUTS[layout]
    assert sparse.shape == dense.shape
    assert compressed.dtype == plain.dtype == index_dtype
    offsets, places = zip(
        *(reference_indices(m, block, layout[2] == "c") for m in batches), strict=True
    )
    assert compressed.flatten().tolist() == list(itertools.chain(*offsets))
    assert plain.flatten().tolist() == list(itertools.chain(*places))
    expected = parts(convert(dense, layout, block, dense_dim, torch.Tensor))
    assert_same((compressed.long(), plain.long(), values), expected)
    assert_same(to_dense(sparse), dense)


@properties
@given(case=cases())
def test_the_code_for_other_devices_agrees(case):
    dense, batches, layout, block = case
    batch_dim = dense.dim() - batches[0].dim()
    expected = parts(convert(dense, layout, block, batches[0].dim() - 2))
    form = (block if layout[0] == "b" else (), layout[2] == "c")
    indices = _layout_operators._stock_indices(dense, batch_dim, *form, torch.int64)
    values = _layout_operators._stock_values(dense, *indices, *form)
    assert_same((*indices, values), expected)
    assert_same(_layout_operators._stock_dense(values, *indices, dense.shape, *form), dense)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32])
def test_a_lone_number_is_found_anywhere_in_a_cell_of_any_width(isa, dtype):
    for width in [*range(1, 35), 65, 72, 73, 137, 300]:
        count = max(width, 70)
        dense = torch.zeros(1, 2 * count, width, dtype=dtype)
        dense[0, torch.arange(count) * 2 + width % 2, torch.arange(count) % width] = 1
        sparse = to_sparse_csr(dense, 1)
        assert sparse.col_indices().tolist() == list(range(width % 2, 2 * count, 2))
        assert to_dense(sparse).equal(dense)


@pytest.mark.parametrize("density", [0.01, 0.7])
def test_any_number_of_threads_gives_torchs_result(isa, layout, density, set_threads):
    dense = sparse_randn(390, 603, density=density)
    dense = torch.stack([dense, dense.flip(0)])
    expected = parts(convert(dense, layout, (2, 3), module=torch.Tensor))
    for threads in (1, 3):
        set_threads(threads)
        sparse = convert(dense, layout, (2, 3))
        assert all(map(torch.equal, parts(sparse), expected))
        assert to_dense(sparse).equal(dense)


@pytest.mark.parametrize("shape", [(9001, 5), (301, 32), (1001, 3, 3), (301, 7, 12), (301, 2, 99)])
def test_short_rows_are_kept_apart(isa, shape):
    dense = sparse_randn(*shape, density=0.3 / math.prod(shape[2:]))
    sparse = to_sparse_csr(dense, len(shape) - 2)
    assert all(map(torch.equal, parts(sparse), parts(dense.to_sparse_csr(len(shape) - 2))))


def test_a_stored_block_keeps_its_negative_zeros():
    sparse = to_sparse_bsr(torch.tensor([[-0.0, 1.0, -0.0, -0.0]]), (1, 2))
    assert sparse.values().signbit().tolist() == [[[True, False]]]
    assert not to_dense(sparse).signbit().any()


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.transpose(0, 1),
        lambda x: x[::2, 2:],
        lambda x: x[:1].expand(4, -1, -1),
        lambda x: torch.complex(x, x).conj(),
        lambda x: x._neg_view(),
    ],
)
def test_views_are_converted_as_they_read(layout, view):
    dense = view(sparse_randn(8, 12, 2, density=0.1))
    sparse = convert(dense, layout, (2, 1), 1)
    assert_same(parts(sparse), parts(convert(dense, layout, (2, 1), 1, torch.Tensor)))
    strided = [torch.stack([part, part], -1)[..., 0] for part in parts(sparse)]
    assert_same(to_dense(build(layout, *strided, dense.shape)), dense)


def test_a_dtype_without_a_kernel_is_left_to_torch():
    dense = torch.tensor([[0.0, 2.0], [-0.0, 0.0]]).to(torch.float8_e4m3fn)
    assert to_sparse_csr(dense).values().float().tolist() == [2]


@pytest.mark.parametrize("index_dtype", [torch.int64, torch.int32])
def test_other_layouts_are_converted_too(layout, index_dtype):
    dense = sparse_randn(4, 6)
    expected = parts(convert(dense, layout, (2, 2), index_dtype=index_dtype))
    for source in (dense.to_sparse(), dense.to_sparse_csr()):
        assert_same(parts(convert(source, layout, (2, 2), None, index_dtype=index_dtype)), expected)
        assert_same(to_dense(source), dense)
    assert to_dense(dense) is dense


def test_no_batches_at_all(layout):
    sparse = convert(torch.zeros(0, 4, 6), layout, 2)
    assert parts(sparse)[1].shape == (0, 0)
    assert to_dense(sparse).shape == (0, 4, 6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.int16])
def test_unsorted_entries_are_placed_and_duplicates_summed(isa, layout, dtype):
    block = (1, 3) if layout[0] == "b" else ()
    plain, values = torch.randint(50, (300,)), torch.randint(-3, 4, (300, *block))
    expected = torch.zeros(2, 50, math.prod(block), dtype=torch.int64)
    for entry in range(300):
        expected[int(entry >= 100), plain[entry]] += values[entry].flatten()
    expected = (expected.transpose(0, 1) if layout[2] == "c" else expected).flatten(1)
    sparse = build(layout, [0, 100, 300], plain, values.to(dtype), expected.shape)
    assert_same(to_dense(sparse), expected.to(dtype))


@pytest.mark.parametrize("late", [0, 98, 99])
def test_one_late_duplicate_is_summed_in_a_dtype_that_is_otherwise_copied(late):
    plain = torch.tensor([*range(100), late])
    sparse = build("csc", [0, 101], plain, torch.ones(101, dtype=torch.float16), (100, 1))
    assert to_dense(sparse).flatten().tolist() == plain.bincount().tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float8_e4m3fn])
def test_batches_with_unequal_counts_are_refused(layout, dtype):
    dense = torch.stack([torch.eye(2), torch.eye(2), torch.ones(2, 2)]).to(dtype)
    with pytest.raises(ValueError, match="batch 0 has 2 and batch 2 has 4"):
        convert(dense, layout, 1)


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((4,), {}, ValueError, "needs rows and columns"),
        ((4, 4), {"dense_dim": 1}, ValueError, "dense_dim is 1, but must be from 0 to 0"),
        ((4, 4, 4), {"dense_dim": -1}, ValueError, "dense_dim is -1"),
        ((4, 4), {"blocksize": ()}, ValueError, "two positive numbers"),
        ((4, 4), {"blocksize": (2, 0)}, ValueError, "two positive numbers"),
        ((4, 4), {"blocksize": (2, 2, 2)}, ValueError, "two positive numbers"),
        ((4, 6), {"blocksize": (3, 2)}, ValueError, "do not divide 4 rows and 6 columns"),
        ((4, 4), {"blocksize": 2.0}, TypeError, "integer"),
        ((4, 4), {"index_dtype": torch.int16}, TypeError, "index_dtype must be"),
        ((0, 2**33), {"index_dtype": torch.int32}, ValueError, "too much for torch.int32"),
    ],
)
def test_bad_arguments_are_explained(shape, options, error, message):
    with pytest.raises(error, match=message):
        to_sparse_bsr(torch.ones(shape), **{"blocksize": 2, **options})


@pytest.mark.filterwarnings("ignore:.*quantize")
def test_a_quantized_tensor_is_refused():
    with pytest.raises(TypeError, match="dequantize"):
        to_sparse_csr(torch.quantize_per_tensor(torch.eye(2), 1.0, 0, torch.qint8))


NO_INDICES = torch.zeros(0, dtype=torch.int64)


@pytest.mark.parametrize(
    ("compressed", "plain", "entries", "error", "message"),
    [
        ([1, 1, 2], [0, 1], 2, ValueError, "must run from 0"),
        ([0, 1, 1], [0, 1], 2, ValueError, "number of entries, 2"),
        ([0, 1, 3], [0, 1], 2, ValueError, "number of entries, 2"),
        ([0, 2**40, 2], [0, 1], 2, ValueError, "never decrease"),
        ([0, -(2**63), 2], [0, 1], 2, ValueError, "never decrease"),
        ([0, 1, 2], [0, 2], 2, IndexError, "is 2, but must be at least 0 and less than 2"),
        ([0, 1, 2], [-1, 0], 2, IndexError, "is -1"),
        ([0, 1, 2], [0, 2**62], 2, IndexError, f"is {2**62}"),
        ([0, 1, 2], [0, 1], 1, ValueError, "the values have shape"),
        ([0, 1, 2], [0, 1], 3, ValueError, "the values have shape"),
        (NO_INDICES, NO_INDICES, 0, ValueError, r"has shape \(0,\).* needs \(3,\)"),
        ([0, 2], [0, 1], 2, ValueError, r"needs \(3,\)"),
        ([0, 1, 2], [[0, 1]], 2, ValueError, "needs the batch dimensions"),
        ([0, 1, 2], 0, 2, ValueError, "needs the batch dimensions"),
        ([[0, 1, 2]], [[0, 1]], 2, ValueError, "no room for 1 batch|holds no blocks"),
        ([0, 1, 2], torch.tensor([0, 1]).int(), 2, TypeError, "both hold int32 or both int64"),
    ],
)
def test_a_malformed_tensor_is_refused(layout, compressed, plain, entries, error, message):
    values = torch.ones(entries, *[1, 1] * (layout[0] == "b"))
    sparse = build(layout, compressed, plain, values, (2, 2))
    for call in (to_dense, to_sparse_csr):
        with pytest.raises(error, match=message):
            call(sparse)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1,), "holds no blocks"),
        ((1, 0, 0), "two positive numbers"),
        ((1, 3, 2), "do not divide"),
        ((1, 2, 2, 5), "the values have shape"),
    ],
)
def test_malformed_blocks_are_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        to_dense(build("bsr", [0, 1], [0], torch.ones(shape), (2, 2)))


@pytest.mark.parametrize("size", [(1, 0), (1, 1, 0)])
def test_indices_are_checked_where_there_is_nothing_to_write(size):
    with pytest.raises(IndexError, match="col_indices is 1"):
        to_dense(build("csr", [0, 1], [1], torch.ones(1, *size[2:]), size))


def test_a_malformed_coo_tensor_does_not_reach_torchs_conversion():
    sparse = torch.sparse_coo_tensor([[0], [9]], [1.0], (2, 2), check_invariants=False)
    for call in (to_dense, to_sparse_csr):
        with pytest.raises(RuntimeError, match="inconsistent with indices"):
            call(sparse)


def test_the_native_module_checks_sizes_for_itself():
    dense, offsets, plain = torch.eye(2), torch.arange(3), torch.arange(2)
    for shape in [(1, 2, 3, 1, 1), (1, -2, -2, 1, 1), (1, 2**62 + 1, 4, 1, 1)]:
        with pytest.raises(ValueError, match="must cover"):
            _native.Pattern(dense, shape, 1, False, 1)
    shape = (1, 2, 2, 1, 1)
    with pytest.raises(ValueError, match="must fit"):
        _native.Pattern(dense, shape, 2**64 - 1, False, 1).write(offsets, plain[:1])
    for kernel in (_native.sparse_values, _native.sparse_to_dense):
        with pytest.raises(ValueError, match="must fit"):
            kernel(dense, shape, offsets, plain, False, torch.ones(1), 1)


def while_writing(write, call):
    """The results of some calls, during which another thread keeps writing."""
    done = threading.Event()

    def keep_writing():
        while not done.is_set():
            write()

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        return [call() for _ in range(10)]
    finally:
        done.set()
        writer.join()


@pytest.mark.parametrize("layout", ["csr", "bsc"])
def test_a_tensor_that_changes_meanwhile_gives_a_well_formed_result(layout, set_threads):
    set_threads(1)
    dense = torch.zeros(300, 300)
    for sparse in while_writing(lambda: dense.fill_(1).zero_(), lambda: convert(dense, layout, 2)):
        torch._validate_sparse_compressed_tensor_args(*parts(sparse), dense.shape, sparse.layout)


@pytest.mark.parametrize("part", [0, 1])
def test_indices_that_change_meanwhile_give_the_result_or_an_error(part, set_threads):
    set_threads(1)
    dense = torch.ones(200, 200)
    sparse = to_sparse_csr(dense)
    index = parts(sparse)[part]
    good = index.clone()

    def is_right_or_refused():
        try:
            return to_dense(sparse).equal(dense)
        except (ValueError, IndexError):
            return True

    assert all(while_writing(lambda: index.fill_(2**40).copy_(good), is_right_or_refused))
