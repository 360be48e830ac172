import pytest

from speedgate.suites import partition


@pytest.mark.parametrize(("case", "size"), [(partition.transformer, 1), (partition.network, 100)])
def test_the_candidate_is_valid_and_no_more_scattered_than_vertical_fusion(case, size):
    variants = case(size)
    groups = variants.candidate()
    variants.check(groups)
    theirs = variants.baselines["skip_horizontal_fusion"]()
    assert {node for group in groups for node in group} == {n for group in theirs for n in group}
    assert variants.counters(groups)["groups"] <= 1.1 * len(theirs)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda groups: groups[1:], "each supported node once"),
        (lambda groups: [*groups, groups[0]], "each supported node once"),
        (lambda groups: [[node for group in groups for node in group]], "cycle"),
        (lambda groups: [[node] for group in groups for node in group], "not fused"),
    ],
)
def test_the_check_rejects_wrong_groups(spoil, message):
    variants = partition.network(100)
    with pytest.raises(AssertionError, match=message):
        variants.check(spoil(variants.candidate()))
