"""Write benchmarks for speedgate.

The names in `__all__` are this package's Python interface. Its subpackages implement the
command line and the service, and may change in any release.
"""

from speedgate._benchmark import FullOnly, Skip, Variants, benchmark

__all__ = ["FullOnly", "Skip", "Variants", "benchmark"]
