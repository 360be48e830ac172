import gc
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
import sympy
from sympy import Dummy, Float, Rational, Symbol, oo
from torch.utils._sympy.functions import FloorDiv, Max, Min, Mod
from torch.utils._sympy.numbers import int_oo

from speedgate_passes import _chains, _extrema, maximum, minimum

a, b, c, d, e, f = sympy.symbols("a:f", positive=True, integer=True)
x, y = sympy.symbols("x y")
both = pytest.mark.parametrize(("ours", "theirs"), [(maximum, Max), (minimum, Min)])


def step(ours, theirs, left, right):
    actual, expected = ours(left, right), theirs(left, right)
    assert type(actual) is type(expected)
    assert sympy.srepr(actual.args) == sympy.srepr(expected.args)
    assert actual == expected
    assert hash(actual) == hash(expected)
    for name in ("_argset", "unique_summations_symbols"):
        assert getattr(actual, name, None) == getattr(expected, name, None)
    return actual


CHAINS = {
    "symbols": [y, e, x],
    "repeats": [b, e, e, a],
    "constants": [3, 5, e, 2, Rational(11, 2), 0, -1, 1],
    "multiples": [2 * a, 3 * a, -a, a / 2],
    "sums, products and functions": [a + 1, a * b, FloorDiv(a, 2), a**2, Mod(b, 3), a + b, e],
    "one name, different assumptions": [
        Symbol("a"),
        e,
        Symbol("a", real=True),
        Symbol("e") + 1,
        e + 1,
    ],
    "a derivative, whose size sympy counts apart": [sympy.Derivative(x, y), a * b + 1, a + b],
    "dummies": [Dummy("a"), Dummy("a"), 2 * Dummy("b"), e],
    "floats": [2, Float(2), 2.5, 2.0 * a, 2 * a, e],
    "irrational numbers": [sympy.pi, 3, sympy.sqrt(2), e],
    "infinity": [oo, e],
    "negative infinity": [-oo, e],
    "integer infinity": [3, int_oo, e, -int_oo],
    "nested": [Min(a, x), Max(b, y), Min(2, e), 3, Max(2, f), Max(e, y) + 1, x],
    "sympy's own": [sympy.Max(e, x), sympy.Min(f, y), e],
    "joins": [Max(e, f, x, y), Min(e, f, x, y), Max(1, a, e, x), Min(1, a, e, x)],
    "unevaluated": [Max(1, 2, e, f, evaluate=False), Min(1, 2, e, f, evaluate=False), x],
    "a string": ["z + 1"],
}


@both
@pytest.mark.parametrize("start", [[a], [a, b, c, d]], ids=["short", "long"])
@pytest.mark.parametrize("name", CHAINS)
def test_chains_give_what_torch_gives(ours, theirs, start, name):
    reduce(lambda total, term: step(ours, theirs, total, term), [*start, *CHAINS[name]])


@both
def test_rules_for_few_arguments_hold_in_unevaluated_ones(ours, theirs):
    for args in [(0, 1, a), (a, 2 * a), (-1, 0, 1, a), (a, theirs(b, c), d, e)]:
        for term in (a, 1, 0):
            step(ours, theirs, theirs(*args, evaluate=False), term)


@both
def test_sums_of_pairs_keep_the_shortcut_of_torch(ours, theirs):
    pairs = [Symbol(f"p{index}") + Symbol(f"q{index}") for index in range(8)]
    total = reduce(lambda total, term: step(ours, theirs, total, term), pairs)
    assert len(total.unique_summations_symbols) == 16
    step(ours, theirs, total, pairs[0])


@both
@pytest.mark.parametrize(
    "term", [sympy.I, sympy.nan, sympy.I * a, Symbol("i", imaginary=True), a < b, None, True]
)
def test_what_torch_rejects_is_rejected(ours, theirs, term):
    total = theirs(a, b, c, d)
    with pytest.raises(ValueError, match="not comparable") as expected:
        theirs(total, term)
    with pytest.raises(ValueError, match="not comparable") as actual:
        ours(total, term)
    assert str(actual.value) == str(expected.value)


@both
def test_evaluation_can_be_switched_off(ours, theirs):
    total = theirs(a, b, c, d)
    with sympy.evaluate(False):
        assert ours(total, e).args == (e, total)


def random_term(draw, depth=2):
    if depth == 0 or draw.random() < 0.5:
        return draw.choice([a, b, c, d, e, f, x, y, *sympy.symbols("s8:12", integer=True)])
    left, right = random_term(draw, depth - 1), random_term(draw, depth - 1)
    number = Rational(draw.randint(-3, 3), draw.choice([1, 1, 2]))
    return draw.choice([left + right, left * right, number * left, left + number, left**2, number])


@both
@pytest.mark.parametrize("seed", range(4))
def test_random_chains_that_branch_and_join_match_torch(ours, theirs, seed):
    draw = random.Random(seed)
    odd = [Float(2), 0.5 * a, Symbol("a"), Min(a, x), Max(b, y), int_oo, FloorDiv(a, b)]
    for _ in range(4):
        results = [theirs(*(random_term(draw) for _ in range(4))) for _ in range(2)]
        for _ in range(20):
            terms = [random_term(draw), draw.choice(results), draw.choice(odd)]
            operands = [draw.choice(results[-3:]), *draw.choices(terms, [16, 3, 1])]
            results.append(step(ours, theirs, *draw.sample(operands, 2)))


@both
def test_long_chains_and_joins_never_reach_torch(monkeypatch, ours, theirs):
    terms = [*sympy.symbols("n:30"), 7, 10 * a, a + b, FloorDiv(a, 2), 3]
    starts, expected = [theirs(*terms[:4]), theirs(*terms[4:8])], theirs(*terms)
    with monkeypatch.context() as patch:
        patch.setattr(theirs, "_new_args_filter", None)
        actual = ours(reduce(ours, terms[8::2], starts[0]), reduce(ours, terms[9::2], starts[1]))
    assert actual.args == expected.args
    assert pickle.loads(pickle.dumps(actual)) == expected
    assert actual.xreplace({a: b}) == expected.xreplace({a: b})


def test_memory_is_bounded():
    marker = Symbol("marker")
    total = Max(a, b, c, marker)
    for constant in range(10 * _chains.CAPACITY):
        maximum(total, constant + 1)
        total = maximum(total, constant)
    alive = [o for o in gc.get_objects() if type(o) is Max and marker in o.args]
    assert 0 < len(alive) <= 2 * _chains.CAPACITY + 1


def test_threads_can_extend_the_same_maxima():
    symbols = sympy.symbols("t:200")
    shared = [Max(a, b, c, d)]

    def work(symbol):
        shared.append(result := maximum(total := shared[-1], symbol))
        return result.args == tuple(sorted([*total.args, symbol], key=lambda s: s.name))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, symbols))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("name", "other"), [("sorting", None), ("_argset", lambda *arguments: frozenset())]
)
def test_other_internals_are_noticed_and_left_to_torch(monkeypatch, name, other):
    monkeypatch.setattr(_extrema, name, other)
    with pytest.warns(RuntimeWarning, match="cannot speed up this version's Max"):
        ours = _extrema._Extremum(Max, max).of
    reduce(lambda left, right: step(ours, Max, left, right), [c, a, e, b, f, 2 * d, 3, x])
