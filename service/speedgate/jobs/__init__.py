"""The durable queues, on DBOS, in our own database."""

from speedgate.jobs.measurements import Measurements, Queue, Step
from speedgate.jobs.runtime import serving
from speedgate.jobs.tasks import BackgroundTask, BackgroundTasks, Interrupted

__all__ = [
    "BackgroundTask",
    "BackgroundTasks",
    "Interrupted",
    "Measurements",
    "Queue",
    "Step",
    "serving",
]
