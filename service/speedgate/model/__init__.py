"""The types that several features share. docs/glossary.md defines their words."""

from speedgate.model.alerts import (
    Action,
    Alert,
    AlertKind,
    AlertState,
    Ending,
    Investigation,
    InvestigationState,
    Landmark,
    Shift,
)
from speedgate.model.bisection import Culprit, Effect, Findings, Probe, ProbeKind, SuspectRange
from speedgate.model.breakdowns import (
    Breakdown,
    Contender,
    Explanation,
    FrameChange,
    Line,
    Usage,
    View,
)
from speedgate.model.commits import abbreviated, is_commit_id, same_commit
from speedgate.model.comparisons import (
    Comparison,
    Contrast,
    Geomean,
    Mismatch,
    Reading,
    Side,
    SideKind,
)
from speedgate.model.decisions import DecisionKind, LoggedDecision
from speedgate.model.errors import (
    Conflict,
    Forbidden,
    NotFound,
    Overloaded,
    Refused,
    Unavailable,
    suggestion,
    unknown,
)
from speedgate.model.gate import (
    Acceptance,
    Cause,
    Outcome,
    PastRuns,
    Policy,
    Report,
    Row,
    Rule,
    RunShift,
    Unsettled,
    Verdict,
    threshold_text,
)
from speedgate.model.metrics import BYTES, SECONDS, TIME
from speedgate.model.profiles import Entry, Frame, Profile, Profiler
from speedgate.model.results import (
    BASE,
    HEAD,
    OTHER_OUTPUT,
    WHOLE_SUITE,
    Base,
    Baseline,
    Case,
    Direction,
    Params,
    Quantity,
    Result,
    Samples,
    Standing,
    Status,
)
from speedgate.model.runs import (
    BUILTIN_NAMES,
    DEFAULT_BRANCH,
    DEFAULT_POOL,
    DEFAULT_PROJECT,
    DETACHED,
    Ancestry,
    Imported,
    Preset,
    Request,
    Revision,
    Run,
    RunStatus,
    Suite,
    now,
)
from speedgate.model.series import (
    Gap,
    Point,
    Series,
    SeriesHistory,
    Step,
    StoredResult,
    Trend,
    VersionChange,
)
from speedgate.model.watches import Watch, WatchedBranch
