import operator

import pytest
import sympy
import torch

from speedgate.suites import symbolic


@pytest.mark.parametrize("kind", ["symbols", "constant", "coefficients"])
def test_the_candidate_matches_every_baseline(kind):
    variants = symbolic.running_sum(kind, terms=12)
    actual = variants.candidate(variants.setup())
    assert len(actual.free_symbols) == 12
    for baseline in variants.baselines.values():
        assert variants.check(actual, baseline(variants.setup()))


def test_the_check_rejects_a_missing_term_and_a_wrong_order():
    variants = symbolic.long_sum(terms=12)
    right = variants.candidate(variants.setup())
    assert not variants.check(right - right.args[0], right)
    assert not variants.check(sympy.Add(*reversed(right.args), evaluate=False), right)


def test_no_variant_is_answered_from_a_cache():
    variants = symbolic.running_sum("constant", terms=12)
    for call in (variants.candidate, *variants.baselines.values()):
        first = call(variants.setup())
        assert call(variants.setup()) is not first


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(ValueError, match="symbols, constant, coefficients"):
        symbolic.running_sum("products", terms=3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: symbolic.last_steps("symbols", terms=24, steps=3),
        lambda: symbolic.last_steps("constant", terms=24, steps=3),
        lambda: symbolic.last_steps("coefficients", terms=24, steps=3),
        lambda: symbolic.join("interleaved", terms=24),
        lambda: symbolic.join("apart", terms=24),
        lambda: symbolic.running_max(terms=24),
    ],
)
def test_every_variant_ends_with_all_the_symbols(build):
    variants = build()
    actual = variants.candidate(variants.setup())
    assert len(actual.free_symbols) == 24
    for baseline in variants.baselines.values():
        assert variants.check(actual, baseline(variants.setup()))


def test_the_steps_must_leave_a_sum_to_start_from():
    with pytest.raises(ValueError, match="between 1 and 4, not 5"):
        symbolic.last_steps("constant", terms=5, steps=5)


def test_the_check_of_a_trace_rejects_a_wrong_size_and_wrong_values():
    variants = symbolic.trace(features=4)
    actual = variants.candidate(variants.setup())
    expected = variants.baselines["unpatched"](variants.setup())
    assert variants.check(actual, expected)

    total = actual.graph.find_nodes(op="call_function", target=operator.add)[-1]
    total.meta["val"] += 1
    assert not variants.check(actual, expected)

    (cat,) = expected.graph.find_nodes(op="call_function", target=torch.ops.aten.cat.default)
    cat.update_arg(0, cat.args[0][::-1])
    expected.recompile()
    with pytest.raises(AssertionError, match="not close"):
        variants.check(expected, expected)
