"""Vectorised, threaded CPU kernels for graph neural networks, registered as torch operators."""

from speedgate_kernels._aggregate import aggregate
from speedgate_kernels._compare import eq, ge, gt, le, lt, ne
from speedgate_kernels._conv import conv2d_hardsigmoid
from speedgate_kernels._elu import elu, elu_backward
from speedgate_kernels._gather import gather
from speedgate_kernels._layouts import (
    to_dense,
    to_sparse_bsc,
    to_sparse_bsr,
    to_sparse_csc,
    to_sparse_csr,
)
from speedgate_kernels._plan import AggregationPlan
from speedgate_kernels._sampled_addmm import sampled_addmm
from speedgate_kernels._scatter import scatter
from speedgate_kernels._segment_reduce import segment_reduce
from speedgate_kernels._softmax import softmax
from speedgate_kernels._spmm import spmm

__all__ = [
    "AggregationPlan",
    "aggregate",
    "conv2d_hardsigmoid",
    "elu",
    "elu_backward",
    "eq",
    "gather",
    "ge",
    "gt",
    "le",
    "lt",
    "ne",
    "sampled_addmm",
    "scatter",
    "segment_reduce",
    "softmax",
    "spmm",
    "to_dense",
    "to_sparse_bsc",
    "to_sparse_bsr",
    "to_sparse_csc",
    "to_sparse_csr",
]
