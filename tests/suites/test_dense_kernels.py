import pytest
import torch

from speedgate import FullOnly
from speedgate.suites import kernels


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("elu", ["30x7"]),
        ("elu_backward", ["30x7", "input"]),
        ("elu_backward", [200, "result"]),
        ("compare", ["2708x16", "ge", "tensor"]),
        ("compare", ["2708x16", "lt", "scalar"]),
        ("conv2d_hardsigmoid", ["stem", "contiguous"]),
    ],
)
def test_eager_baselines_agree_and_nothing_compiles_unasked(name, arguments, monkeypatch):
    monkeypatch.delattr(torch, "compile")
    variants = getattr(kernels, name)(*arguments)
    eager = dict(variants.baselines)
    assert isinstance(eager.pop("torch.compile"), FullOnly)
    assert eager
    for baseline in eager.values():
        torch.testing.assert_close(variants.candidate(), baseline())


def test_a_malformed_shape_shows_a_good_one():
    with pytest.raises(ValueError, match="as in 5000x128"):
        kernels.elu("5000,128")
