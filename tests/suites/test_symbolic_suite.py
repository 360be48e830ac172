import pytest
import sympy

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
