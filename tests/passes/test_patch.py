import random
import threading

import pytest
import sympy
import torch
from torch._dynamo.testing import CompileCounter
from torch._inductor.codecache import compiled_fx_graph_hash
from torch.fx.experimental import sym_node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.singleton_int import SingletonInt

from speedgate_passes import patch_torch

ORIGINAL = sym_node._optimized_add
INPUTS = [torch.ones(size) for size in (3, 4, 9)]


def trap(x, y, z):
    s = x.size(0) + y.size(0)
    if x.size(0) == 3 and y.size(0) == 4:
        z = z * 2
    return torch.ones(s + z.size(0))


def patched():
    return sym_node._optimized_add is not ORIGINAL


def sizes(count):
    shapes = ShapeEnv()
    return [shapes.create_unbacked_symint() for _ in range(count)]


@pytest.fixture(autouse=True)
def nothing_is_left_behind():
    tag = torch.compiler.config.cache_key_tag
    yield
    torch._dynamo.reset()
    assert not patched()
    assert torch.compiler.config.cache_key_tag == tag


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_the_miscompile_is_cured_even_if_torch_has_cached_it(backend):
    compiled = torch.compile(trap, dynamic=True, backend=backend)
    assert len(compiled(*INPUTS)) == 9, "torch no longer miscompiles this"
    with patch_torch():
        assert len(compiled(*INPUTS)) == len(trap(*INPUTS)) == 16
    assert len(compiled(*INPUTS)) == 16


def test_code_compiled_under_the_patch_is_not_compiled_again():
    counter = CompileCounter()
    compiled = torch.compile(trap, dynamic=True, backend=counter)
    for _ in range(3):
        with patch_torch():
            assert len(compiled(*INPUTS)) == 16
    assert counter.frame_count == 1


def test_code_compiled_between_two_patches_is_not_trusted():
    compiled = torch.compile(trap, dynamic=True, backend="eager")
    with patch_torch():
        compiled(*INPUTS[::-1])
    assert len(compiled(*INPUTS)) == 9
    with patch_torch():
        assert len(compiled(*INPUTS)) == 16


def test_the_cache_on_disk_has_other_keys_under_the_patch():
    gm = torch.fx.symbolic_trace(lambda x: x + 1)

    def key():
        return compiled_fx_graph_hash(gm, [], {}, [])[0]

    outside = key()
    with patch_torch():
        inside = key()
        with patch_torch():
            assert key() == inside
    assert inside != outside == key()


def test_a_sum_flagged_before_the_patch_is_right_inside_it():
    x, y, z = sizes(3)
    total = x + y
    torch._check(x == 3)
    torch._check(y == 4)
    with patch_torch():
        assert (total + z).node.expr == z.node.expr + 7


def test_a_sum_made_under_the_patch_is_right_after_it():
    x, y, z = sizes(3)
    with patch_torch():
        total = x + y
    torch._check(x == 3)
    torch._check(y == 4)
    assert (total + z).node.expr == z.node.expr + 7


@pytest.mark.parametrize("seed", range(3))
def test_random_additions_and_replacements_match_sympy(seed):
    draw = random.Random(seed)
    symbols = sizes(16)
    free, totals = symbols.copy(), symbols[:2]
    with patch_torch():
        for step in range(60):
            if step % 10 == 9:
                torch._check(free.pop(draw.randrange(len(free))) == draw.choice([5, free[0]]))
            left, size = draw.choice(totals[-3:]), draw.choice(symbols)
            right = draw.choice([size, size, 10 * size, -size, size // 2, draw.choice(totals)])
            totals.append(left + right + 1)
            assert totals[-1].node.expr == left.node.expr + right.node.expr + 1


def test_symint_sums_are_not_sorted_again(monkeypatch):
    terms = [10 * size for size in sizes(20)]
    start, expected = terms[0] + 7, sympy.Add(7, *(term.node.expr for term in terms))
    with patch_torch(), monkeypatch.context() as patch:
        patch.setattr(sympy.Add, "flatten", None)
        total = sum(terms[1:], start)
    assert total.node.expr.args == expected.args


def test_floats_and_nested_ints_add_as_they_do_without_the_patch():
    def results():
        x, y = sizes(2)
        nested = SingletonInt(1, coeff=1)
        return (x + y + 0.5).node.expr, sym_node._optimized_add(nested, x.node.expr)[1]

    expected = results()
    with patch_torch():
        assert results() == expected


def test_the_patch_can_begin_inside_a_trace():
    def traced(x, y):
        with patch_torch():
            return x.new_ones(x.size(0) + y.size(0))

    gm = make_fx(traced, tracing_mode="symbolic")(*INPUTS[:2])
    assert len(gm(*INPUTS[1:])) == 13


def test_the_patch_nests_and_survives_exceptions():
    with patch_torch():
        with pytest.raises(KeyError), patch_torch():
            raise KeyError
        assert patched()
    with pytest.raises(KeyError), patch_torch():
        raise KeyError
    assert not patched()


def test_the_patch_lasts_until_the_last_thread_leaves():
    entered, leave = threading.Event(), threading.Event()

    def hold():
        with patch_torch():
            entered.set()
            leave.wait(30)

    thread = threading.Thread(target=hold)
    with patch_torch():
        thread.start()
        entered.wait(30)
    held = patched()
    leave.set()
    thread.join()
    assert held
    assert not patched()


def other_answer(lhs, rhs, lhs_is_optimized_summation, rhs_is_optimized_summation):
    return lhs + rhs


@pytest.mark.parametrize(
    ("owner", "name", "value", "reason"),
    [
        (sym_node, "_optimized_add", None, "sym_node._optimized_add is missing"),
        (sym_node, "_optimized_add", lambda a, b: a + b, r"_optimized_add takes \(a, b\)"),
        (sym_node, "_optimized_add", other_answer, "adding two SymInts raised TypeError"),
        (sym_node.SymNode, "add", lambda a, b: a, "does not take its result from"),
        (torch._dynamo.convert_frame, "input_codes", None, "input_codes is missing"),
    ],
)
def test_other_internals_are_refused_and_left_alone(owner, name, value, reason):
    with pytest.MonkeyPatch.context() as patch:
        if value is None:
            patch.delattr(owner, name)
        else:
            patch.setattr(owner, name, value)
        before = getattr(sym_node, "_optimized_add", None)
        with pytest.raises(RuntimeError, match=f"cannot patch torch 2.*{reason}"), patch_torch():
            pytest.fail("the block ran")
        assert getattr(sym_node, "_optimized_add", None) is before
    with patch_torch():
        assert patched()
