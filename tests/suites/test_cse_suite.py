import pytest
import torch

from speedgate import FullOnly
from speedgate.suites import cse


@pytest.mark.parametrize("case", [cse.pass_alone, cse.new_module])
def test_the_candidate_removes_as_much_as_every_baseline(case):
    variants = case(layers=2)
    actual = variants.candidate(variants.setup())
    assert variants.counters(actual)["nodes removed"] > 0
    for baseline in variants.baselines.values():
        call = baseline.value if isinstance(baseline, FullOnly) else baseline
        variants.check(actual, call(variants.setup()))


def test_the_scaling_case_has_the_size_that_it_names():
    variants = cse.scaling(nodes=600)
    assert len(variants.setup().graph.nodes) == pytest.approx(600, rel=0.1)
    actual = variants.candidate(variants.setup())
    assert variants.counters(actual)["nodes removed"] > 60
    variants.check(actual, variants.baselines["fx_graph_cse"](variants.setup()))


def test_the_decoder_runs_without_its_duplicates():
    variants = cse.run_time(tokens=8)
    output, removed = actual = variants.candidate()
    untouched, theirs = (run() for run in variants.baselines.values())
    assert output.isfinite().all()
    assert removed >= theirs[1] > untouched[1] == 0
    variants.check(actual, untouched)
    with pytest.raises(AssertionError, match="a baseline removes"):
        variants.check(untouched, theirs)
    with pytest.raises(AssertionError, match="not equal"):
        variants.check((output + 1e-5, removed), untouched)


def test_the_check_rejects_a_pass_that_does_nothing():
    variants = cse.pass_alone(layers=2)
    with pytest.raises(AssertionError, match="nodes are left"):
        variants.check(variants.setup().graph, variants.candidate(variants.setup()))


def test_the_check_rejects_a_merge_of_different_values():
    variants = cse.pass_alone(layers=2)
    right, wrong = (variants.candidate(variants.setup()) for _ in range(2))
    first, second, *_ = wrong.find_nodes(op="call_function", target=torch.ops.aten.relu.default)
    second.replace_all_uses_with(first)
    wrong.erase_node(second)
    with pytest.raises(AssertionError, match="not equal"):
        variants.check(wrong, right)
