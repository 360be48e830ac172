import pytest
import torch

from speedgate.suites._bandwidth import bandwidth
from speedgate.suites._traffic import traffic


def test_traffic_is_the_inputs_and_the_outputs():
    counters = traffic(torch.zeros(10), 7)
    assert counters((torch.zeros(3, dtype=torch.int64), torch.zeros(2))) == {"bytes": 40 + 7 + 32}


@pytest.mark.filterwarnings("ignore:Sparse CS")
@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_csc])
def test_a_sparse_tensor_counts_what_it_stores(layout):
    assert traffic()(torch.eye(5).to_sparse(layout=layout)) == {"bytes": 6 * 8 + 5 * 8 + 5 * 4}


def test_bandwidth_counts_the_bytes_that_it_reads():
    variants = bandwidth("read", 1)
    ones = variants.candidate()
    assert variants.counters(ones) == {"bytes": 4 * ones.item()} == {"bytes": 1_000_000}
