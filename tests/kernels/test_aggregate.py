import pickle

import pytest
import torch
from torch.testing import assert_close

from speedgate_kernels import AggregationPlan, aggregate

EDGES = torch.tensor([[0, 2, 2], [1, 1, 0]])
X = torch.tensor([1.0, 10.0, 100.0, 1000.0])


@pytest.fixture(params=[torch.clone, AggregationPlan], ids=["edge_index", "plan"])
def prepare(request):
    return request.param


def test_the_result_has_a_row_for_each_node_by_default(prepare):
    assert aggregate(X, prepare(EDGES)).tolist() == [100, 101, 0, 0]
    assert aggregate(X, prepare(EDGES), 2).tolist() == [100, 101]


def test_a_plan_carries_its_dim_size():
    assert aggregate(X, AggregationPlan(EDGES, 3)).tolist() == [100, 101, 0]
    assert aggregate(X, AggregationPlan(EDGES, 3), 2).tolist() == [100, 101]


def test_rows_past_the_last_source_get_no_gradient(prepare):
    x = X.clone().requires_grad_()
    aggregate(x, prepare(EDGES), reduce="mean").sum().backward()
    assert x.grad.tolist() == [0.5, 0, 1.5, 0]


def test_rows_may_have_several_dimensions(prepare):
    x, weights = torch.randn(4, 2, 3), torch.rand(3)
    flat = aggregate(x.flatten(1), EDGES, edge_weight=weights)
    assert_close(aggregate(x, prepare(EDGES), edge_weight=weights), flat.view(4, 2, 3))


def test_weights_promote_as_a_product_would(prepare):
    out = aggregate(X.long(), prepare(EDGES), 2, edge_weight=torch.tensor([0.5, 1, 0.25]))
    assert out.tolist() == [25, 100.5]
    assert aggregate(X.bfloat16(), prepare(EDGES), edge_weight=torch.ones(3)).dtype == torch.float32


def test_a_graph_without_nodes(prepare, reduce):
    x = torch.empty(0, 3, requires_grad=True)
    aggregate(x, prepare(EDGES[:, :0]), 2, reduce).sum().backward()
    assert x.grad.shape == (0, 3)


def test_a_plan_is_a_snapshot_that_survives_pickling():
    edges = EDGES.clone()
    plan = AggregationPlan(edges)
    edges.fill_(3)
    assert plan.edge_index.equal(EDGES)
    assert aggregate(X, pickle.loads(pickle.dumps(plan))).tolist() == [100, 101, 0, 0]


def test_a_plan_moves_between_devices():
    plan = AggregationPlan(EDGES)
    assert aggregate(X.to("meta"), plan.to("meta")).shape == (4,)
    with pytest.raises(ValueError, match="is on cpu, but the values are on meta"):
        aggregate(X.to("meta"), plan)


def test_no_row_is_stored_for_each_edge(prepare, reduce):
    x, edges = torch.rand(10, 64, requires_grad=True), prepare(torch.randint(10, (2, 5000)))
    weights = torch.rand(5000, requires_grad=True)
    with torch.profiler.profile(profile_memory=True) as profile:
        aggregate(x, edges, reduce=reduce, edge_weight=weights).sum().backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) < 5000 * 64


@pytest.mark.parametrize("bad", [-1, 4, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(("edges", "width"), [(9, 1), (9, 0), (40_000, 2), (40_000, 64)])
def test_an_edge_out_of_range_is_named(prepare, bad, side, edges, width):
    edge_index = torch.zeros(2, edges, dtype=torch.long)
    edge_index[side, -2] = bad
    with pytest.raises(IndexError, match=rf"edge_index\[{side}\]\[{edges - 2}\] is {bad}, but"):
        aggregate(torch.ones(4, width), prepare(edge_index))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"edge_index": EDGES.T}, ValueError, r"shape \(3, 2\), but must have two rows"),
        ({"edge_index": EDGES.float()}, TypeError, "int32 or int64, not torch.float32"),
        ({"edge_index": EDGES.tolist()}, TypeError, "int32 or int64, not list"),
        ({"edge_weight": torch.ones(2)}, ValueError, r"must have shape \(3,\)"),
        ({"edge_weight": torch.ones(3, device="meta")}, ValueError, "is on meta"),
        ({"dim_size": -1}, ValueError, "cannot be negative"),
        ({"x": torch.tensor(1.0)}, ValueError, "no dimension"),
        ({"reduce": None}, ValueError, "one of: sum"),
    ],
)
def test_bad_arguments_are_explained(change, error, message):
    with pytest.raises(error, match=message):
        aggregate(**{"x": X, "edge_index": EDGES} | change)


def test_a_plan_refuses_a_target_past_its_dim_size():
    with pytest.raises(IndexError, match="less than dim_size, which is 1"):
        AggregationPlan(EDGES, 1)


def test_an_index_changed_behind_autograds_back_is_still_checked(reduce):
    edges = EDGES.clone()
    out = aggregate(X.clone().requires_grad_(), edges, reduce=reduce)
    edges.numpy()[1, 0] = 10**9
    with pytest.raises(IndexError, match="out of range"):
        out.sum().backward()


def test_a_plan_made_in_inference_mode_serves_for_training():
    with torch.inference_mode():
        plan = AggregationPlan(EDGES.clone())
    x = X.clone().requires_grad_()
    aggregate(x, plan).sum().backward()
    assert x.grad.tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("dim_size", ["mean", 2.0, torch.ones(3)], ids=type)
def test_another_argument_in_the_place_of_dim_size_is_named(prepare, dim_size):
    with pytest.raises(TypeError, match="dim_size must be an integer"):
        aggregate(X, prepare(EDGES), dim_size)
    with pytest.raises(TypeError, match="dim_size must be an integer"):
        AggregationPlan(EDGES, dim_size)


def test_a_plan_keeps_its_dim_size_if_the_tensor_that_gave_it_changes():
    size = EDGES.max() + 1
    plan = AggregationPlan(EDGES, size)
    size += 1
    assert aggregate(X, plan).tolist() == [100, 101, 0]


def test_sparse_tensors_are_refused_by_name():
    with pytest.raises(TypeError, match="use spmm"):
        aggregate(X, torch.eye(4).to_sparse())
    with pytest.raises(TypeError, match="must be dense"):
        aggregate(X.to_sparse(), EDGES)
