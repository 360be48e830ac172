import pytest
import torch
from torch.fx import Graph, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx

from speedgate_passes import partition

aten = torch.ops.aten


def traced(function, *shapes, mode="real"):
    return make_fx(function, tracing_mode=mode)(*(torch.ones(shape) for shape in shapes))


def names(gm, is_supported=None):
    return sorted([node.name for node in group] for group in partition(gm, is_supported))


def refusals(gm):
    found = {}
    partition(gm, on_refusal=lambda node, reason: found.update({node.name: reason}))
    return found


def test_an_unsupported_node_splits_a_chain():
    gm = traced(lambda x: (x.sin().cos() @ x).relu().exp(), (3, 3))
    groups = [[node.name for node in group] for group in partition(gm)]
    assert groups == [["sin", "cos"], ["relu", "exp"]]


def test_a_graph_with_nothing_supported_has_no_groups():
    assert partition(traced(lambda x: x @ x, (3, 3))) == []
    assert partition(traced(lambda x: x, (3,)), lambda node: True) == []


def test_groups_that_each_look_safe_do_not_form_a_cycle():
    def function(x):
        v1 = x + x
        v2 = x + v1
        v3 = x + x
        v4 = v3 * v3
        return v2 + v4, v3 + v1

    gm = traced(function, (3,))
    groups = names(gm, lambda node: node.target is aten.add.Tensor)
    assert groups == [["add", "add_1", "add_3", "add_4"], ["add_2"]]


def test_independent_nodes_share_a_group_only_if_they_share_a_shape():
    gm = traced(lambda x, y, z: (x.sin(), y.cos(), z.exp()), (3,), (3,), (4,))
    assert names(gm) == [["exp"], ["sin", "cos"]]


@pytest.mark.parametrize("trace", [symbolic_trace, lambda function: traced(function, (3,))])
def test_a_read_is_not_moved_past_a_write(trace):
    def function(x):
        before = x.sin()
        x.view(-1).add_(1)
        return before.exp() + x.cos()

    gm = trace(function)
    assert names(gm) == [["exp", "cos", "add"], ["sin"]]
    assert refusals(gm)["sin"].startswith("an effect orders it before add_")


def test_a_group_does_not_end_after_a_write_to_its_input():
    def function(x):
        before = x.sin()
        x.add_(1)
        return before.exp()

    assert "effect" in refusals(traced(function, (3,)))["sin"]


def test_a_node_that_waits_for_a_group_is_not_moved_past_a_write():
    def function(x, w):
        product = x.sin() @ w
        w.add_(1)
        return product, x.cos() @ x

    def without_write(x, w):
        return x.sin() @ w, x.cos() @ x

    assert names(traced(function, (3, 3), (3, 3))) == [["cos"], ["sin"]]
    assert names(traced(without_write, (3, 3), (3, 3))) == [["sin", "cos"]]


def test_random_ops_that_wait_for_a_group_keep_their_order():
    gm = traced(lambda x: (torch.rand_like(x.sin()), torch.rand(3), x.cos().t()), (3,))
    assert names(gm) == [["cos"], ["sin"]]


def test_an_unrelated_write_does_not_split_a_group():
    def function(x):
        before = x.sin()
        return torch.zeros(3).add_(1), before.exp()

    assert names(traced(function, (3,))) == [["sin", "exp"]]


def test_random_ops_keep_their_order():
    gm = traced(lambda x: (torch.rand_like(x), torch.randn_like(x), torch.rand_like(x)), (3,))
    groups = partition(gm, lambda node: node.target is aten.rand_like.default)
    assert [[node.name for node in group] for group in groups] == [["rand_like"], ["rand_like_1"]]


def test_no_group_spans_an_unknown_call():
    gm = symbolic_trace(lambda x: x.sin().cos())
    with gm.graph.inserting_before(gm.graph.find_nodes(op="call_method", target="cos")[0]):
        gm.graph.call_function(torch._C._set_grad_enabled, (False,))
    assert names(gm) == [["cos"], ["sin"]]


@pytest.mark.parametrize("mode", ["real", "symbolic"])
class TestBroadcasts:
    def test_one_broadcast_fuses(self, mode):
        gm = traced(lambda bias, x: (bias.exp() + x).relu(), (4,), (3, 4), mode=mode)
        assert names(gm) == [["exp", "add", "relu"]]

    def test_a_shared_input_is_not_broadcast_to_two_shapes(self, mode):
        gm = traced(lambda b, x, y: (b + x) * (b + y), (4,), (3, 4), (2, 3, 4), mode=mode)
        assert names(gm) == [["add"], ["add_1", "mul"]]
        assert "shared input b_1" in refusals(gm)["add"]

    def test_an_output_is_not_broadcast_to_two_shapes(self, mode):
        def function(b, x, y):
            e = b.exp()
            return e + x, e * y

        gm = traced(function, (4,), (3, 4), (5, 4), mode=mode)
        assert names(gm) == [["add"], ["exp"], ["mul"]]
        assert "more than one shape" in refusals(gm)["exp"]

    def test_a_broadcast_output_is_not_needed_outside(self, mode):
        def function(b, x):
            e = b.exp()
            return e, e + x

        gm = traced(function, (4,), (3, 4), mode=mode)
        assert names(gm) == [["add"], ["exp"]]
        assert "needed outside" in refusals(gm)["exp"]

    def test_a_broadcast_further_down_counts(self, mode):
        def function(b, x):
            e = b.exp()
            return e, e.sin() + x

        assert names(traced(function, (4,), (3, 4), mode=mode)) == [["exp"], ["sin", "add"]]

    def test_a_dimension_of_one_that_stays_one_is_no_broadcast(self, mode):
        def function(b, x):
            e = b.exp()
            return e, e + x

        assert names(traced(function, (4, 1), (1, 4, 1), mode=mode)) == [["exp", "add"]]


def test_a_reduction_ends_its_group():
    gm = traced(lambda x: x.exp().sum(0).log(), (3, 4))
    assert names(gm) == [["exp", "sum_1"], ["log"]]
    assert refusals(gm) == {"sum_1": "it holds a reduction"}


def test_getitems_stay_with_the_node_that_they_unpack():
    gm = traced(lambda x: torch.mul(*torch.var_mean(x.exp(), 0)), (3, 4))
    assert names(gm) == [["exp", "var_mean", "getitem", "getitem_1"], ["mul"]]
    assert names(gm, lambda node: node.target is not aten.var_mean.correction) == [["exp"], ["mul"]]


def test_arithmetic_on_sizes_is_not_pointwise():
    assert names(symbolic_trace(lambda x: x.sin() * (x.size(0) + 1))) == [["sin", "mul"]]


def test_named_outputs_stay_with_their_node():
    gm = symbolic_trace(lambda x: x.max(0).values.sin())
    assert names(gm) == [["max_1", "getattr_1"], ["sin"]]


def test_max_of_two_tensors_is_no_reduction():
    assert names(symbolic_trace(lambda x: torch.max(x, x.sin()).exp())) == [["sin", "max_1", "exp"]]


def test_the_outputs_of_one_node_are_not_broadcast_to_two_shapes():
    def function(b, x, y):
        mantissa, exponent = b.frexp()
        return mantissa + x, exponent + y

    assert len(names(traced(function, (4,), (3, 4), (3, 4)))) == 1
    gm = traced(function, (4,), (3, 4), (5, 4))
    assert names(gm) == [["add"], ["add_1"], ["frexp", "getitem", "getitem_1"]]
    assert refusals(gm) == {"frexp": "its output would be broadcast to more than one shape"}


def test_a_norm_broadcasts_its_weight():
    def function(w, x):
        weight = w.exp()
        return weight, torch.layer_norm(x, (4,), weight)

    assert "needed outside" in refusals(traced(function, (4,), (3, 4)))["exp"]


def test_broadcast_in_dim_expands_whichever_dimensions_it_names():
    def function(b):
        e = b.exp()
        return e, torch.ops.prims.broadcast_in_dim(e, (4, 4), (0,))

    assert names(traced(function, (4,)), lambda node: True) == [["broadcast_in_dim"], ["exp"]]


def test_symbolic_sizes_gain_no_guards():
    gm = traced(lambda b, x, y: (b.exp() + x, y.sin()), (4,), (3, 4), (5, 4), mode="symbolic")
    shapes = next(iter(gm.graph.nodes)).meta["val"].fake_mode.shape_env
    guards = len(shapes.guards)
    assert names(gm) == [["exp", "add"], ["sin"]]
    assert len(shapes.guards) == guards


def test_a_refusal_names_the_node_in_between():
    def function(x):
        e = x.exp()
        return e + e @ x

    assert refusals(traced(function, (3, 3))) == {"exp": "mm needs it at an earlier step than add"}


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="GraphModule, but got Graph"):
        partition(Graph())
    with pytest.raises(TypeError, match="function of one node, but is set"):
        partition(symbolic_trace(lambda x: x), {aten.sin.default})


def row_groups(function, *shapes):
    groups = partition(traced(function, *shapes), row_reductions=True)
    return [[node.name for node in group] for group in groups]


def test_a_row_reduction_may_join_its_consumers_and_its_statistics_may_be_returned():
    def function(x):
        scale = x.abs().mean(-1, keepdim=True).rsqrt()
        return x * scale, scale

    assert row_groups(function, (3, 4)) == [["abs_1", "mean", "rsqrt", "mul"]]
    assert names(traced(function, (3, 4))) == [["abs_1", "mean"], ["mul"], ["rsqrt"]]


@pytest.mark.parametrize("dims", [[0], [1], [0, 2], [0, 1, 2]])
def test_any_other_reduction_still_ends_its_group(dims):
    assert row_groups(lambda x: x.exp().sum(dims).log(), (2, 3, 4)) == [["exp", "sum_1"], ["log"]]


def test_a_sum_that_only_the_outputs_need_joins_its_producer():
    def function(x):
        grad = x.exp()
        return grad @ x, grad.sum(0)

    assert row_groups(function, (4, 4)) == [["exp", "sum_1"]]
