import random
from graphlib import TopologicalSorter

import pytest
import torch
from torch.fx import Interpreter, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp

from speedgate_passes import partition
from speedgate_passes._effects import Effects
from tests.passes.programs import make_inputs, observe, random_program

aten = torch.ops.aten


def traced(function, *shapes, mode="real"):
    return make_fx(function, tracing_mode=mode)(*(torch.ones(shape) for shape in shapes))


def names(gm, is_supported=None):
    return sorted([node.name for node in group] for group in partition(gm, is_supported))


def refusals(gm):
    found = {}
    partition(gm, on_refusal=lambda node, reason: found.update({node.name: reason}))
    return found


def run_grouped(gm, groups, draw, inputs):
    """Run each group as one step, in a random order among those that the dependencies allow."""
    units = {node: tuple(group) for group in groups for node in group}
    edges = [(source, node) for node in gm.graph.nodes for source in node.all_input_nodes]
    order = TopologicalSorter({units.setdefault(node, (node,)): () for node in gm.graph.nodes})
    for earlier, later in [*edges, *Effects(gm).hazards]:
        if units[earlier] != units[later]:
            order.add(units[later], units[earlier])
    order.prepare()
    interpreter = Interpreter(gm)
    interpreter.env = dict(zip(gm.graph.find_nodes(op="placeholder"), inputs, strict=True))
    ready = []
    while order.is_active():
        ready += order.get_ready()
        unit = ready.pop(draw.randrange(len(ready)))
        for node in unit:
            if node.op != "placeholder":
                interpreter.env[node] = interpreter.run_node(node)
        order.done(unit)
    return interpreter.env[gm.graph.output_node()]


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

    assert names(trace(function)) == [["exp", "cos", "add"], ["sin"]]


def test_a_group_does_not_end_after_a_write_to_its_input():
    def function(x):
        before = x.sin()
        x.add_(1)
        return before.exp()

    assert "effect" in refusals(traced(function, (3,)))["sin"]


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


@pytest.mark.parametrize("support", [None, lambda node: True, lambda node: len(node.name) % 3])
def test_random_programs_behave_as_before(support):
    fused = 0
    for seed in range(100):
        gm = random_program(seed)
        if seed % 2:
            ShapeProp(gm).propagate(*make_inputs())
        groups = partition(gm, support)
        members = [node for group in groups for node in group]
        assert len(members) == len(set(members))
        fused += len(members) - len(groups)

        def run(*inputs, gm=gm, groups=groups, seed=seed):
            return run_grouped(gm, groups, random.Random(seed), inputs)

        assert observe(run, make_inputs()) == observe(gm, make_inputs()), seed
    assert fused > 200
