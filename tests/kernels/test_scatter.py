import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from speedgate_kernels import _native, scatter
from tests.kernels.common import FLOATS, assert_same_bits, examples
from tests.kernels.graphs import plain_scatter as reference


@st.composite
def problems(draw):
    dim_size = draw(st.integers(1, 8))
    rows = draw(st.lists(st.integers(0, dim_size - 1), max_size=40))
    index = torch.tensor(rows, dtype=draw(st.sampled_from([torch.int32, torch.int64])))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    src = torch.randn(len(rows), draw(st.integers(0, 300)), generator=generator)
    for special in draw(st.lists(st.sampled_from([math.nan, math.inf, -math.inf, 0.0]))):
        src[torch.rand(src.shape, generator=generator) < 0.01] = special
    return src.to(draw(st.sampled_from(FLOATS))), index, dim_size


@examples(30)
@given(problem=problems())
def test_matches_a_plain_loop(isa, reduce, problem):
    src, index, dim_size = problem
    expected = reference(src, index, dim_size, reduce)
    assert_close(scatter(src, index, 0, dim_size, reduce), expected, equal_nan=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_width_reaches_its_last_column(isa, dtype):
    index = torch.tensor([2, 0, 2, 2, 0])
    for width in range(260):
        src = torch.randint(-9, 9, (5, width)).to(dtype)
        assert_same_bits(scatter(src, index), reference(src, index, 3, "sum"))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [9, 37, 251])
def test_large_inputs_give_the_same_bits_on_any_thread_count(
    isa, reduce, dtype, width, set_threads
):
    # Narrow rows are sorted only when there are many threads, so this also compares the two paths.
    entries = 2_500_000 // (width + 25)
    index = (torch.rand(entries) ** 3 * 60).long() + 1
    src = (1 + (torch.rand(entries, width) - 0.5) / 50).to(dtype)
    src[7, 3] = math.nan
    results = []
    for threads in (8, 3, 1):
        set_threads(threads)
        results.append(scatter(src, index, dim_size=64, reduce=reduce))
        assert_same_bits(results[-1], results[0])
    tolerance = 1e-2 if dtype == torch.bfloat16 else 1e-4
    expected = reference(src, index, 64, reduce)
    assert_close(results[0], expected, rtol=tolerance, atol=0, equal_nan=True)


def test_an_output_large_enough_for_huge_pages():
    out = scatter(torch.ones(2, 128), torch.tensor([0, 69_999]))
    assert out.sum() == out[[0, -1]].sum() == 256


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_width_floats_accumulate_in_float32(dtype):
    src = torch.ones(4096, 3, dtype=dtype)
    assert scatter(src, torch.zeros(4096, dtype=torch.long)).tolist() == [[4096] * 3]


def test_bfloat16_rounds_to_nearest_even(isa):
    src = torch.randn(2, 5000).bfloat16()
    assert_same_bits(scatter(src, torch.tensor([0, 0]))[0], src[0] + src[1])


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float16])
def test_an_infinite_extremum_is_not_mistaken_for_an_empty_row(dtype):
    src = torch.tensor([-math.inf, math.inf], dtype=dtype)
    for reduce in ("max", "min"):
        out = scatter(src, torch.tensor([0, 2]), reduce=reduce)
        assert out.tolist() == [-math.inf, 0, math.inf]


def test_a_graph_without_edges(reduce):
    src, index = torch.empty(0, 4), torch.empty(0, dtype=torch.long)
    assert scatter(src, index, reduce=reduce).shape == (0, 4)
    assert_same_bits(scatter(src, index, 0, 2, reduce), reference(src, index, 2, reduce))


@pytest.mark.parametrize(
    ("alias", "name"), [("amax", "max"), ("amin", "min"), ("add", "sum"), ("mul", "prod")]
)
def test_other_libraries_names_for_a_reduction(alias, name):
    src, index = torch.randn(6), torch.tensor([0, 1, 0, 1, 0, 3])
    assert_same_bits(scatter(src, index, reduce=alias), scatter(src, index, reduce=name))


@pytest.mark.parametrize("dim", [0, 1, 2, -1, -3])
def test_any_dimension_of_a_strided_tensor(reduce, dim):
    src = torch.randn(8, 6, 10).permute(2, 0, 1)[1::2]
    index = torch.randint(4, (2 * src.size(dim),))[::2]
    out = scatter(src, index, dim, 5, reduce)
    assert out.is_contiguous()
    assert_close(out.movedim(dim, 0), reference(src.movedim(dim, 0), index, 5, reduce))


def test_a_lazily_negated_view_is_read_with_its_sign():
    src = torch.tensor([1 + 2j]).conj().imag
    assert scatter(src, torch.tensor([0])).tolist() == [-2]


@pytest.mark.parametrize("dim", [0, 1])
def test_an_expanded_index_equals_the_flat_one(reduce, dim):
    src, index = torch.randn(7, 7), torch.randint(3, (7,))
    expected = scatter(src, index, dim, 4, reduce)
    narrow = index.unsqueeze(1 - dim)
    for same in (narrow, narrow.expand_as(src), narrow.expand_as(src).contiguous()):
        assert_same_bits(scatter(src, same, dim, 4, reduce), expected)


def test_each_column_may_have_its_own_index(reduce):
    src, index = torch.randn(9, 3), torch.randint(4, (9, 3), dtype=torch.int32)
    columns = [reference(src[:, c], index[:, c], 5, reduce) for c in range(3)]
    assert_close(scatter(src, index, 0, 5, reduce), torch.stack(columns, dim=1))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int16, torch.float16])
def test_dtypes_without_a_native_kernel(reduce, dtype):
    src, index = torch.randint(-3, 4, (6, 2)).to(dtype), torch.tensor([0, 3, 0, 3, 1, 0])
    out = scatter(src, index, reduce=reduce)
    assert out.dtype == (torch.float32 if reduce == "mean" and dtype != torch.float16 else dtype)
    assert_close(out, reference(src.to(out.dtype), index, 4, reduce))


@pytest.mark.parametrize("device", ["meta", *["cuda"] * torch.cuda.is_available()])
def test_other_devices(reduce, device):
    src, index = torch.randn(6, 2), torch.tensor([0, 3, 0, 3, 1, 0])
    out = scatter(src.to(device), index.to(device), 0, 5, reduce)
    assert_close(out, reference(src, index, 5, reduce).to(device))


def test_agrees_with_pyg(reduce):
    pyg = pytest.importorskip("torch_geometric.utils")
    src, index = torch.randn(3, 50, 4), torch.randint(30, (50,))
    expected = pyg.scatter(src, index, 1, reduce="mul" if reduce == "prod" else reduce)
    assert_close(scatter(src, index, 1, reduce=reduce), expected)


@pytest.mark.parametrize("bad", [-1, 4, 2**32, -(2**63)])
@pytest.mark.parametrize("shape", [(50,), (50, 0), (50, 8), (70_000, 64)])
def test_an_entry_out_of_range_is_named(isa, bad, shape):
    index = torch.zeros(shape[0], dtype=torch.long)
    index[-3] = bad
    with pytest.raises(IndexError, match=rf"index\[{shape[0] - 3}\] is {bad}, .* which is 4"):
        scatter(torch.empty(shape), index, dim_size=4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("bad", [-1, 2, 2**62])
def test_an_elementwise_entry_out_of_range_is_named(dtype, bad):
    index = torch.tensor([[0, 1, bad, 0]])
    with pytest.raises(IndexError, match=f"is {bad}, .* which is 2"):
        scatter(torch.ones(1, 4, dtype=dtype), index, dim_size=2)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"index": torch.tensor([0, 1])}, ValueError, r"shape \(2,\), but needs one entry"),
        ({"index": torch.zeros(3, 5, dtype=torch.long)}, ValueError, "must be 1-D or expand"),
        ({"index": torch.tensor(0)}, ValueError, "must be 1-D or expand"),
        ({"index": torch.zeros(3)}, TypeError, "int32 or int64, not torch.float32"),
        ({"index": torch.zeros(3, dtype=torch.long, device="meta")}, ValueError, "is on meta"),
        ({"dim": 2}, IndexError, "dim is 2, but src has 2"),
        ({"dim_size": -1}, ValueError, "cannot be negative"),
        ({"dim_size": 0}, IndexError, "less than dim_size"),
        ({"reduce": "median"}, ValueError, "one of: sum, mean"),
    ],
)
def test_bad_arguments_are_explained(change, error, message):
    with pytest.raises(error, match=message):
        scatter(**{"src": torch.ones(3, 2), "index": torch.tensor([0, 1, 0])} | change)


def test_the_bare_operator_checks_its_arguments_too():
    src, index = torch.ones(3, 2), torch.tensor([0, 0, 0])
    with pytest.raises(ValueError, match="one entry"):
        torch.ops.speedgate.scatter(src, index[:2], 1, "sum")
    with pytest.raises(TypeError, match="int32 or int64"):
        torch.ops.speedgate.scatter(src, index.byte(), 1, "sum")
    with pytest.raises(ValueError, match="one of: sum"):
        torch.ops.speedgate.scatter(src, index, 1, "median")


def test_calls_from_several_threads_do_not_interfere():
    src, index = torch.randn(20_000, 64), torch.randint(500, (20_000,))
    with ThreadPoolExecutor(4) as pool:
        for out in pool.map(lambda _: scatter(src, index), range(8)):
            assert_same_bits(out, scatter(src, index))


def test_the_widest_instruction_set_is_the_default():
    assert _native.active_isa() == _native.supported_isas()[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_importing_the_kernels_first_loads_only_torchs_openmp():
    code = "import speedgate_kernels; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert len({line.split()[-1] for line in maps.splitlines() if "libgomp" in line}) <= 1


def test_a_dim_size_that_is_no_integer_is_named():
    with pytest.raises(TypeError, match="dim_size must be an integer, not str"):
        scatter(torch.ones(2), torch.tensor([0, 1]), 0, "mean")


def test_an_exported_call_finds_dim_size_anew():
    class Pool(torch.nn.Module):
        def forward(self, src, index):
            return scatter(src, index)

    pool = torch.export.export(Pool(), (torch.ones(2), torch.tensor([0, 1]))).module()
    assert pool(torch.ones(2), torch.tensor([3, 3])).tolist() == [0, 0, 0, 2]
