import copy
import importlib
import pickle
import re
import sys
from pathlib import Path

import pytest
import torch

from speedgate_kernels import AggregationPlan
from tests.kernels.pyg_layers import (
    EDGES,
    NODES,
    TARGETS,
    WIDTH,
    assert_same,
    edge_weights,
    edges,
    features,
    geometric,
    layers,
    pyg,
)

message_passing = importlib.import_module("speedgate_kernels._pyg.message_passing")

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")

LAYERS = ["SAGEConv", "GCNConv", "GraphConv", "GINConv"]
BIPARTITE = ["SAGEConv", "GraphConv", "GINConv"]


@pytest.fixture
def fused(monkeypatch):
    """The edges of each call that reached the fused kernel."""
    calls, aggregate = [], message_passing.aggregate

    def record(x, edge_index, *arguments, **options):
        calls.append(edge_index)
        return aggregate(x, edge_index, *arguments, **options)

    monkeypatch.setattr(message_passing, "aggregate", record)
    return calls


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("aggr", ["add", "mean", "max", "min", "mul"])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("planned", [False, True])
def test_layers_match_pyg(name, aggr, flow, planned, fused):
    edge_index = edges()
    plan = AggregationPlan(edge_index, NODES) if planned else None
    assert_same(layers(name, aggr=aggr, flow=flow), features(NODES), edge_index, given=plan)
    assert len(fused) == 1
    assert (fused[0] is plan) == (planned and flow == "source_to_target" and name != "GCNConv")


@pytest.mark.parametrize(
    ("name", "options"),
    [("GraphConv", {}), ("GCNConv", {"improved": True}), ("GCNConv", {"normalize": False})],
)
@pytest.mark.parametrize("planned", [False, True])
def test_edge_weights_and_their_gradients_match(name, options, planned, fused):
    edge_index = edges()
    plan = AggregationPlan(edge_index) if planned else None
    assert_same(layers(name, **options), features(NODES), edge_index, edge_weights(), given=plan)
    assert len(fused) == 1


@pytest.mark.parametrize("name", BIPARTITE)
def test_bipartite_inputs_match(name, fused):
    pair, edge_index = layers(name), edges(NODES, TARGETS)
    sources, targets = features(NODES), features(TARGETS)
    plan, size = AggregationPlan(edge_index, TARGETS), (NODES, TARGETS)
    assert_same(pair, (sources, targets), edge_index)
    assert_same(pair, (sources, targets), edge_index, given=plan)
    assert_same(pair, (sources, None), edge_index, size=size)
    assert_same(pair, (sources, None), edge_index)
    assert_same(pair, (sources, None), geometric.EdgeIndex(edge_index, sparse_size=size))
    assert len(fused) == 5
    assert len(pair[0]((sources, None), plan)) == TARGETS


class Weighted(geometric.nn.MessagePassing):
    def forward(self, x, edge_index, edge_weight):
        return self.propagate(edge_index, x=x, edge_weight=edge_weight)

    def message(self, x_j, edge_weight):
        return edge_weight.view(-1, 1) * x_j


class MixedIn(pyg.FusedMessagePassing, Weighted):
    pass


class MixedInLast(Weighted, pyg.FusedMessagePassing):
    pass


@pytest.mark.parametrize("layer", [MixedIn, MixedInLast])
def test_a_users_layer_is_fused_in_either_direction(layer, fused):
    x, edge_index = (features(NODES), features(NODES)), edges()
    for flow in ("source_to_target", "target_to_source"):
        assert_same((layer(flow=flow), Weighted(flow=flow)), x, edge_index, edge_weights())
    assert len(fused) == 2


def test_a_message_that_cannot_be_fused_is_refused():
    with pytest.raises(TypeError, match=r"EdgeConv\.message takes x_i, x_j.*ScatterAggregation"):
        type("EdgeConv", (pyg.FusedMessagePassing, geometric.nn.EdgeConv), {})


def test_a_cached_gcn_plans_once_and_forgets_on_reset(fused):
    pair, edge_index = layers("GCNConv", cached=True), edges()
    for _ in range(2):
        assert_same(pair, features(NODES), edge_index)
    assert isinstance(fused[0], AggregationPlan)
    assert fused[1] is fused[0]
    for layer in pair:
        torch.manual_seed(1)
        layer.reset_parameters()
    assert_same(pair, features(NODES), edges())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copy_is_still_fused(clone, fused):
    (ours, theirs), edge_index = layers("GCNConv", cached=True), edges()
    ours(features(NODES), edge_index)
    assert_same((clone(ours), theirs), features(NODES), edge_index)
    assert len(fused) == 2


@pytest.mark.parametrize("step", ["propagate", "message", "aggregate", "aggr_module"])
def test_hooks_run_as_in_pyg(step, fused):
    pair, edge_index = layers("SAGEConv"), edges()
    for layer in pair:
        register = getattr(layer, f"register_{step}_forward_hook", None)
        (register or layer.aggr_module.register_forward_hook)(lambda _, __, out: 3 * out)
    assert_same(pair, features(NODES), edge_index, given=AggregationPlan(edge_index))
    assert fused == []


def test_an_explainers_mask_applies_until_it_is_cleared(fused):
    masks = importlib.import_module("torch_geometric.explain.algorithm.utils")
    pair, edge_index, mask = layers("SAGEConv"), edges(), torch.randn(EDGES, dtype=torch.float64)
    for layer in pair:
        masks.set_masks(layer, mask, edge_index)
    assert_same(pair, features(NODES), edge_index)
    assert fused == []
    for layer in pair:
        masks.clear_masks(layer)
    assert_same(pair, features(NODES), edge_index)
    assert len(fused) == 1


class SquaredMessage:
    def message(self, x_j):
        return x_j**2


class SquaredUpdate:
    def update(self, inputs):
        return inputs**2


@pytest.mark.parametrize("own", [SquaredMessage, SquaredUpdate])
def test_a_subclass_keeps_its_own_steps(own, fused):
    bases = (pyg.SAGEConv, geometric.nn.SAGEConv)
    pair = [type(own.__name__, (own, base), {})(WIDTH, 3).double() for base in bases]
    pair[0].load_state_dict(pair[1].state_dict())
    assert_same(pair, features(NODES), edges())
    assert fused == []


@pytest.mark.parametrize("aggr", ["mean", "softmax"])
def test_projected_messages_match_against_the_flow(aggr):
    pair = layers("SAGEConv", aggr=aggr, project=True, flow="target_to_source")
    assert_same(pair, features(NODES), edges())


@pytest.mark.parametrize(
    ("aggr", "options"),
    [
        ("std", {}),
        ("var", {"semi_grad": True}),
        (["mean", "max", "std", "sum"], {"mode": "sum"}),
        (["min", "var"], {"mode": "proj", "mode_kwargs": {"in_channels": 5, "out_channels": 5}}),
    ],
)
def test_variances_and_several_aggregations_are_fused(aggr, options, fused):
    pair = layers("GraphConv", aggr=aggr, aggr_kwargs=options)
    assert_same(pair, features(NODES), edges(), edge_weights())
    assert len(fused) >= 2


@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_fused_under_autocast(name, fused):
    (ours, theirs), x, edge_index = layers(name), torch.randn(NODES, WIDTH), edges()
    with torch.autocast("cpu", torch.bfloat16):
        actual, expected = ours.float()(x, edge_index), theirs.float()(x, edge_index)
    torch.testing.assert_close(actual, expected, rtol=0.02, atol=0.02)
    assert len(fused) == 1


@pytest.mark.parametrize("name", ["global_add_pool", "global_mean_pool", "global_max_pool"])
@pytest.mark.parametrize("shape", [(6,), (6, 3), (2, 6, 3)])
def test_global_pooling_matches_pyg(name, shape):
    x, batch = torch.randn(shape), torch.tensor([0, 0, 2, 2, 2, 3])
    for rest in ([batch], [batch, 6], [geometric.Index(batch)], [None]):
        torch.testing.assert_close(*(getattr(each, name)(x, *rest) for each in (pyg, geometric.nn)))


def test_other_aggregations_and_inputs_go_pygs_way(fused):
    edge_index = edges()
    plan = AggregationPlan(edge_index)
    adjacency = geometric.utils.to_torch_csr_tensor(edge_index, size=NODES).double()
    assert_same(layers("SAGEConv", aggr="softmax"), features(NODES), edge_index, given=plan)
    assert_same(layers("SAGEConv", aggr=["mean", "softmax"]), features(NODES), edge_index)
    assert_same(layers("SAGEConv"), features(2, NODES), edge_index, given=plan)
    assert_same(layers("SAGEConv"), features(NODES), adjacency)
    assert_same(layers("GraphConv"), features(NODES), edge_index, torch.rand(1).double())
    assert fused == []


def test_bad_inputs_are_refused():
    layer, x = layers("SAGEConv")[0], features(NODES)
    with pytest.raises(ValueError, match="expected size 7"):
        layer(x, edges(), size=(NODES, TARGETS))
    with pytest.raises(ValueError, match="integer"):
        layer(x, edges().float())
    with pytest.raises(IndexError, match="99"):
        layer(x, torch.tensor([[99], [0]]))


def test_a_layer_compiles_whole():
    ours, theirs = layers("SAGEConv")
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_same((compiled, theirs), features(NODES), edges())


def test_the_aggregation_matches_pygs_in_a_layer_and_with_pointers(reduce):
    stock = geometric.nn.resolver.aggregation_resolver("mul" if reduce == "prod" else reduce)
    ours, network = pyg.ScatterAggregation(reduce), torch.nn.Linear(2 * WIDTH, 3).double()
    pair = [geometric.nn.EdgeConv(network, aggr=aggr) for aggr in (ours, stock)]
    assert_same(pair, features(NODES), edges())
    x, index = features(2, 6), torch.tensor([0, 0, 2, 2])
    pooled = ours(x, ptr=torch.tensor([1, 3, 3, 5]))
    torch.testing.assert_close(pooled, stock(x[:, 1:5], index))


def test_the_manuals_examples_run_fused(tmp_path, monkeypatch, fused):
    page = (Path(__file__).parents[2] / "docs/pyg.md").read_text()
    (tmp_path / "pyg_manual.py").write_text("".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    monkeypatch.syspath_prepend(tmp_path)
    assert importlib.import_module("pyg_manual").out.shape == (4, 8)
    assert len(fused) == 3


def test_without_pyg_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric", None)
    monkeypatch.delitem(sys.modules, "speedgate_kernels.pyg")
    with pytest.raises(ModuleNotFoundError, match="pip install torch-geometric"):
        importlib.import_module("speedgate_kernels.pyg")
