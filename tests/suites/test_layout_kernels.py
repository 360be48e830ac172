from dataclasses import replace

import pytest
import torch

from speedgate import FullOnly
from speedgate.suites import _layout_kernels, kernels

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")


@pytest.mark.parametrize("benchmark", [kernels.to_sparse, kernels.to_dense])
@pytest.mark.parametrize(
    "case", ["features-csr", "half_full-csc", "hybrid-csr", "blocks4-bsc", "batched-bsr"]
)
def test_every_baseline_computes_what_the_candidate_does(benchmark, case, monkeypatch):
    name = case.partition("-")[0]
    matrix = _layout_kernels._MATRICES[name]
    small = replace(matrix, shape=tuple(min(size, 64) for size in matrix.shape))
    monkeypatch.setitem(_layout_kernels._MATRICES, name, small)
    variants = benchmark(case)
    assert variants.candidate().to_dense().any()
    for baseline in variants.baselines.values():
        call = baseline.value if isinstance(baseline, FullOnly) else baseline
        torch.testing.assert_close(variants.candidate(), call())


def test_an_unknown_case_lists_the_known_parts():
    with pytest.raises(ValueError, match=r"adjacency, features.*csr, csc"):
        kernels.to_dense("features")
