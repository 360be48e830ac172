import pytest

from speedgate.suites import partition


def test_the_transformer_is_no_more_scattered_than_by_vertical_fusion():
    variants = partition.transformer(1)
    groups = variants.candidate()
    variants.check(groups)
    theirs = variants.baselines["skip_horizontal_fusion"]()
    assert {node for group in groups for node in group} == {n for group in theirs for n in group}
    assert variants.counters(groups)["groups"] <= 1.1 * len(theirs)


def test_the_network_has_at_most_a_tenth_more_groups_than_any_baseline():
    variants = partition.network(100)
    groups = variants.candidate()
    for baseline in variants.baselines.values():
        variants.check(groups, baseline())
    with pytest.raises(AssertionError, match="a baseline finds"):
        variants.check(groups, groups[1:])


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
    variants = partition.scaling(100)
    with pytest.raises(AssertionError, match=message):
        variants.check(spoil(variants.candidate()))
