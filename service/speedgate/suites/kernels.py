"""speedgate_kernels against torch, on generated graphs or your own (--set graph=FILE)."""
# ruff: noqa: F401

# A suite's benchmarks are the marked functions in its namespace, in this order.
# isort: off
from speedgate.suites._bandwidth import bandwidth
from speedgate.suites._scatter import scatter, scatter_and_backward
from speedgate.suites._layout_kernels import to_dense, to_sparse
