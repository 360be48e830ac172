"""The backend's own matrix products, attention and embedding bags, against torch's in float64."""

import random
from unittest import mock

import pytest
import torch
from torch.nn import functional
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import FlopCounterMode

from speedgate_passes._fusion import toolchain
from speedgate_passes._fusion.routines import attention, native, products
from speedgate_passes._fusion.routines.routing import stand_in_for
from tests.passes.fusion import empty_cache, normal  # noqa: F401

aten = torch.ops.aten
ATTEND = aten._scaled_dot_product_flash_attention_for_cpu.default
ATTEND_BACKWARD = aten._scaled_dot_product_flash_attention_for_cpu_backward.default

pytestmark = pytest.mark.skipif(toolchain.vector_bytes() == 16, reason="it needs AVX2")


@pytest.fixture(autouse=True)
def called(monkeypatch):
    """Lets the routines run on any processor and at small sizes, and lists those that did."""
    monkeypatch.setattr(native, "mkl_is_slow", lambda: True)
    monkeypatch.setattr(products, "_FEWEST_MULTIPLICATIONS", 0)
    monkeypatch.setattr(attention, "_FEWEST_MULTIPLICATIONS", 0)
    with mock.patch.object(native, "call", wraps=native.call) as spy:
        yield lambda: [each.args[0].__name__ for each in spy.call_args_list]


def assert_like_float64(operator, *args, **kwargs):
    actual = stand_in_for(operator)(*args, **kwargs)
    args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.double, (args, kwargs))
    expected = tree_map_only(torch.Tensor, torch.Tensor.float, operator(*args, **kwargs))
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=2e-4, equal_nan=True)
    return actual


def random_matrix(draw, *shape):
    """Row-major, transposed, with gaps, or with one row repeated."""
    *batch, rows, columns = shape
    seed = draw.randrange(99)
    return draw.choice(
        [
            lambda: normal(*shape, seed=seed),
            lambda: normal(*batch, columns, rows, seed=seed).mT,
            lambda: normal(*batch, rows, 2 * columns + 1, seed=seed)[..., 1::2],
            lambda: normal(columns, seed=seed).expand(shape),
        ]
    )()


@pytest.mark.parametrize("threads", [1, 2, 6])
def test_random_products(threads, called, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    draw = random.Random(threads)
    for _ in range(25):
        rows, depth, columns = (draw.choice([16, 23, 48, 65, 100, 530]) for _ in range(3))
        name, batch = draw.choice([("mm", ()), ("addmm", ()), ("bmm", (draw.choice([1, 2, 3]),))])
        operands = [random_matrix(draw, *batch, *s) for s in ((rows, depth), (depth, columns))]
        bias = [normal(columns)] if name == "addmm" else []
        assert assert_like_float64(getattr(aten, name).default, *bias, *operands).is_contiguous()
    assert called() == ["multiply"] * 25


def test_infinities_stay_in_their_own_row_and_column():
    left, right = normal(101, 130), normal(130, 99)
    left[-1, -1], right[0, -1] = torch.inf, torch.nan
    assert_like_float64(aten.mm.default, left, right)


def test_other_products_are_left_to_torch(called):
    x = normal(32, 32)
    assert_like_float64(aten.addmm.default, x, x, x)
    assert_like_float64(aten.addmm.default, x[0], x, x, beta=2)
    assert_like_float64(aten.mm.default, x, torch._neg_view(x))
    assert_like_float64(aten.mm.default, x, torch._efficientzerotensor(32, 32))
    with FlopCounterMode(display=False) as counter:
        stand_in_for(aten.mm.default)(x, x)
    assert counter.get_total_flops() == 2 * 32**3
    assert not called()


def test_random_attention_and_its_gradient(called, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    draw = random.Random(0)
    for seed in range(30):
        queries, keys, width = (draw.choice(n) for n in ([16, 75, 150], [1, 32, 83], [5, 32, 70]))
        query = normal(2, queries, 4, width, seed=seed).transpose(1, 2)
        query = draw.choice([query, query.contiguous()])
        key, value = normal(2, 2, draw.choice([1, 2, 4]), keys, width, seed=seed + 1)
        mask = normal(*draw.choice([(queries, keys), (2, 1, 1, keys), (1, 4, queries, keys)]))
        mask[mask > 1] = -torch.inf
        is_causal, mask = draw.choice([(False, None), (True, None), (False, mask)])
        options = {"attn_mask": mask, "scale": draw.choice([None, 0.3])}
        results = assert_like_float64(ATTEND, query, key, value, 0.0, is_causal, **options)
        grad = random_matrix(draw, *query.shape)
        arguments = grad, query, key, value, *results, 0.0, is_causal
        gradients = assert_like_float64(ATTEND_BACKWARD, *arguments, **options)
        theirs = *ATTEND(query, key, value), *ATTEND_BACKWARD(*arguments)
        assert [t.stride() for t in (*results, *gradients)] == [t.stride() for t in theirs]
    assert called() == ["attend", "attend_backward"] * 30


def test_a_query_that_is_nan_spoils_only_its_own_output():
    query, key, value = normal(3, 8, 8, 20, 12)
    query[0, 0, 3, 0] = torch.nan
    output, _ = stand_in_for(ATTEND)(query, key, value)
    assert torch.equal(output.isnan(), query.isnan().any(-1, keepdim=True).expand_as(output))


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_backend_routes_what_suits(dynamic, called, monkeypatch):
    def function(x, table, ids, offsets):
        options = {"mode": "sum", "include_last_offset": True}
        bags = [
            functional.embedding_bag(ids, table, offsets[:-1]),
            functional.embedding_bag(ids, table, offsets, **options),
            functional.embedding_bag(ids, table, offsets, **options, padding_idx=2),
        ]
        mixed = functional.scaled_dot_product_attention(x, x, x, is_causal=True)
        rows = x[0, 0]
        return *bags, mixed, rows @ table.T, rows[:4] @ table.T, rows.double() @ table.T.double()

    def outcome(function):
        outputs = function(*inputs)
        upstream = [normal(*output.shape, dtype=output.dtype) for output in outputs]
        return *outputs, *torch.autograd.grad(outputs, inputs[:2], upstream)

    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    inputs = [normal(3, 2, 18, 21).requires_grad_(), normal(30, 21, seed=1).requires_grad_()]
    inputs += [torch.tensor([2, 29, 2, 0, 7, 2, 15]), torch.tensor([0, 3, 3, 4, 7])]
    torch.compiler.reset()
    actual = outcome(torch.compile(function, backend="speedgate", dynamic=dynamic))
    torch.testing.assert_close(actual, outcome(function), rtol=1e-4, atol=1e-4)
    assert sorted(called()) == [
        "attend",
        "attend_backward",
        *["multiply"] * 3,
        *["scatter_bags"] * 2,
    ]
