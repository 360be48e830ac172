"""The shared words, as frozen dataclasses. docs/architecture.md defines them."""

from speedgate.model.diagnoses import Bisection, CaseNoise, Probe, SelfTest
from speedgate.model.errors import Conflict, NotFound, Refused, suggestion
from speedgate.model.gate import Outcome, Policy, Report, Row, Rule, Verdict
from speedgate.model.results import Base, Baseline, Case, Params, Result, Samples, Status
from speedgate.model.runs import (
    DEFAULT_BRANCH,
    DEFAULT_POOL,
    Preset,
    Request,
    Revision,
    Run,
    RunStatus,
    Suite,
    now,
)

__all__ = [
    "DEFAULT_BRANCH",
    "DEFAULT_POOL",
    "Base",
    "Baseline",
    "Bisection",
    "Case",
    "CaseNoise",
    "Conflict",
    "NotFound",
    "Outcome",
    "Params",
    "Policy",
    "Preset",
    "Probe",
    "Refused",
    "Report",
    "Request",
    "Result",
    "Revision",
    "Row",
    "Rule",
    "Run",
    "RunStatus",
    "Samples",
    "SelfTest",
    "Status",
    "Suite",
    "Verdict",
    "now",
    "suggestion",
]
