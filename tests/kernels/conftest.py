import pytest
import torch

from speedgate_kernels import _native


@pytest.fixture(params=_native.supported_isas(), ids=lambda isa: isa.name)
def isa(request):
    """Run the test once for each instruction set that this machine has."""
    before = _native.active_isa()
    _native.set_active_isa(request.param)
    yield request.param
    _native.set_active_isa(before)


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(params=["sum", "mean", "max", "min", "prod"])
def reduce(request):
    return request.param
