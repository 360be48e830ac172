import importlib.util
import inspect

import pytest
import torch

import speedgate_kernels
from speedgate import Skip
from speedgate._benchmark import PARAMETERS
from speedgate.child.checking import OutputMismatch
from speedgate.child.kinds.own import list_cases
from speedgate.child.trial import Trial
from speedgate.suites import kernels
from speedgate.suites._graphs import load_graph, mini_batch, power_law
from speedgate.suites._operands import assert_agree, rows

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR")

ON_GRAPHS = [
    name
    for name, value in vars(kernels).items()
    if inspect.isfunction(value) and "graph" in getattr(value, PARAMETERS)
]


def cases(name, graph, **overrides):
    listed = list_cases(kernels, True, {"graph": [str(graph)], **overrides}).values()
    return [case for case in listed if case.name == name]


def check(case):
    """Check it as a measuring process does, and return each variant's counters."""
    try:
        trial = Trial(case.build(), full=True)
    except Skip as reason:
        pytest.skip(str(reason))
    counters = [trial.first_call(name) for name in trial.names]
    assert len(counters) > 1
    trial.check()
    trial.check_again()
    return counters


@pytest.fixture(scope="module", params=[(40, 25), (25, 40)], ids=["tall", "wide"])
def matrix(request, tmp_path_factory):
    """Rectangular, with a repeated entry and with empty rows and columns at both ends."""
    height, width = request.param
    generator = torch.Generator().manual_seed(0)
    ends = [torch.randint(2, size, (150,), generator=generator).tolist() for size in request.param]
    lines = [f"{row} {column}\n" for row, column in zip(*ends, strict=True)]
    path = tmp_path_factory.mktemp("graphs") / "graph.mtx"
    banner = f"%%MatrixMarket matrix coordinate pattern general\n{height} {width} 151\n"
    path.write_text(banner + "".join(lines) + lines[0])
    return path


@pytest.mark.parametrize("name", ON_GRAPHS)
def test_every_benchmark_agrees_with_its_baselines_on_a_users_graph(name, matrix):
    for case in cases(name, matrix, width=["1", "20"], reduce=["sum", "mean", "max", "min"]):
        ours, *theirs = check(case)
        assert theirs == [ours] * len(theirs)


def test_the_gin_agrees_with_pyg():
    for case in list_cases(kernels, True, {"graphs": ["40"], "width": ["16"]}).values():
        if case.name == "gin":
            assert len(check(case)) == 2


@pytest.mark.parametrize("name", ["scatter", "scatter_and_backward", "segment_reduce"])
def test_products_stay_comparable_over_hubs(name):
    for case in cases(name, "small", width=["4"], reduce=["prod"]):
        check(case)


@pytest.mark.parametrize("name", ["aggregate", "aggregate_and_backward"])
def test_a_kernel_that_loses_one_edge_of_a_hub_is_incorrect(name, monkeypatch):
    aggregate = speedgate_kernels.aggregate

    def lossy(x, edge_index, *arguments, **options):
        lost = (edge_index[1] == edge_index[1].mode().values).int().argmax()
        kept = edge_index[:, torch.arange(edge_index.size(1)) != lost]
        return aggregate(x, kept, *arguments, **options)

    monkeypatch.setattr(speedgate_kernels, "aggregate", lossy)
    (case,) = cases(name, "small", width=["16"], edges=["unsorted"])
    with pytest.raises(OutputMismatch, match="an element of the output"):
        check(case)


def test_a_layer_that_loses_a_gradient_is_incorrect(matrix, monkeypatch):
    pytest.importorskip("torch_geometric")
    fused = importlib.import_module("speedgate_kernels._pyg.message_passing")
    aggregate = fused.aggregate
    monkeypatch.setattr(fused, "aggregate", lambda x, *rest, **_: aggregate(x.detach(), *rest))
    (case,) = cases("graphsage", matrix, edges=["unsorted"])
    with pytest.raises(OutputMismatch, match="a gradient of norm"):
        check(case)


def test_the_tolerance_allows_any_order_of_a_large_sum_but_no_missing_term():
    values = rows(10_000, 64)
    in_order = torch.zeros(1, 64).index_add(0, torch.zeros(10_000, dtype=torch.int64), values)[0]
    assert not in_order.equal(values.sum(0))
    assert_agree(in_order, values.sum(0), terms=10_000)
    for wrong in (in_order - values[0], in_order * torch.nan, in_order.double(), in_order[:1]):
        with pytest.raises(AssertionError):
            assert_agree(wrong, values.sum(0), terms=10_000)


def test_no_two_values_of_a_column_tie():
    assert [len(column.unique()) for column in rows(100_000, 3).T] == [100_000] * 3


def test_bytes_count_a_row_for_each_edge_and_the_output_once(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("from,to\n10,30\n20,30\n")
    variants = kernels.aggregate(str(path), 4, "unsorted", "sum")
    out = variants.candidate()
    assert out.any(dim=1).tolist() == [False, False, True]
    assert variants.counters(out) == {"bytes": 2 * 16 + 2 * 2 * 8 + 3 * 16}


def test_a_case_too_large_for_the_memory_is_skipped():
    with pytest.raises(Skip, match="use a smaller width"):
        kernels.gather("small", 10**9)


def test_graphsage_is_skipped_without_pyg(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(Skip, match="needs PyG"):
        kernels.graphsage("small", 16, "unsorted")


def test_an_unknown_graph_lists_the_generated_ones():
    with pytest.raises(FileNotFoundError, match="small, medium, large"):
        load_graph("smal")


def test_generated_graphs_repeat_and_have_hubs():
    graph = power_law(1_000, 5_000)
    assert graph.edge_index.shape == (2, 5_000)
    assert graph.edge_index.equal(power_law(1_000, 5_000).edge_index)
    degrees = graph.edge_index[1].bincount(minlength=graph.targets)
    assert len(degrees) == 1_000
    assert degrees.max() > 20 * degrees.median()


def test_a_mini_batch_gives_each_target_its_fan_out_and_uses_every_source():
    sources, targets = mini_batch(500, 100, fan_out=10).edge_index
    assert targets.bincount().tolist() == [10] * 100
    assert sources.unique().tolist() == list(range(500))
