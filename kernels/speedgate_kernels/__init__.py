"""Vectorised, threaded CPU kernels for graph neural networks, registered as torch operators."""

from speedgate_kernels._scatter import scatter

__all__ = ["scatter"]
