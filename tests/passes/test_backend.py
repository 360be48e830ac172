"""`torch.compile(backend="speedgate")` against eager."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn
from torch.nn import functional

from speedgate_passes._fusion import group, toolchain
from tests.passes.fusion import (  # noqa: F401
    TOLERANCE,
    assert_identical,
    assert_same,
    empty_cache,
    group_calls,
    normal,
    plans_made,
    run_fused,
)
from tests.passes.row_programs import random_rows


def compiled(program, **options):
    torch.compiler.reset()
    return torch.compile(program, backend="speedgate", fullgraph=True, **options)


def step(model, *inputs):
    """The output and the gradients, and the calls of groups in the forward and backward passes."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        with group_calls() as forward:
            output = model(*inputs)
    leaves = [*model.parameters(), *(each for each in inputs if each.requires_grad)]
    with group_calls() as backward:
        gradients = torch.autograd.grad(output, leaves, normal(*output.shape, seed=9))
    return (output, *gradients), forward, backward


def assert_trains_like_eager(model, fast, *inputs):
    actual, forward, backward = step(fast, *inputs)
    assert set(forward) == set(backward) == {True}
    torch.testing.assert_close(actual, step(model, *inputs)[0], rtol=1e-4, atol=1e-5)


def seeded(build):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build()


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_a_transformer_trains_as_in_eager():
    def quick_gelu(x):
        return x * torch.sigmoid(1.702 * x)

    model = seeded(lambda: nn.Transformer(16, 2, 1, 1, 32, 0.1, quick_gelu, batch_first=True))
    source, target = normal(2, 6, 16).requires_grad_(), normal(2, 5, 16, seed=1)
    assert_trains_like_eager(model, compiled(model), source, target)


class GraphSAGE(nn.Module):
    def __init__(self):
        super().__init__()
        self.own = nn.ModuleList([nn.Linear(8, 16), nn.Linear(16, 4)])
        self.neighbours = copy.deepcopy(self.own)

    def forward(self, x, edges):
        source, target = edges[0], edges[1]
        degree = x.new_zeros(len(x)).index_add(0, target, x.new_ones(len(target)))
        for own, neighbours in zip(self.own, self.neighbours, strict=True):
            total = torch.zeros_like(x).index_add(0, target, x[source])
            x = functional.elu(own(x) + neighbours(total / degree.clamp(min=1)[:, None]))
        return x.log_softmax(1)


def test_a_graphsage_trains_as_in_eager_on_graphs_of_any_size():
    model = seeded(GraphSAGE)
    fast = compiled(model, dynamic=True)
    for nodes in (30, 47, 16):
        edges = torch.randint(nodes, (2, 3 * nodes), generator=torch.Generator().manual_seed(0))
        assert_trains_like_eager(model, fast, normal(nodes, 8), edges)


def test_new_sizes_need_no_new_kernel_and_no_eager_run():
    def program(x, row):
        return (x * row + 1).relu() / x.size(0), x.T * x.T - 2

    fast = compiled(program, dynamic=True)
    fast(normal(5, 9), normal(9))
    with (
        mock.patch.object(toolchain, "load", side_effect=AssertionError),
        mock.patch.object(group, "Survey", side_effect=AssertionError),
    ):
        for rows, columns in [(7, 33), (300, 2), (2, 4100)]:
            x, row = normal(rows, columns), normal(columns)
            assert_identical(run_fused(fast, x, row), program(x, row))


def test_sizes_that_were_equal_by_chance_may_differ_later():
    def program(x, y):
        x, y = x[x > 0], y[y > 0]
        return x * 2 + 1, y * 3 - 1

    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        fast, x = compiled(program), normal(40)
        for y in (x.clone(), normal(40, seed=1) + 1, torch.eye(40)[0]):
            assert_identical(run_fused(fast, x, y), program(x, y))
        assert_identical(fast(x, -x.abs()), program(x, -x.abs()))


def test_inputs_are_changed_as_in_eager():
    def program(x, y):
        before = x * y + 1
        x[1:].mul_(2).add_(y)
        return before, (x - y).relu_()

    ours, theirs, y = normal(4, 9), normal(4, 9), normal(9)
    assert_identical((run_fused(compiled(program), ours, y), ours), (program(theirs, y), theirs))


def test_repeated_work_is_done_once():
    def program(x, w):
        return (x @ w).relu() * (x @ w)

    fast, x = compiled(program), normal(9, 9)
    assert_identical(run_fused(fast, x, x + 1), program(x, x + 1))
    with torch.profiler.profile() as profile:
        fast(x, x + 1)
    assert [event.name for event in profile.events()].count("aten::mm") == 1


def test_a_tensor_subclass_keeps_its_type_and_gradient():
    class Image(torch.Tensor):
        pass

    def program(x):
        return (x * 2 + x).tanh()

    x = normal(9).as_subclass(Image).requires_grad_()
    actual, expected = torch.compile(program, backend="speedgate", fullgraph=True)(x), program(x)
    assert type(actual) is Image
    assert_same(actual, expected)
    assert_same(torch.autograd.grad(actual.sum(), x), torch.autograd.grad(expected.sum(), x))


def test_autocast():
    model, x = seeded(lambda: nn.Sequential(nn.Linear(8, 8), nn.SiLU(), nn.Tanh())), normal(3, 8)
    with torch.autocast("cpu"):
        assert_same(compiled(model)(x), model(x))


def test_without_a_compiler_it_warns_and_is_right(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.warns(RuntimeWarning, match="runs a group unfused"):
        assert compiled(lambda x: x * x + 1)(torch.tensor([3.0])).item() == 10


def test_inductors_modes_are_refused():
    with pytest.raises(Exception, match="the speedgate backend takes no mode"):
        compiled(lambda x: x + 1, mode="max-autotune")(normal(2))


@pytest.mark.parametrize(("seed", "dynamic"), [(9, False), (10, False), (11, False), (22, True)])
def test_random_graphs_with_reductions_give_eagers_gradients(seed, dynamic):
    def outcome(function):
        outputs = function(*inputs)
        upstream = [normal(*output.shape) for output in outputs]
        return outputs, torch.autograd.grad(outputs, inputs, upstream, materialize_grads=True)

    function, inputs = random_rows(seed, size=5)
    inputs = [each.requires_grad_() for each in inputs]
    actual = run_fused(outcome, compiled(function, dynamic=dynamic))
    torch.testing.assert_close(actual, outcome(function), **TOLERANCE[torch.float32])


def test_a_maximums_gradient_finds_the_largest_element_again():
    def program(x):
        return (x * 3).tanh().amax(-1)

    x = normal(50, 20).requires_grad_()
    ours, theirs = (torch.autograd.grad(f(x).sum(), x) for f in (compiled(program), program))
    torch.testing.assert_close(ours, theirs)


def test_outputs_overwrite_dead_values_and_no_others():
    def program(x, w):
        dead, returned, read_later = ((x[:, :3] @ (w + n)).view(2, 50, 75) for n in range(3))
        first, second = dead * returned + read_later, dead - x.view_as(dead)
        return first, second, returned[0], read_later @ first.mT

    x, w = normal(100, 75), normal(3, 75)
    with plans_made() as plans:
        actual = run_fused(compiled(program), x, w)
    assert sum(len(plan.reused) for plan in plans) == 1
    assert_identical((*actual[:3], x), (*program(x, w)[:3], normal(100, 75)))
    assert_same(actual[3], program(x, w)[3], rtol=1e-5, atol=1e-3)
    assert not actual[0]._is_view()


@pytest.mark.parametrize(
    ("norm_first", "masks"),
    [
        (False, {}),
        (True, {"src_mask": torch.ones(6, 6).triu(1).bool()}),
        (False, {"src_key_padding_mask": torch.arange(6) > torch.tensor([[3], [-1]])}),
    ],
)
def test_an_encoder_layer_for_inference_is_opened_up_for_fusion(norm_first, masks):
    options = {"batch_first": True, "norm_first": norm_first, "activation": "gelu"}
    layer, x = seeded(lambda: nn.TransformerEncoderLayer(16, 2, 32, **options)), normal(2, 6, 16)
    with torch.no_grad():
        assert_same(run_fused(lambda: compiled(layer.eval())(x, **masks)), layer(x, **masks))


def test_a_frozen_batch_norm_is_fused_with_its_activation():
    model = nn.Sequential(nn.BatchNorm2d(5), nn.ReLU())
    x = normal(2, 5, 4, 6).to(memory_format=torch.channels_last)
    model(x * 3 + 1)
    actual, forward, _ = step(compiled(model.eval()), x.requires_grad_())
    assert forward == [True]
    torch.testing.assert_close(actual, step(model, x)[0], rtol=1e-4, atol=1e-5)


def test_a_graph_with_symbolic_sizes_can_be_retained():
    model = seeded(lambda: nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 1)))
    x = normal(6, 8).requires_grad_()
    loss = compiled(model, dynamic=True)(x).sum()
    twice = [torch.autograd.grad(loss, x, retain_graph=True) for _ in range(2)]
    torch.testing.assert_close(twice, [torch.autograd.grad(model(x).sum(), x)] * 2)
