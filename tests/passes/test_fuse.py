"""What `fuse` accepts, what it leaves alone, and when a group falls back to eager."""

import copy
import operator
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.fx import symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.utils._python_dispatch import is_in_any_mode_without_ignore_compile_internals

from speedgate_passes import fuse
from speedgate_passes._fusion import formulas, toolchain
from tests.passes.fusion import (  # noqa: F401
    assert_identical,
    assert_same,
    empty_cache,
    group_calls,
    normal,
    run_fused,
    run_unfused,
)


def chain(x, y):
    return (x * y + x).relu()


def fused_chain(*inputs, **options):
    return fuse(symbolic_trace(chain), inputs or (normal(5, 9), normal(9)), **options)


def left_over(gm):
    """The calls that are in no group."""
    calls = [
        n for n in gm.graph.nodes if n.op.startswith("call_") and n.target is not operator.getitem
    ]
    return [n.name for n in calls if not str(n.target).startswith("fused_")]


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 6), nn.BatchNorm1d(6)
        self.act, self.drop = nn.LeakyReLU(0.3), nn.Dropout()
        self.gain = nn.Parameter(normal(6))

    def forward(self, x):
        x.add_(1)
        hidden = self.act(self.norm(self.linear(x)) * self.gain).float()
        return self.drop(torch.sub(1, functional.relu(hidden).neg()) / x.size(1))


def test_every_spelling_joins_one_group():
    model, x = Layers().eval(), normal(4, 6)
    fused = fuse(symbolic_trace(model), [x])
    assert set(left_over(fused)) - {"drop"} == {"add_", "linear", "norm", "size"}
    with torch.no_grad():
        assert_identical(run_fused(fused, x.clone()), model(x.clone()))


def test_the_module_the_inputs_and_the_random_stream_are_left_alone():
    gm, x = symbolic_trace(Layers()), normal(4, 6)
    code, state, stream = gm.code, copy.deepcopy(gm.state_dict()), torch.get_rng_state()
    metadata = [dict(node.meta) for node in gm.graph.nodes]
    fused = fuse(gm, [x])
    assert torch.equal(torch.get_rng_state(), stream)
    assert_identical((x, gm.state_dict()), (normal(4, 6), state))
    assert gm.graph.python_code("self").src == code
    assert [node.meta for node in gm.graph.nodes] == metadata
    assert fused.gain is gm.gain
    assert fused.state_dict().keys() == state.keys()


def test_a_generator_of_the_callers_is_left_alone():
    generator = torch.Generator().manual_seed(0)
    state = generator.get_state()
    gm = symbolic_trace(lambda x, g: chain(torch.bernoulli(x, generator=g), x))
    fuse(gm, [torch.full((9,), 0.5), generator])
    assert torch.equal(generator.get_state(), state)


@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_aten_graphs_with_nested_arguments(mode):
    def nested(given):
        return {"out": chain(given["x"], given["y"])}

    given = {"x": normal(5, 9), "y": normal(9)}
    fused = fuse(make_fx(nested, tracing_mode=mode)(given), [given])
    assert_identical(run_fused(fused, given), nested(given))


@pytest.mark.parametrize("dynamic", [False, True])
def test_dynamo_graphs(dynamic):
    def program(x, y):
        with torch.no_grad():
            return chain(x, y) / x.size(0)

    torch.compiler.reset()
    compiled = torch.compile(program, backend=fuse, dynamic=dynamic, fullgraph=True)
    x, y = normal(5, 9), normal(9)
    assert_identical(run_fused(compiled, x, y), program(x, y))
    assert torch.is_grad_enabled()


LAYOUTS = {
    "row": lambda: (normal(7, 37), normal(37)),
    "column": lambda: (normal(7, 37), normal(7, 1)),
    "outer": lambda: (normal(300, 1), normal(1, 300)),
    "single element": lambda: (normal(), normal(1, 1)),
    "short rows": lambda: (normal(20001, 3), normal(3)),
    "short blocks": lambda: (normal(500, 2, 3), normal(500, 1, 3)),
    "short last tile": lambda: (normal(9, 4099), normal(9, 1)),
    "transposed": lambda: (normal(211, 307).T, normal(307, 211)),
    "channels last": lambda: (normal(2, 5, 7, 12).permute(0, 3, 1, 2), normal(12, 1, 1)),
    "permuted": lambda: (normal(3, 40, 5, 50), normal(50, 5, 3, 40).permute(2, 3, 1, 0)),
    "sliced": lambda: (normal(400, 401)[1::2, 3::2], normal(200, 300)[:, 7:206]),
    "expanded": lambda: (normal(1, 9).expand(4, 9), normal().expand(4, 9)),
    "overlapping": lambda: (normal(40).unfold(0, 11, 1), normal(11)),
    "odd stride of one": lambda: (normal(40).as_strided((4, 1, 9), (9, 77, 1)),) * 2,
    "huge pages": lambda: (normal(2100, 1), normal(4000)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_results_have_eagers_strides(name):
    x, y = LAYOUTS[name]()
    assert_identical(run_fused(fused_chain(x, y), x, y), chain(x, y))


def test_a_broadcast_value_is_computed_in_a_loop_of_its_own_shape():
    def program(x, column, row):
        return x * (column * column + 1).rsqrt() + (row > 0), row < x.T.T

    inputs = normal(6, 33), normal(6, 1), normal(33)
    assert_same(run_fused(fuse(symbolic_trace(program), inputs), *inputs), program(*inputs))


def test_a_long_chain_is_cut_into_several_kernels():
    def program(x):
        for _ in range(150):
            x = x * 0.5 + 1
        return x

    fused = fuse(symbolic_trace(program), [x := normal(9)])
    assert len(list(fused.children())) > 1
    assert_identical(run_fused(fused, x), program(x))


def test_one_tensor_as_two_examples_does_not_tie_the_inputs():
    x, y = normal(9), normal(9, seed=1)
    fused = fused_chain(x, x)
    for inputs in [(x, y), (x, x), (y, x)]:
        assert_identical(run_fused(fused, *inputs), chain(*inputs))


def test_a_number_is_read_at_each_call():
    x = normal(9)
    fused = fused_chain(x, 2.0)
    for number in (2.0, -0.1, float("inf")):
        assert_identical(run_fused(fused, x, number), chain(x, number))
    assert_identical(run_unfused(fused, x, 3), chain(x, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: x.clamp(y, 1.0),
        lambda x, y: x.add(1, alpha=y.item()),
        lambda x, y: x ** y.item(),
        lambda x, y: functional.leaky_relu(x, y.item()),
    ],
)
def test_no_value_of_an_example_is_built_in(call):
    def program(x, y):
        return call(chain(x, x), y) * 2

    x = normal(9)
    fused = fuse(symbolic_trace(program), [x, torch.tensor(1.0)])
    assert_identical(run_fused(fused, x, torch.tensor(0.5)), program(x, torch.tensor(0.5)))


@pytest.mark.parametrize(
    "call",
    [lambda n, m: torch.mul(n, n), lambda n, m: torch.sub(n, m), lambda n, m: torch.sub(2.0, n)],
)
def test_numbers_that_are_equal_in_the_example_are_not_mixed_up(call):
    gm, x = symbolic_trace(lambda x, n, m: chain(x, call(n, m))), normal(9)
    assert_identical(run_fused(fuse(gm, [x, 2.0, 2.0]), x, 3.0, 0.5), gm(x, 3.0, 0.5))


def test_a_fill_value_that_does_not_fit_is_refused_as_in_eager():
    gm = symbolic_trace(lambda x, value: x.masked_fill(x > 0, value) * 2)
    x = torch.ones(9, dtype=torch.int32)
    with pytest.raises(RuntimeError, match="overflow"):
        fuse(gm, [x, torch.tensor(3)])(x, torch.tensor(2**40))


def test_only_the_cpu_as_default_device_keeps_a_group_fused():
    fused, x, y = fused_chain(), normal(5, 9), normal(9)
    with torch.device("cpu"):
        assert_identical(run_fused(fused, x, y), chain(x, y))
    with torch.device("meta"):
        run_unfused(fused, x, y)


def test_hooks_on_a_group_are_called():
    fused, x, y = fused_chain(), normal(5, 9), normal(9)
    with fused.fused_0.register_forward_hook(lambda group, inputs, outputs: [-outputs[0]]):
        assert_identical(fused(x, y), -chain(x, y))
    with fused.fused_0.register_forward_pre_hook(lambda group, inputs: (-x, y)):
        assert_identical(fused(x, y), chain(-x, y))


class Subclass(torch.Tensor):
    pass


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[:3],
        lambda x: x[:0],
        lambda x: x.T.contiguous().T,
        lambda x: x.double(),
        lambda x: x.bfloat16(),
        lambda x: x.as_subclass(Subclass),
        torch._neg_view,
    ],
)
def test_other_inputs_run_unfused(change):
    fused, x, y = fused_chain(), normal(5, 9), normal(9)
    run_fused(fused, x, y)
    actual, expected = run_unfused(fused, change(x), y), chain(change(x), y)
    assert type(actual) is type(expected)
    assert_identical(actual, expected)


def test_another_device_runs_unfused():
    fused, x, y = fused_chain(), normal(5, 9), normal(9)
    run_fused(fused, x, y)
    assert run_unfused(fused, x.to("meta"), y.to("meta")).is_meta


@pytest.mark.parametrize("to", [torch.float16, torch.complex64, torch.uint8, "meta"])
def test_examples_that_cannot_be_compiled_leave_the_graph_as_it_is(to):
    gm = symbolic_trace(lambda x: x * x + x)
    assert fuse(gm, [normal(9).abs().to(to)]).code == gm.code


def test_gradients_flow_through_the_fallback():
    x, y = normal(5, 9).requires_grad_(), normal(9)
    fused = fused_chain(x, y)
    with torch.no_grad():
        assert not run_fused(fused, x, y).requires_grad
    assert_identical(*(torch.autograd.grad(f(x, y).sum(), x) for f in (fused, chain)))


def test_transforms_and_tracers_see_the_operators():
    fused, x, y = fused_chain(), normal(5, 9), normal(9)
    run_fused(fused, x, y)
    batch = normal(3, 5, 9)
    assert_identical(torch.vmap(fused, (0, None))(batch, y), chain(batch, y))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x + 1)
        assert_identical(*(forward_ad.unpack_dual(f(dual, y)).tangent for f in (fused, chain)))
    with torch.autocast("cpu"):
        assert_identical(run_unfused(fused, x, y), chain(x, y))
    torch.compiler.reset()
    compiled = torch.compile(fused, backend="eager", fullgraph=True)
    for traced in (make_fx(fused)(x, y), symbolic_trace(fused), compiled):
        assert_identical(traced(-x, y), chain(-x, y))


def test_another_default_dtype_runs_unfused():
    fused = fuse(symbolic_trace(lambda x: (x > 0) * 0.1), [x := normal(9)])
    torch.set_default_dtype(torch.float64)
    try:
        assert run_unfused(fused, x).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_inference_mode():
    gm = symbolic_trace(lambda x: x.square().float() + 1)
    with torch.inference_mode():
        x = normal(9)
        fused = fuse(gm, [x])
        assert left_over(fused) == []
        assert_identical(run_fused(fused, x), gm(x))
        assert fused(x).is_inference()
    assert not run_fused(fused, normal(9)).is_inference()


def test_threads_may_share_a_module():
    fused, y = fused_chain(normal(300, 300), normal(300)), normal(300)
    batches = [normal(300, 300, seed=seed) for seed in range(8)]
    with group_calls() as calls, ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: fused(x, y), batches))
    assert calls == [True] * 8
    assert_identical(results, [chain(x, y) for x in batches])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a kernel may run on one thread")
def test_threads_that_fuse_at_once_leave_dynamo_working(monkeypatch):
    inside, first_done, expression = threading.Barrier(2), threading.Event(), formulas.expression

    def overlap(*arguments):
        inside.wait(10)
        if threading.current_thread() is not threading.main_thread():
            first_done.wait(10)
        return expression(*arguments)

    def fuse_once_the_other_is_recording():
        while not inside.n_waiting:
            time.sleep(0.001)
        fuse(gm, [x])

    gm, x = symbolic_trace(lambda x: -x), normal(2)
    monkeypatch.setattr(formulas, "expression", overlap)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(fuse_once_the_other_is_recording)
        fuse(gm, [x])
        first_done.set()
        second.result()
    # While this flag is set, torch.compile silently runs everything in eager.
    assert not is_in_any_mode_without_ignore_compile_internals()


def test_kernels_use_torchs_own_threads():
    x, y = normal(600, 600), normal(600)
    fused = fused_chain(x, y)
    chain(x, y)
    threads = set(Path("/proc/self/task").iterdir())
    run_fused(fused, x, y)
    assert set(Path("/proc/self/task").iterdir()) <= threads
    assert toolchain.address_of("GOMP_parallel")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda gm: pickle.loads(pickle.dumps(gm))])
def test_a_copy_is_still_fused(clone):
    model, x = Layers().eval(), normal(4, 6)
    fused = fuse(symbolic_trace(model), [x])
    with torch.no_grad():
        fused(x.clone())
        assert_identical(run_fused(clone(fused), x.clone()), model(x.clone()))


def test_an_aten_graph_is_still_fused_after_pickling():
    x, y = normal(5, 9), normal(9)
    fused = pickle.loads(pickle.dumps(fuse(make_fx(chain)(x, y), [x, y])))
    assert_identical(run_fused(fused, x, y), chain(x, y))


def test_fusion_stops_at_a_layer_that_cannot_be_copied():
    model, x = (
        nn.Sequential(*(nn.Tanh() if n % 3 else nn.Linear(9, 9) for n in range(6))),
        normal(9),
    )
    model[0].computed, model[3].lock = model[0].weight * 2, threading.Lock()
    for layer in (model[0], model[3]):
        layer.register_forward_hook(lambda *arguments: None)
    fused = fuse(symbolic_trace(model), [x])
    assert left_over(fused) == ["_0", "_3", "_4", "_5"]
    with torch.no_grad():
        assert_same(run_fused(fused, x), model(x))


def test_a_callers_compiler_gets_any_pointwise_group():
    seen = []

    def compiler(group, examples):
        seen.append([(tuple(each.shape), each.dtype) for each in examples])
        return lambda *inputs: [result + 100 for result in group(*inputs)]

    gm = symbolic_trace(lambda x, y: (x.lgamma() * y).sum(0))
    x, y = normal(5, 9).half(), normal(9).half()
    fused = fuse(gm, [x, y], compiler=compiler)
    assert seen == [[((5, 9), torch.half), ((9,), torch.half)]]
    assert_identical(fused(x, y), (x.lgamma() * y + 100).sum(0))
    assert_identical(fused(x[:2], y), gm(x[:2], y))


def test_a_callers_compiler_may_decline():
    assert left_over(fused_chain(compiler=lambda group, examples: None)) == ["mul", "add", "relu"]
    with pytest.raises(TypeError, match="must return a callable or None, not str"):
        fused_chain(compiler=lambda group, examples: "code")


@pytest.mark.parametrize(
    ("gm", "examples", "message"),
    [
        (nn.ReLU(), [normal(2)], "not ReLU: trace it first"),
        (symbolic_trace(chain), normal(2), "list or tuple of arguments, not Tensor"),
        (symbolic_trace(chain), [normal(2)], "missing a required argument: 'y'"),
        (symbolic_trace(chain), [normal(2)] * 3, "too many"),
    ],
)
def test_bad_arguments_are_named(gm, examples, message):
    with pytest.raises(TypeError, match=message):
        fuse(gm, examples)


def test_a_compiler_given_by_name_is_refused():
    with pytest.raises(TypeError, match=r"compiler must be a function .* not 'inductor'"):
        fused_chain(compiler="inductor")


def test_an_error_of_the_graph_is_traced_to_the_examples():
    with pytest.raises(RuntimeError, match="running the graph on example_inputs"):
        fused_chain(normal(2), normal(3))
