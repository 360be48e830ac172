"""What the accuracy verdicts of PyTorch's benchmarks mean."""

from speedgate.model import Status

VERDICTS = {
    "pass": Status.OK,
    "pass_due_to_skip": Status.SKIPPED,
    "skip": Status.SKIPPED,
    "skipped": Status.SKIPPED,
    "fail_accuracy": Status.INCORRECT,
}


def status_of(verdict: str) -> Status:
    """Any other verdict is a failure: OOM, eager_two_runs_differ, or one that is added later."""
    return VERDICTS.get(verdict.strip().casefold(), Status.FAILED)
