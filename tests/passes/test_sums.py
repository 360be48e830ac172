import gc
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Add, Dummy, Float, Integer, Mul, Rational, S, Symbol, nan, oo, zoo

from speedgate_passes import _chains, _sums, add

a, b, c, d = sympy.symbols("a b c d")
p, q = sympy.symbols("p q", commutative=False)
size = Symbol("a", positive=True, integer=True)


class Tagged(Symbol):
    pass


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    assert actual.args == expected.args
    assert list(map(type, actual.args)) == list(map(type, expected.args))
    assert hash(actual) == hash(expected)
    assert actual.is_commutative == expected.is_commutative


def assert_sums_alike(terms):
    total = terms[0]
    for term in terms[1:]:
        expected = total + term
        total = add(total, term)
        assert_identical(total, expected)


CHAINS = {
    "distinct symbols": [d, b, c, a],
    "repeated symbols": [a, b, c, b, b, a],
    "terms that cancel": [a, b, c, -b, -a, -c, d],
    "a coefficient that returns to one": [a, b, 3 * c, -2 * c],
    "constants": [a, b, 3, c, Rational(1, 2), Rational(-7, 2), 0, -1],
    "an infinite symbol that cancels": [
        a,
        b,
        Symbol("w", infinite=True),
        -Symbol("w", infinite=True),
    ],
    "integers on the left": [3, a + b, a],
    "only the constant left": [a, 2, -a],
    "coefficients of each class": [a, b, -c, d / 2, 10 * size, Rational(2, 3) * a, -7 * b],
    "one name, different assumptions": [b, c, size, a, Symbol("a", real=True), Symbol("z")],
    "one name, as many assumptions": [
        b,
        c,
        *(Symbol("a", **{k: False}) for k in ("odd", "even", "prime")),
    ],
    "dummies": [a, b, Dummy("a"), Dummy("a"), 2 * Dummy("b"), 2 * c, d],
    "non-commutative symbols": [a, b, p, q, c, 2 * p, -q],
    "floats": [a, b, Float(1.5), 0.5 * c, 2, 1.0 * a, -1.5, d],
    "infinity": [a, size, oo, b, Symbol("r", real=True), -oo],
    "complex infinity and NaN": [a, size, zoo, b, nan],
    "products and functions": [a, b, a * b, a**2, sympy.sin(c), d, a * b],
    "a subclass of Symbol": [a, b, Tagged("a"), c],
    "an order term": [a, b, sympy.O(a), c],
    "two sums": [a + 2 * c + 1, b - 2 * c + d, -a - b - d - 1],
    "a sum on the right": [c, a + b + d, a + b + c + d + size],
    "unevaluated, out of order": [Add(c, a, evaluate=False), b],
    "unevaluated, plus zero": [Add(c, a, evaluate=False), 0],
    "unevaluated, repeating": [Add(a, a, b, evaluate=False), c],
    "unevaluated, sorted but repeating": [Add(a, 2 * a, evaluate=False), c],
    "unevaluated, with two constants": [Add(1, 2, a, evaluate=False), b],
    "unevaluated, with a zero": [Add(0, a, evaluate=False), b],
    "unevaluated, nested": [Add(a, b + c, evaluate=False), d],
    "unevaluated, on the right": [a + b + c, Add(d, d, evaluate=False)],
    "unevaluated products": [a + b, Mul(1, c, evaluate=False), Mul(0, d, evaluate=False)],
    "a trailing coefficient": [a + b, Mul(c, 2, evaluate=False), c],
}


@pytest.fixture(autouse=True)
def short_sums_keep_their_index(monkeypatch):
    monkeypatch.setattr(_chains, "SHORTEST", 2)


@pytest.mark.parametrize("shortest", [2, _chains.SHORTEST])
@pytest.mark.parametrize("name", CHAINS)
def test_add_gives_what_sympy_gives(monkeypatch, name, shortest):
    monkeypatch.setattr(_chains, "SHORTEST", shortest)
    assert_sums_alike(CHAINS[name])


def test_one_prefix_extends_in_two_ways():
    prefix = reduce(add, [a, b, size])
    left, right = add(prefix, c), add(prefix, d)
    assert_identical(add(left, d), a + b + size + c + d)
    assert_identical(add(right, d), a + b + size + 2 * d)
    assert_identical(prefix, a + b + size)


def test_a_sum_can_be_added_to_itself():
    total = reduce(add, [a, b, c, 1])
    assert_identical(add(total, total), total + total)


def test_nothing_survives_the_replacement_of_symbols():
    total = reduce(add, [a, b, c])
    assert_identical(add(total.xreplace({a: Integer(3), b: Integer(4)}), Integer(9)), c + 16)
    assert_identical(add(total.xreplace({a: d}), d), b + c + 2 * d)


def test_evaluation_can_be_switched_off():
    total = a + c
    with sympy.evaluate(False):
        assert_identical(add(total, b), total + b)


def test_other_types_keep_their_own_addition():
    assert add(1, 2) == 3
    assert add("a", "b") == "ab"
    for term in ("c", None, True):
        with pytest.raises(TypeError):
            add(a + b, term)


SYMBOLS = [a, b, c, d, size, Symbol("s10"), Symbol("s9", zero=True), Dummy("a"), Dummy("a")]
NUMBERS = st.builds(Rational, st.integers(-3, 3), st.integers(1, 3))
LINEAR = st.builds(Mul, NUMBERS, st.sampled_from([*SYMBOLS, S.One]))
SUMS = st.builds(
    lambda terms, evaluate: Add(*terms, evaluate=evaluate), st.lists(LINEAR), st.booleans()
)
ODD = st.sampled_from([p, oo, Float(2), a * b, 0.5 * a, sympy.pi, sympy.I])


@settings(derandomize=True, deadline=None, max_examples=120)
@given(st.lists(LINEAR | SUMS, min_size=2, max_size=12), st.lists(LINEAR | ODD, max_size=4))
def test_random_sums_match_sympy(linear, rest):
    assert_sums_alike(linear + rest)


@pytest.mark.parametrize("seed", range(6))
def test_sums_that_branch_and_join_at_random_match_sympy(seed):
    draw = random.Random(seed)
    symbols = [*SYMBOLS, *sympy.symbols("r:60"), S.One]
    sums = [a + b, c + d, Symbol("y") + Symbol("z")]
    for _ in range(200):
        term = draw.choice([1, 1, 1, -1, 2, S.Half]) * draw.choice(symbols)
        left = draw.choice(sums[-6:])
        right = draw.choice(sums[-12:]) if draw.random() < 0.2 else term
        if draw.random() < 0.15:
            left, right = term + draw.choice(symbols), draw.choice(symbols)
        sums.append(add(*draw.sample([left, right], 2)))
        assert_identical(sums[-1], left + right)


JOINS = {
    "interleaved": (slice(0, 40, 2), slice(1, 40, 2)),
    "after": (slice(0, 25), slice(25, 40)),
    "before": (slice(15, 40), slice(0, 15)),
    "inside a gap": (slice(0, 40, 10), slice(11, 14)),
    "overlapping": (slice(0, 30), slice(20, 40)),
}


@pytest.mark.parametrize("name", JOINS)
def test_joined_sums_and_their_parts_extend_further(name):
    symbols = sympy.symbols("j10:50")
    left, right = (reduce(add, symbols[part]) for part in JOINS[name])
    joined = add(left, right)
    assert_identical(joined, left + right)
    for total in (joined, right, left):
        assert_sums_alike([total, *symbols[::3]])


def test_extending_branching_and_joining_place_only_the_new_terms(monkeypatch):
    left, right = (reduce(add, sympy.symbols(names)) for names in ("l:30", "r:30"))
    placed = []
    monkeypatch.setattr(_sums._sums, "_place", lambda x: placed.append(x) or _sums._place(x))
    add(left, a)
    add(add(add(left, b), right), c)
    assert placed == [a, b, c]


def test_an_interrupted_step_spoils_nothing(monkeypatch):
    total = reduce(add, [a, b, c, d])
    with monkeypatch.context() as patch:
        patch.setattr(_sums._sums, "_combine", lambda like, term: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            add(total, b)
    assert_identical(add(total, b), total + b)


@pytest.mark.parametrize("scale", [1, 10])
def test_linear_sums_are_never_sorted_again(monkeypatch, scale):
    terms = [scale * symbol for symbol in sympy.symbols("n:50")]
    total, expected = terms[0] + 7, Add(7, *terms)
    monkeypatch.setattr(Add, "flatten", None)
    assert_identical(reduce(add, terms[1:], total), expected)


def test_memory_is_bounded_and_forgotten_sums_still_extend():
    first = add(a + b, c)
    marker = Symbol("marker")
    total = a + marker
    for constant in range(1, 20 * _chains.CAPACITY):
        add(total, -constant)
        total = add(total, constant)
    alive = [o for o in gc.get_objects() if type(o) is Add and marker in o.args]
    # Each index holds its sum and the one before; sympy's cache holds the first.
    assert 0 < len(alive) <= 2 * _chains.CAPACITY + 1
    assert_identical(add(first, c), a + b + 2 * c)


def test_threads_can_extend_the_same_sums():
    symbols = sympy.symbols("t:40")
    shared = [a + b]

    def work(seed):
        draw = random.Random(seed)
        steps = []
        for _ in range(100):
            total, term = shared[-1], draw.choice(symbols)
            shared.append(result := add(total, term))
            steps.append((total, term, result))
        return steps

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            runs = list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    for total, term, result in (step for run in runs for step in run):
        assert_identical(result, total + term)


def test_add_does_not_import_torch():
    code = "import sys; from speedgate_passes import add; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_another_order_of_terms_is_noticed_and_left_to_sympy(monkeypatch):
    monkeypatch.setattr(_sums, "_sums", _chains.Chains(Add, _sums._place, _sums._combine))
    monkeypatch.setitem(_sums._RANK, Mul, -2)
    with pytest.warns(RuntimeWarning, match="cannot speed up this version's Add"):
        _sums._sums.verify(add, Add)
    assert reduce(add, [a, b, 2 * c, d]).args == (a + b + 2 * c + d).args
