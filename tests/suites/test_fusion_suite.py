from unittest import mock

import pytest
import torch

from speedgate import Skip
from speedgate.suites import partition
from tests.passes.fusion import empty_cache, run_fused  # noqa: F401


@pytest.mark.parametrize("chain", ["gelu", "normalise"])
def test_a_chain_is_fused_and_inductor_waits_for_its_first_call(chain):
    with mock.patch.object(torch, "compile", side_effect=AssertionError):
        variants = partition.fused_chain(chain, "9x33")
        torch.testing.assert_close(run_fused(variants.candidate), variants.baselines["eager"]())


def test_each_cold_compile_runs_the_compiler(monkeypatch):
    variants = partition.cold_compile("normalise")
    variants.check(variants.candidate())
    monkeypatch.setattr("subprocess.run", mock.Mock(side_effect=OSError))
    with pytest.warns(RuntimeWarning), pytest.raises(Skip, match="nothing was fused"):
        variants.candidate()


@pytest.mark.parametrize(("chain", "shape"), [("gelu", 512), ("gelu", "2x"), ("relu", "2x2")])
def test_bad_parameters_are_named(chain, shape):
    with pytest.raises(ValueError, match="must be"):
        partition.fused_chain(chain, shape)


@pytest.mark.parametrize("mode", ["inference", "training"])
def test_a_whole_model_is_fused_and_a_wrong_result_is_rejected(mode):
    variants = partition.whole_model("tiny", mode)
    actual, expected = run_fused(variants.candidate), variants.baselines["eager"]()
    variants.check(actual, expected)
    with pytest.raises(AssertionError):
        variants.check([1.01 * each for each in actual], expected)


@pytest.mark.parametrize(("model", "mode"), [("gpt", "training"), ("tiny", "eval")])
def test_an_unknown_model_or_mode_is_named(model, mode):
    with pytest.raises(ValueError, match="must be"):
        partition.whole_model(model, mode)
