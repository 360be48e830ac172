import copy
import importlib
import pickle

import pytest
import torch

from speedgate_kernels import AggregationPlan
from tests.kernels.pyg_layers import (
    EDGES,
    NODES,
    TARGETS,
    WIDTH,
    assert_same,
    edges,
    features,
    geometric,
    layers,
    pyg,
)

attention = importlib.import_module("speedgate_kernels._pyg.attention")

pytestmark = pytest.mark.filterwarnings("ignore:Sparse (CSR|invariant)")

COMMON = [{}, {"concat": False, "bias": False}, {"dropout": 0.4}, {"flow": "target_to_source"}]
GAT = [*COMMON, {"add_self_loops": False, "negative_slope": 0.5}, {"residual": True}]
OPTIONS = {
    "GATConv": GAT,
    "GATv2Conv": [*GAT, {"share_weights": True}],
    "TransformerConv": [*COMMON, {"beta": True}, {"root_weight": False}],
}


@pytest.fixture(params=OPTIONS)
def name(request):
    return request.param


@pytest.fixture
def fused(monkeypatch):
    """The edges of each call that reached the fused kernel."""
    calls, attend = [], attention.attend

    def record(score, operands, edge_index, *rest):
        calls.append(edge_index)
        return attend(score, operands, edge_index, *rest)

    monkeypatch.setattr(attention, "attend", record)
    return calls


@pytest.mark.parametrize("edge_dim", [None, WIDTH])
@pytest.mark.parametrize(
    ("name", "options"), [(name, each) for name in OPTIONS for each in OPTIONS[name]], ids=str
)
def test_layers_match_pyg(name, options, edge_dim, fused):
    pair, edge_index = layers(name, heads=2, edge_dim=edge_dim, **options), edges()
    inputs = (features(NODES), edge_index, features(EDGES) if edge_dim else None)
    assert_same(pair, *inputs)
    assert_same(pair, *inputs, given=AggregationPlan(edge_index), return_attention_weights=True)
    assert len(fused) == 2


@pytest.mark.parametrize("targets", [TARGETS, NODES + 3])
def test_bipartite_graphs_match(name, targets, fused):
    edge_index, x = edges(NODES, targets), (features(NODES), features(targets))
    assert_same(layers(name, heads=2), x, edge_index, return_attention_weights=True)
    pair = [getattr(each, name)((WIDTH, 2), 3, 2).double() for each in (pyg, geometric.nn)]
    pair[0].load_state_dict(pair[1].state_dict())
    assert_same(pair, (x[0], x[1][:, :2]), edge_index, given=AggregationPlan(edge_index))
    assert len(fused) == 2


def test_gat_without_features_for_its_targets(fused):
    pair, edge_index, x = layers("GATConv", heads=2), edges(NODES, TARGETS), (features(NODES), None)
    assert_same(pair, x, edge_index)
    assert_same(pair, x, edge_index, size=(NODES, TARGETS))
    assert len(pair[0](x, AggregationPlan(edge_index, TARGETS))) == TARGETS
    assert len(fused) == 3


def test_one_number_for_each_edge_and_an_edge_index_with_a_size(fused):
    edge_index = geometric.EdgeIndex(edges(), sparse_size=(NODES, NODES))
    for name in ("GATConv", "GATv2Conv"):
        pair = layers(name, edge_dim=1, fill_value=2.0)
        assert_same(pair, features(NODES), edge_index, torch.randn(EDGES).double())
    assert len(fused) == 2


def test_a_graph_without_edges_and_dropout_in_evaluation(name, fused):
    pair = [each.eval() for each in layers(name, dropout=0.5)]
    assert_same(pair, features(NODES), edges())
    assert_same(pair, features(NODES), edges()[:, :0])
    assert len(fused) == 2


def test_a_plan_gains_its_self_loops_once(fused):
    layer, plan = layers("GATConv")[0], AggregationPlan(edges())
    for nodes in (NODES, NODES, NODES + 1):
        layer(features(nodes), plan)
    assert fused[0] is fused[1]
    assert fused[2].edge_index.size(1) == fused[0].edge_index.size(1) + 1


def test_lazy_layers_are_fused_from_their_first_call(name, fused):
    layer = getattr(pyg, name)(-1, 3, heads=2, edge_dim=-1)
    assert layer(torch.randn(NODES, 4), edges(), torch.randn(EDGES, 7)).shape == (NODES, 6)
    assert layer.lin_edge.weight.shape == (6, 7)
    assert len(fused) == 1


def test_no_tensor_of_messages_is_made(name):
    layer, edge_index = getattr(pyg, name)(4, 32, heads=2, edge_dim=3), torch.randint(10, (2, 5000))
    edge_attr = torch.randn(5000, 3, requires_grad=True)
    with torch.profiler.profile(profile_memory=True) as profile:
        layer(torch.randn(10, 4), edge_index, edge_attr).sum().backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 5000 * 64


def test_autocast_gives_pygs_dtype(name, fused):
    inputs = (torch.randn(NODES, WIDTH), edges(), torch.randn(EDGES, 2))
    with torch.autocast("cpu", torch.bfloat16):
        actual, expected = (each.float()(*inputs) for each in layers(name, heads=2, edge_dim=2))
    torch.testing.assert_close(actual, expected, rtol=0.05, atol=0.05)
    actual.sum().backward()
    assert len(fused) == 1


def test_what_needs_the_messages_goes_to_pyg(name, fused):
    edge_index = edges()
    plan = AggregationPlan(edge_index)
    assert_same(layers(name, aggr="max"), features(NODES), edge_index, given=plan)
    adjacency = geometric.utils.to_torch_csr_tensor(edge_index, size=NODES).double()
    assert_same(layers(name), features(NODES), adjacency)
    pair = layers(name)
    for layer in pair:
        layer.register_message_forward_hook(lambda _, __, out: 3 * out)
    assert_same(pair, features(NODES), edge_index, given=plan)
    assert fused == []


@pytest.mark.parametrize("change", ["a bias", "a hook"])
def test_edge_features_that_are_not_only_multiplied_go_to_pyg(name, change, fused):
    pair = layers(name, edge_dim=2)
    lin = geometric.nn.Linear(2, 3, bias=change == "a bias").double()
    if change == "a hook":
        lin.register_forward_pre_hook(lambda _, inputs: inputs[0].square())
    for layer in pair:
        layer.lin_edge = lin
    assert_same(pair, features(NODES), edges(), torch.randn(EDGES, 2).double())
    assert fused == []


def test_a_layer_that_was_exported_without_gradients_still_has_them():
    ours, theirs = layers("TransformerConv")
    x, edge_index = features(NODES), edges()
    with torch.no_grad():
        exported = torch.export.export(ours, (x, edge_index)).module()
    assert_same((exported, theirs), x, edge_index)


def test_a_subclass_keeps_its_own_propagate(fused):
    class Silent(pyg.GATConv):
        def propagate(self, edge_index, size=None, **kwargs):
            return torch.zeros_like(kwargs["x"][0])

    assert not Silent(WIDTH, 3).double()(features(NODES), edges()).any()
    assert fused == []


def test_bad_inputs_are_refused(name):
    layer, x = layers(name)[0], features(NODES)
    with pytest.raises(IndexError, match="is 99"):
        layer(x, torch.tensor([[99], [0]]))
    with pytest.raises(ValueError, match="integer"):
        layer(x, edges().float())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copy_is_still_fused(name, clone, fused):
    ours, theirs = layers(name)
    assert_same((clone(ours), theirs), features(NODES), edges())
    assert len(fused) == 1


@pytest.mark.parametrize("name", ["GATConv", "TransformerConv"])
def test_a_layer_compiles_whole(name):
    ours, theirs = layers(name, heads=2)
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    assert_same((compiled, theirs), features(NODES), edges())
