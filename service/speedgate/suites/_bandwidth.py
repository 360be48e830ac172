"""The machine's memory bandwidth, to hold the kernels' GB/s against."""

import torch

from speedgate import FullOnly, Variants, benchmark


@benchmark(access=["read", FullOnly("copy")], megabytes=[512])
def bandwidth(access: str, megabytes: int) -> Variants:
    """torch's threads sum a buffer far larger than the cache, or copy one half to the other."""
    if access not in ("read", "copy"):
        raise ValueError(f"access is {access!r}, but must be read or copy")
    # Filling it maps every page, so that no page fault is timed.
    buffer = torch.ones(2, megabytes * 10**6 // 8)
    source, target = buffer

    def copy() -> None:
        target.copy_(source)

    return Variants(
        candidate=buffer.sum if access == "read" else copy,
        counters=lambda _: {"bytes": buffer.nbytes},
    )
