"""The metrics that speedgate measures itself. Imported results may have any other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from speedgate.model.errors import Refused, unknown

TIME = "time"
CPU_TIME = "cpu-time"
INSTRUCTIONS = "instructions"
COSTS = {TIME: "time", CPU_TIME: "CPU time", INSTRUCTIONS: "instructions"}
"""The ways to measure what a call costs, with their descriptions."""

SECONDS = "s"
BYTES = "bytes"


@dataclass(frozen=True, kw_only=True)
class Metric:
    """Something that can be measured beside time. Lower is better.

    It is measured after the timing, in processes of its own, by the method of
    `speedgate.child.server.Session` that has its name.
    """

    name: str
    unit: str
    description: str
    floor: float
    """Positive. A smaller value is raised to it, and a smaller difference means nothing."""
    floor_text: str
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for the processes that measure it."""


PEAK_MEMORY = Metric(
    name="peak_memory",
    unit=BYTES,
    description="peak memory",
    floor=2**20,
    floor_text="1 MiB",
    # Make glibc return freed blocks at once, so that the resident set follows what is in use.
    environment={
        "MALLOC_MMAP_THRESHOLD_": "65536",
        "MALLOC_TRIM_THRESHOLD_": "65536",
        "MALLOC_TOP_PAD_": "0",
    },
)

EXTRA_METRICS = {metric.name: metric for metric in (PEAK_MEMORY,)}
METRIC_NAMES = COSTS | {name: metric.description for name, metric in EXTRA_METRICS.items()}
"""All that a request may ask for, with their descriptions."""


def metric_named(name: str) -> str:
    """The metric's own spelling. A dash and an underscore count alike."""
    for known in METRIC_NAMES:
        if known.replace("_", "-") == name.replace("_", "-"):
            return known
    raise Refused(unknown("metric", name, METRIC_NAMES), "metrics")
