"""Each case runs before and after the pass, and must look the same to its caller."""

import copy
import math
import operator

import pytest
import torch
from torch import nn
from torch.fx import Graph, GraphModule, symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.passes.shape_prop import ShapeProp
from torch.nn import functional as F

from speedgate_passes import CSEPass, cse
from tests.passes.programs import observe

aten = torch.ops.aten


def inputs():
    x = torch.arange(-4.0, 5.0).reshape(3, 3)
    return x, x.cos()


def at_aten(function):
    return make_fx(function)(*inputs())


def by_hand(build):
    """For calls that a tracer would run or rewrite; `build(call, x, y)` returns the output."""
    graph = Graph()

    def call(target, *args, **kwargs):
        return graph.call_function(target, args, kwargs)

    graph.output(build(call, graph.placeholder("x"), graph.placeholder("y")))
    return GraphModule(nn.Module(), graph)


def removed(gm, make_inputs=inputs):
    original = copy.deepcopy(gm)
    count = cse(gm)
    gm.graph.lint()
    gm.recompile()
    assert count >= len(original.graph.nodes) - len(gm.graph.nodes)
    assert observe(gm, make_inputs()) == observe(original, make_inputs())
    return count


def around(write):
    def function(x, y):
        z = x.clone()
        before = z.sin()
        write(z, y)
        return before - z.sin()

    return function


def twice(make):
    return lambda x, y: make(x) - make(x)


def one_of_two_written(make, write=lambda z: z.add_(1)):
    def function(x, y):
        first, second = make(x), make(x)
        write(second)
        return first - second

    return function


APART = {
    "1, 1.0 and True": lambda x, y: (lambda m: ((m + 1) * 1, (m + 1.0) * 1, (m + True) * True))(
        x > 0
    ),
    "0.0 and -0.0": lambda x, y: (1 / (x * 0.0)) - (1 / (x * -0.0)),
    "NaNs of either sign": lambda x, y: x.copysign(math.nan) - x.copysign(-math.nan),
    "-1 and -2": lambda x, y: x * -1 - x * -2,
    "randn_like": twice(torch.randn_like),
    "randint_like": twice(lambda x: torch.randint_like(x, 1000)),
    "uniform": twice(lambda x: aten.uniform.default(x)),
    "dropout": twice(lambda x: F.dropout(x, 0.5)),
    "two buffers, one written": one_of_two_written(torch.zeros_like),
    "written through a view": one_of_two_written(torch.sin, lambda z: z[0].t().zero_()),
    "written through _unsafe_view": one_of_two_written(
        torch.sin, lambda z: aten._unsafe_view.default(z, [9]).zero_()
    ),
    "written through einsum": one_of_two_written(
        torch.sin, lambda z: torch.einsum("ij->ji", z).zero_()
    ),
    "written through a view taken by keyword": one_of_two_written(
        torch.sin, lambda z: torch.t(a=z).zero_()
    ),
    "written through joined lists": one_of_two_written(
        torch.sin, lambda z: (z.split(1) + z.split(2))[0].zero_()
    ),
    "two views, one transposed in place": one_of_two_written(torch.t, lambda z: z.t_()),
    "a write": around(lambda z, y: z.add_(1)),
    "a write through a view": around(lambda z, y: z.view(-1)[2:].mul_(2)),
    "a write through split": around(lambda z, y: z.split(1)[1].zero_()),
    "out=": around(lambda z, y: torch.add(y, y, out=z)),
    "inplace=True": around(lambda z, y: F.relu(z, inplace=True)),
    "a foreach write": around(lambda z, y: torch._foreach_add_([z], 1)),
    "running statistics": around(
        lambda z, y: torch.batch_norm(y, None, None, z[0], z[1], True, 0.5, 1e-5, False)
    ),
    "two outputs": lambda x, y: (x.sin(), x.sin()),
    "views of two outputs": lambda x, y: (x.sin().t(), x.sin()[0]),
    "unsqueeze counts from its result": lambda x, y: x.unsqueeze(-1) - x.unsqueeze(1),
    "operands with different strides": lambda x, y: ((x.t() * y).sin(), (y * x.t()).cos()),
    "receivers of where": lambda x, y: (
        lambda mask: (
            x.where(condition=mask, other=0) * x.where(condition=mask, other=0)
            - y.where(condition=mask, other=0) * y.where(condition=mask, other=0)
        )
    )(x > 0),
    "a tuple and a list as an index": lambda x, y: x[(0, 1)] - x[[0, 1]],
    "statistics of functional batch norm": around(
        lambda z, y: F.batch_norm(y, z[0], z[1], training=True)
    ),
    "an embedding with max_norm": around(lambda z, y: F.embedding((y > 0).long(), z, max_norm=0.1)),
    "fractional pooling": twice(lambda x: F.fractional_max_pool2d(x.repeat(4, 3, 3), 2, 5)),
    "written through joined indices": lambda x, y: (lambda a, b: (b + b)[0].zero_() + a[0])(
        x.nonzero(as_tuple=True), x.nonzero(as_tuple=True)
    ),
    "operands scaled by alpha": lambda x, y: x.add(y, alpha=2) - y.add(x, alpha=2),
}


@pytest.mark.parametrize("trace", [at_aten, symbolic_trace])
@pytest.mark.parametrize("name", APART)
def test_stays_apart(name, trace):
    # Incidental nodes may merge; `removed` fails if the ones in question do.
    removed(trace(APART[name]))


MERGED = {
    "a chain": (twice(lambda x: x.sin().cos()), 2),
    "matrix products": (twice(lambda x: torch.mm(x, x) @ x), 2),
    "views": (twice(lambda x: x.t()), 1),
    "NaN literals": (twice(lambda x: x + float("nan")), 1),
    "slices": (twice(lambda x: x[1:]), 1),
    "several outputs": (twice(lambda x: x.sort()[0]), None),
    "explicit defaults": (lambda x, y: torch.add(x, y) - torch.add(x, y, alpha=1), 1),
    "keyword order": (lambda x, y: x.sum(dim=0, keepdim=True) - x.sum(keepdim=True, dim=0), 1),
    "tuples and lists": (lambda x, y: x.sum((0, 1)) - x.sum([0, 1]), 1),
    "keywords and positions": (lambda x, y: x.sum(0) - x.sum(dim=0), 1),
    "colliding hashes": (lambda x, y: (x * -1 + x * -2) - (x * -1 + x * -2), 3),
    "one of the two returned": (lambda x, y: (x.sin() + 1, x.sin()), 1),
    "an unrelated write": (lambda x, y: x.sin() * y.clone().add_(1) * x.sin(), 1),
    "after a write": (lambda x, y: x.sin() * x.add_(1).cos() * x.sin() * x.sin(), 1),
    "a random op in between": (lambda x, y: x.sin() * torch.rand_like(x) * x.sin(), 1),
    "functional wrappers": (twice(lambda x: F.softmax(F.relu(x), dim=0)), 2),
    "padding": (twice(lambda x: F.pad(x, (1, 1))), 1),
    "sizes": (twice(lambda x: x.reshape(x.size(0) * x.shape[1]) * x.dim()), None),
}


@pytest.mark.parametrize("trace", [at_aten, symbolic_trace])
@pytest.mark.parametrize("name", MERGED)
def test_merges(name, trace):
    function, expected = MERGED[name]
    gm = trace(function)
    count = removed(gm)
    if expected is None:
        left, right = gm.graph.output_node().args[0].args
        assert left is right
    else:
        assert count == expected


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x * y - y * x,
        lambda x, y: x.sum(-1) - x.sum(1),
        lambda x, y: x.softmax(-1) - x.softmax(1),
        lambda x, y: x.transpose(0, -1) - x.transpose(-2, 1),
        lambda x, y: x.permute(-1, -2) - x.permute(1, 0),
        lambda x, y: x.unsqueeze(-1) - x.unsqueeze(2),
        lambda x, y: torch.cat([x, y], -1) - torch.cat([x, y], 1),
        lambda x, y: torch.stack([x, y], -3) - torch.stack([x, y]),
        lambda x, y: x.logical_and(y) ^ y.logical_and(x),
    ],
)
def test_metadata_proves_more_calls_equal(function):
    assert removed(at_aten(function)) == 1
    gm = symbolic_trace(function)
    assert removed(gm) == 0
    ShapeProp(gm).propagate(*inputs())
    assert removed(gm) == 1


def test_empty_tensors_stay_apart():
    assert cse(at_aten(lambda x, y: torch.empty(3) - torch.empty(3))) == 0
    assert cse(symbolic_trace(twice(torch.empty_like))) == 0


def test_inputs_may_overlap():
    gm = at_aten(lambda x, y: x.sin() * y.add_(1) - x.sin())
    assert removed(gm, lambda: (z := torch.ones(3, 3), z.t())) == 0


def test_setitem_is_a_write():
    def build(call, x, y):
        before = call(torch.sin, x)
        call(operator.setitem, x, 0, 9.0)
        return call(torch.sub, before, call(torch.sin, x))

    assert removed(by_hand(build)) == 0


def test_setitem_does_not_write_the_value_that_it_stores():
    def build(call, x, y):
        buffer = call(torch.clone, y)
        call(operator.setitem, buffer, ..., call(torch.sin, x))
        return call(torch.sub, buffer, call(torch.sin, x))

    assert removed(by_hand(build)) == 1


def test_an_assertion_is_kept_but_separates_nothing():
    def build(call, x, y):
        before = call(torch.sin, x)
        for _ in range(2):
            call(torch._assert, True, "checked")
        return call(torch.sub, before, call(torch.sin, x))

    assert removed(by_hand(build)) == 1


def test_leaves_that_collect_gradients_stay_apart():
    def build(call, x, y):
        first, second = (call(torch.ones, 3, requires_grad=True) for _ in range(2))
        return first, call(torch.add, first, second)

    assert cse(by_hand(build)) == 0


def test_sizes_merge_although_both_are_returned():
    assert removed(symbolic_trace(lambda x, y: (x.size(0), x.size(0)))) == 1


def test_set_makes_two_tensors_one():
    def build(call, x, y):
        source, target = call(torch.cos, x), call(torch.clone, y)
        call(aten.set_.source_Tensor, target, source)
        before = call(torch.sin, source)
        call(aten.add_.Tensor, target, 1)
        return call(torch.sub, before, call(torch.sin, source))

    assert removed(by_hand(build)) == 0


def test_calls_with_side_effects_all_run():
    def build(call, x, y):
        for _ in range(2):
            call(print, "traced")
            call(aten._print.default, "traced")
        return x

    assert cse(by_hand(build)) == 0
    assert cse(symbolic_trace(lambda seen, x: (seen.add(x), seen.add(x), x)[-1])) == 0


def test_grad_modes_stay_apart():
    def build(call, x, y):
        call(torch._C._set_grad_enabled, False)
        untracked = call(torch.sin, x)
        call(torch._C._set_grad_enabled, True)
        return call(torch.add, untracked, call(torch.sin, x))

    assert removed(by_hand(build), lambda: [x.requires_grad_() for x in inputs()]) == 0


def test_autocast_modes_stay_apart():
    def build(call, x, y):
        mode = call(torch.amp._enter_autocast, "cpu", torch.bfloat16)
        rounded = call(torch.mm, x, y)
        call(torch.amp._exit_autocast, mode)
        return call(torch.sub, rounded, call(torch.mm, x, y))

    assert removed(by_hand(build)) == 0


class Twice(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, y):
        return self.layer(x) - self.layer(x)


def hooked(layer):
    layer.register_forward_hook(lambda module, args, output: output + torch.rand(1))
    return layer


@pytest.mark.parametrize(
    ("layer", "expected"),
    [
        (nn.Linear(3, 3), 1),
        (nn.GELU(), 1),
        (nn.AvgPool1d(2), 1),
        (nn.ConvTranspose1d(3, 3, 2), 1),
        (nn.Identity(), 1),
        (nn.BatchNorm1d(3), 0),
        (nn.BatchNorm1d(3).eval(), 0),
        (nn.RReLU(), 0),
        (type("Linear", (nn.Linear,), {"__module__": "torch.nn.other"})(3, 3), 0),
        (nn.Dropout().eval(), 0),
        (nn.LeakyReLU(inplace=True), 0),
        (hooked(nn.Tanh()), 0),
    ],
)
def test_only_modules_without_state_merge(layer, expected):
    assert removed(symbolic_trace(Twice(layer))) == expected


def test_batch_norm_writes_its_statistics_and_nothing_else():
    class Normed(Twice):
        def forward(self, x, y):
            z = x.cos()
            before = z.sin() + self.layer.running_mean.exp()
            return before * self.layer(z) - (z.sin() + self.layer.running_mean.exp())

    tracer = torch.fx.Tracer()
    tracer.proxy_buffer_attributes = True
    model = Normed(nn.BatchNorm1d(3))
    assert removed(GraphModule(model, tracer.trace(model))) == 1


@pytest.mark.parametrize(("max_norm", "expected"), [(None, 1), (0.1, 0)])
def test_an_embedding_merges_unless_it_rescales_its_weight(max_norm, expected):
    gm = symbolic_trace(Twice(nn.Embedding(4, 2, max_norm=max_norm)))
    assert removed(gm, lambda: (torch.arange(3), None)) == expected


def test_a_module_reads_its_parameters():
    class Updated(Twice):
        def forward(self, x, y):
            before = self.layer(x)
            self.layer.weight.data.add_(1)
            return before - self.layer(x)

    assert removed(symbolic_trace(Updated(nn.Linear(3, 3)))) == 0


def test_repeated_get_attr_merges():
    graph = Graph()
    graph.output(graph.call_function(torch.add, (graph.get_attr("w"), graph.get_attr("w"))))
    assert removed(GraphModule({"w": torch.ones(2)}, graph), tuple) == 1


def test_equal_literals_merge_unless_one_is_written():
    def literal(x):
        return torch.tensor([1.0, 2.0, 3.0])

    assert removed(at_aten(twice(literal))) == 2
    assert removed(at_aten(lambda x, y: x / torch.tensor([0.0]) - x / torch.tensor([-0.0]))) == 0
    gm = at_aten(one_of_two_written(literal))
    removed(gm)
    assert len(gm.graph.find_nodes(op="call_function", target=aten.lift_fresh_copy.default)) == 2


def test_captured_tensors_are_not_literals():
    first, second = torch.ones(3), torch.ones(3)
    assert cse(at_aten(lambda x, y: x * first - x * second)) == 0


def branching(branch):
    def function(x, y):
        return torch.ops.higher_order.cond(x.sum() >= 0, branch, lambda x: (x.cos(),), (x,))[0]

    return at_aten(function)


def test_duplicates_inside_cond_branches_merge():
    gm = branching(lambda x: (x.sin() + x.sin(),))
    result = CSEPass()(gm)
    assert result.modified
    assert len(result.graph_module.true_graph_0.graph.nodes) < len(gm.true_graph_0.graph.nodes)
    assert removed(gm) == 1


def test_a_cond_that_draws_runs_twice():
    gm = branching(lambda x: (torch.rand_like(x),))
    output = gm.graph.output_node()
    (item,) = output.all_input_nodes
    with gm.graph.inserting_before(output):
        again = gm.graph.call_function(operator.getitem, (gm.graph.node_copy(item.args[0]), 0))
        output.replace_input_with(item, gm.graph.call_function(torch.sub, (item, again)))
    gm.recompile()
    assert removed(gm) == 0


def test_symbolic_sizes_gain_no_guards():
    gm = make_fx(twice(lambda x: x.new_ones(x.size(0) * 2) * 2), tracing_mode="symbolic")(*inputs())
    shapes = next(iter(gm.graph.nodes)).meta["val"].fake_mode.shape_env
    guards = len(shapes.guards)
    assert cse(gm) >= 2
    gm.recompile()
    assert len(shapes.guards) == guards
    assert gm(torch.ones(5, 5), None).tolist() == [0.0] * 10


def test_the_pass_keeps_its_input_the_calling_convention_and_metadata():
    def function(batch):
        return {"out": batch["x"].sin() + batch["x"].sin()}

    batch = {"x": torch.ones(2)}
    gm = make_fx(function)(batch)
    gm.meta["origin"], code = "test", str(gm.graph)
    result, modified = CSEPass()(gm)
    assert modified
    assert str(gm.graph) == code
    assert result.meta["origin"] == "test"
    assert all("val" in node.meta for node in result.graph.nodes if node.op != "output")
    torch.testing.assert_close(result(batch), function(batch))
    again, modified = CSEPass()(result)
    assert again is not result
    assert not modified


@pytest.mark.parametrize(
    ("trace", "banned"),
    [(at_aten, aten.sin), (at_aten, aten.sin.default), (symbolic_trace, aten.sin)],
)
def test_banned_ops_are_kept(trace, banned):
    assert not CSEPass([banned])(trace(twice(torch.sin))).modified
    assert CSEPass([banned])(trace(twice(torch.cos))).modified


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="GraphModule, but got Graph"):
        cse(Graph())
    for banned in (aten.sin, "sin"):
        with pytest.raises(TypeError, match="collection of operators"):
            CSEPass(banned)


def test_a_schema_is_read_once(monkeypatch):
    gm = at_aten(twice(lambda x: x.sinh().add_(1)))
    cse(gm)
    monkeypatch.setattr(aten.sinh.default, "_schema", None)
    monkeypatch.setattr(aten.add_.Tensor, "_schema", None)
    assert cse(gm) == 0


def test_an_overload_that_is_added_later_counts():
    with torch.library._scoped_library("speedgate_late", "DEF") as library:
        library.define("step(Tensor x) -> Tensor")
        op = torch.ops.speedgate_late.step

        def build(call, x, y):
            return call(torch.sub, call(op, x), call(op, x))

        assert cse(by_hand(build)) == 1
        library.define("step.counted(Tensor(a!) x, int by=1) -> Tensor")
        assert cse(by_hand(build)) == 0


def test_custom_operators_are_judged_by_schema_and_tags():
    with torch.library._scoped_library("speedgate_test", "DEF") as library:
        library.define("pure(Tensor x) -> Tensor")
        library.define("noisy(Tensor x) -> Tensor", tags=torch.Tag.nondeterministic_seeded)
        library.define("counted(Tensor(a!) x) -> Tensor")
        library.define("logged(Tensor x) -> ()")
        for name, expected in {"pure": 1, "noisy": 0, "counted": 0, "logged": 0}.items():
            op = getattr(torch.ops.speedgate_test, name).default
            gm = by_hand(lambda call, x, y, op=op: call(torch.sub, call(op, x), call(op, x)))
            assert cse(gm) == expected
