"""speedgate_kernels against torch, on generated graphs or your own (--set graph=FILE)."""
# ruff: noqa: F401

# A suite's benchmarks are the marked functions in its namespace, in this order.
# isort: off
from speedgate.suites._bandwidth import bandwidth
from speedgate.suites._scatter import scatter, scatter_vector, scatter_and_backward
from speedgate.suites._scatter import gather, gather_and_backward
from speedgate.suites._scatter import segment_reduce, segment_reduce_and_backward
from speedgate.suites._scatter import softmax, softmax_and_backward
from speedgate.suites._csr_products import spmm, spmm_and_backward
from speedgate.suites._csr_products import sampled_addmm, sampled_addmm_and_backward
from speedgate.suites._csr_products import sampled_addmm_against_dense
from speedgate.suites._aggregate import aggregate, aggregate_and_backward, aggregate_features
from speedgate.suites._aggregate import aggregate_heads, aggregate_heads_and_backward
from speedgate.suites._pyg_models import graphsage, attention, gin
from speedgate.suites._layout_kernels import to_dense, to_sparse
from speedgate.suites._dense_kernels import elu, elu_backward, compare, conv2d_hardsigmoid
