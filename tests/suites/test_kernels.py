import pytest
import torch

from speedgate.suites import kernels
from speedgate.suites._graphs import load_graph, power_law


@pytest.mark.parametrize("benchmark", [kernels.scatter, kernels.scatter_and_backward])
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min", "prod"])
@pytest.mark.parametrize("width", [1, 16])
def test_every_baseline_computes_what_the_candidate_does(benchmark, reduce, width):
    variants = benchmark("small", width, reduce)
    assert variants.baselines
    for baseline in variants.baselines.values():
        torch.testing.assert_close(variants.candidate(), baseline())


def test_any_other_graph_is_read_from_a_file(tmp_path):
    path = tmp_path / "edges.csv"
    path.write_text("from,to\n10,30\n20,30\n")
    out = kernels.scatter(str(path), 4, "sum").candidate()
    assert out.any(dim=1).tolist() == [False, False, True]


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
