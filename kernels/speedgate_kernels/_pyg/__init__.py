"""The parts of `speedgate_kernels.pyg`."""
