"""`torch.compile(backend="speedgate")` against eager."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn
from torch.nn import functional

from speedgate_passes._fusion import group, toolchain
from tests.passes.fusion import (  # noqa: F401
    assert_identical,
    assert_same,
    empty_cache,
    group_calls,
    normal,
    run_fused,
)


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
