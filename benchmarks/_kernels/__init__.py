"""The parts of benchmarks/kernel_figures.py."""
