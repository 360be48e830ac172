"""The durable queues, on DBOS, in our own database."""

from speedgate.jobs.chores import Chore, Chores, Interrupted
from speedgate.jobs.measurements import Measurements, Queue, Step
from speedgate.jobs.runtime import serving

__all__ = ["Chore", "Chores", "Interrupted", "Measurements", "Queue", "Step", "serving"]
