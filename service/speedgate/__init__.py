"""Write benchmarks for speedgate.

The names in `__all__`, and `analysis.change_points`, are this package's Python interface. The rest
implements the command line and the service, and may change in any release.
"""

from speedgate._benchmark import FullOnly, Skip, Variants, benchmark

__all__ = ["FullOnly", "Skip", "Variants", "benchmark"]
