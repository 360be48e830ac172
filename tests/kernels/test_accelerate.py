import copy
import importlib
import pickle

import pytest
import torch
from torch.testing import assert_close

from speedgate_kernels import AggregationPlan
from tests.kernels.pyg_layers import EDGES, NODES, TARGETS, WIDTH, edges, features, geometric, pyg

nn = geometric.nn
global_add_pool = nn.global_add_pool
BATCH = torch.arange(NODES) // 5


def kernels_used(call):
    with torch.profiler.profile() as profile:
        call()
    return {each.name.partition("::")[2] for each in profile.events() if "speedgate" in each.name}


def accelerated(model, *inputs):
    """Switch a copy of the model, check it against the original, and return the report."""
    model = model.double()
    fast = copy.deepcopy(model)
    report = pyg.accelerate(fast)
    results = []
    for each in (fast, model):
        out = each(*inputs)
        out = torch.cat(list(out.values())) if isinstance(out, dict) else out
        parameters = list(each.parameters())
        found = parameters and torch.autograd.grad(out.sin().sum(), parameters, allow_unused=True)
        results.append((out, found, each.state_dict()))
    assert_close(*results)
    assert bool(kernels_used(lambda: fast(*inputs))) == bool(report.switched)
    return report


@pytest.mark.parametrize(
    ("name", "options"),
    [("GCN", {}), ("GraphSAGE", {}), ("GIN", {}), ("GAT", {"heads": 2}), ("GAT", {"v2": True})],
)
def test_ready_made_models(name, options):
    model = getattr(nn, name)(WIDTH, 4, num_layers=2, **options)
    report = accelerated(model, features(NODES), edges())
    assert (list(report.switched), report.left) == (["convs.0", "convs.1"], {})


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("APPNP", (2, 0.1)),
        ("ChebConv", (WIDTH, 3, 3)),
        ("ClusterGCNConv", (WIDTH, 3)),
        ("GatedGraphConv", (WIDTH, 2)),
        ("GCN2Conv", (WIDTH, 0.1)),
        ("LGConv", ()),
        ("MixHopConv", (WIDTH, 3)),
        ("RGCNConv", (WIDTH, 3, 2)),
        ("SGConv", (WIDTH, 3, 2)),
        ("SimpleConv", ()),
        ("SSGConv", (WIDTH, 3, 0.1)),
        ("TAGConv", (WIDTH, 3)),
    ],
)
def test_other_layers_with_plain_messages(name, arguments):
    layer, edge_index = getattr(nn, name)(*arguments), edges()
    before = [features(NODES) for _ in range(2 if name == "GCN2Conv" else 1)]
    after = [torch.arange(EDGES) % 2] if name == "RGCNConv" else []
    assert accelerated(layer, *before, edge_index, *after).switched == {"": name}
    expected = layer(*before, edge_index, *after)
    pyg.accelerate(layer)
    assert_close(layer(*before, AggregationPlan(edge_index), *after), expected)


def test_heterogeneous_models():
    x = {"a": features(NODES), "b": features(TARGETS)}
    graph = {("a", "to", "b"): edges(NODES, TARGETS), ("b", "to", "a"): edges(TARGETS, NODES)}
    converted = nn.to_hetero(nn.GraphSAGE(WIDTH, 4, num_layers=2), (list(x), list(graph)))
    assert len(accelerated(converted, x, graph).switched) == 4
    convs = (nn.GATConv(WIDTH, 3, add_self_loops=False), nn.TransformerConv(WIDTH, 3))
    report = accelerated(nn.HeteroConv(dict(zip(graph, convs, strict=True))), x, graph)
    assert list(report.switched.values()) == ["GATConv", "TransformerConv"]


def test_an_optimiser_made_before_keeps_training_the_model():
    model, inputs = nn.GAT(WIDTH, 4, num_layers=2).double(), (features(NODES), edges())
    twin = copy.deepcopy(model)
    optimisers = [torch.optim.Adam(each.parameters()) for each in (model, twin)]
    for _ in range(2):
        for each, optimiser in zip((model, twin), optimisers, strict=True):
            optimiser.zero_grad()
            each(*inputs).sin().sum().backward()
            optimiser.step()
        assert len(pyg.accelerate(model).switched) == 2
    assert_close(model.state_dict(), twin.state_dict())
    assert "attention" in kernels_used(lambda: pickle.loads(pickle.dumps(model))(*inputs))


@pytest.mark.parametrize(
    "pool",
    [nn.global_mean_pool, nn.aggr.MaxAggregation(), nn.aggr.MultiAggregation(["sum", "std"])],
)
def test_pooling_that_a_model_holds_is_switched(pool):
    model = nn.Sequential(
        "x, batch", [(torch.nn.Linear(WIDTH, 3), "x -> x"), (pool, "x, batch -> x")]
    )
    report = accelerated(model, features(NODES), BATCH)
    assert ("module_1" in report.switched, report.left) == (True, {})


class Mine(nn.SAGEConv):
    pass


class Mixed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.mine, self.hooked = nn.GraphConv(5, 5), Mine(5, 5), nn.GCNConv(5, 5)
        self.median, self.edge = nn.SAGEConv(5, 5, "median"), nn.EdgeConv(torch.nn.Linear(10, 5))
        self.hooked.register_message_forward_hook(lambda _, __, out: 2 * out)

    def forward(self, x, edge_index):
        for layer in self.children():
            x = layer(x, edge_index)
        return global_add_pool(x, BATCH) + geometric.nn.global_max_pool(x, BATCH)


def test_the_report_gives_a_reason_for_all_that_is_left():
    report = accelerated(Mixed(), features(NODES), edges())
    reasons = {
        "mine": "a subclass of SAGEConv",
        "hooked": "a hook observes",
        "median": "no kernel for its aggregation, MedianAggregation",
        "edge": "no fused form",
        "global_add_pool": "import it from speedgate_kernels.pyg",
        "global_max_pool": "import it from speedgate_kernels.pyg",
    }
    assert [name for name, text in reasons.items() if text not in report.left[name]] == []
    assert {"plain", "edge.aggr_module"} <= report.switched.keys()
    assert "switched plain: GraphConv\n" in str(report)


@pytest.mark.parametrize("name", ["SAGEConv", "GATConv"])
def test_explaining_before_or_after_leaves_a_layer_fused(name):
    masks = importlib.import_module("torch_geometric.explain.algorithm.utils")
    layer, x, edge_index = getattr(nn, name)(WIDTH, 3).double(), features(NODES), edges()
    mask, explained = torch.randn(EDGES).double(), []
    for _ in range(2):
        masks.set_masks(layer, mask, edge_index)
        explained.append(layer(x, edge_index))
        masks.clear_masks(layer)
        pyg.accelerate(layer)
        assert kernels_used(lambda: layer(x, edge_index))
    assert_close(*explained)


def test_only_a_module_can_be_switched():
    with pytest.raises(TypeError, match=r"torch\.nn\.Module, not function"):
        pyg.accelerate(global_add_pool)
