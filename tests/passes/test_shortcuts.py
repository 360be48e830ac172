"""What `patch_torch` speeds up beside addition gives what torch and sympy give without it."""

import contextlib
import random
from functools import reduce

import pytest
import sympy
import torch
from sympy.core.assumptions import _assume_defined
from sympy.core.cache import clear_cache
from torch._guards import detect_fake_mode
from torch.fx.experimental import sym_node, symbolic_shapes
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges

from speedgate_passes import patch_torch
from speedgate_passes._shortcuts import SHORTCUTS

SIZES = [
    *sympy.symbols("u0 u1 u10", integer=True),
    *sympy.symbols("s2 s3", integer=True, positive=True),
]
RELATIONS = [sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge]


def random_comparison(draw):
    def side():
        factors = draw.choice([[1], [1], [1, -1], [2, 4, -6], [1, 3], [sympy.S.Half, SIZES[0]]])
        terms = [draw.choice(factors) * size for size in draw.sample(SIZES, draw.randrange(3))]
        return sympy.Add(draw.choice([0, 0, 1, 2, -2, 6, 30]), *terms)

    return draw.choice(RELATIONS)(side(), side(), evaluate=False)


def test_comparisons_get_torchs_canonical_form():
    draw = random.Random(0)
    comparisons = [random_comparison(draw) for _ in range(1000)]
    expected = list(map(symbolic_shapes.canonicalize_bool_expr, comparisons))
    with patch_torch():
        assert list(map(symbolic_shapes.canonicalize_bool_expr, comparisons)) == expected


def test_comparisons_are_decided_as_by_torch():
    def answers():
        draw, found = random.Random(1), []
        for _ in range(60):
            shapes = symbolic_shapes.ShapeEnv()
            for size in SIZES:
                lower = draw.choice([1, 2, 5] if size.is_positive else [0, 0, 2, -3, -int_oo])
                shapes.var_to_range[size] = ValueRanges(lower, draw.choice([int_oo, int_oo, 5, 9]))
            shapes.backed_var_to_val[SIZES[-1]] = sympy.Integer(5)
            for _ in range(10):
                expr = random_comparison(draw)
                options = draw.choice([{}, {}, {"unbacked_only": True}, {"size_oblivious": True}])
                with contextlib.suppress(AssertionError):  # torch refuses some fractions.
                    found.append(shapes._maybe_evaluate_static(expr, **options))
                found.append(bool(shapes._is_nonneg_sum(expr.lhs)))
        return found

    expected = answers()
    with patch_torch():
        assert answers() == expected


@pytest.mark.parametrize("sign", [{}, {"nonnegative": True}, {"positive": True}])
def test_a_sum_has_the_facts_and_symbols_that_sympy_finds(sign):
    def facts(total):
        return total.free_symbols, {fact: getattr(total, f"is_{fact}") for fact in _assume_defined}

    a, b, c, d = sympy.symbols("a:d", integer=True, **sign)
    chains = [(a, b), (a, b, c, d), (a, b, a, b), (a, b, SIZES[0]), (a, b, -a), (a, b, sympy.S.One)]
    with patch_torch():
        actual = [facts(reduce(lambda x, y: sym_node._optimized_add(x, y)[1], c)) for c in chains]
    clear_cache()
    assert actual == [facts(sympy.Add(*chain)) for chain in chains]


class Jagged(torch.nn.Module):
    def forward(self, values, lengths, dense):
        sizes = lengths.tolist()
        for size in sizes:
            torch._check(size >= 0)
        torch._check(sizes[0] <= 20)
        torch._check(2 * sizes[1] + sizes[2] < 3 * dense.size(0) + 40)
        torch._check(sum(sizes) == values.size(0))
        parts = values.split(sizes)
        if dense.size(0) + values.size(0) > 3:
            dense = dense * 2
        return torch.cat([*parts[::-2], dense]), values.new_ones(sum(sizes[:4]) + 1)


@pytest.mark.parametrize("strict", [False, True])
def test_an_export_has_the_same_graph_guards_and_asserts(strict):
    def export():
        clear_cache()
        lengths, dim = torch.arange(7) % 3 + 2, {0: torch.export.Dim.AUTO}
        inputs = torch.ones(int(lengths.sum())), lengths, torch.ones(5)
        program = torch.export.export(
            Jagged(), inputs, dynamic_shapes=(dim, None, dim), strict=strict
        )
        shapes = detect_fake_mode([node.meta.get("val") for node in program.graph.nodes]).shape_env
        asserts = {
            s: [each.expr for each in own] for s, own in shapes.deferred_runtime_asserts.items()
        }
        assert asserts
        return str(program), [guard.expr for guard in shapes.guards], asserts, shapes.var_to_range

    with patch_torch():
        actual = export()
    assert actual == export()


def test_everything_is_put_back():
    def attributes():
        return [vars(shortcut.owner).get(shortcut.name) for shortcut in SHORTCUTS]

    before = attributes()
    with patch_torch():
        assert not any(ours is theirs for ours, theirs in zip(attributes(), before, strict=True))
    assert attributes() == before


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "it is missing"),
        (lambda expr, strict: expr, r"it takes \(expr, strict\)"),
        (lambda expr: expr, "a trial gives another result"),
        (lambda expr: 1 / 0, "a trial raised ZeroDivisionError"),
    ],
)
def test_a_function_that_differs_is_left_alone_with_a_warning(monkeypatch, value, reason):
    name = "_canonicalize_bool_expr_impl"
    with patch_torch():
        pass  # The other shortcuts' trials call this function, and their results are kept.
    monkeypatch.setattr(symbolic_shapes, name, value)
    with pytest.warns(RuntimeWarning, match=f"does not speed up {name} .*{reason}"), patch_torch():
        inside = getattr(symbolic_shapes, name), "free_symbols" in vars(sympy.Add)
    assert inside == (value, True)
