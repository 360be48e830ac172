"""What was asked for, and on which code and machine it was measured."""

from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from enum import StrEnum

from speedgate.model.errors import Refused
from speedgate.model.metrics import COSTS, EXTRA_METRICS, PEAK_MEMORY, TIME, Metric
from speedgate.model.results import Case, Result

BUILTIN_NAMES = ("symbolic", "cse", "partition", "kernels")
NO_BUILTIN_SUITES = (
    "the built-in suites need torch and speedgate's libraries, which `pip install .` at the top of "
    "its repository adds"
)
DETACHED = "(detached)"
DEFAULT_BRANCH = "main"
DEFAULT_POOL = "default"
DEFAULT_PROJECT = "default"
MAX_THREADS = 4096


def now() -> datetime:
    return datetime.now(UTC)


def parse_overrides(pairs: list[str] | None) -> dict[str, tuple[str, ...]]:
    overrides: dict[str, tuple[str, ...]] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise Refused(f"--set {pair}: write KEY=VALUE, as in --set n=1000", "set")
        overrides[key] = tuple(dict.fromkeys((*overrides.get(key, ()), value)))
    return overrides


class Preset(StrEnum):
    QUICK = "quick"
    FULL = "full"


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def over(self) -> bool:
        return self not in (RunStatus.QUEUED, RunStatus.RUNNING)


@dataclass(frozen=True, kw_only=True)
class Suite:
    """A suite that can be queued."""

    name: str
    description: str
    builtin: bool
    pools: tuple[str, ...] = ()
    """The pools in which a live worker serves it."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a run is to measure."""

    suites: tuple[str, ...]
    preset: Preset = Preset.QUICK
    filter: str | None = None
    """Only cases whose id contains this text."""
    cases: tuple[str, ...] = ()
    """Only the cases with these ids, if there are any: the suspects of an earlier run."""
    rerun_of: datetime | None = None
    """If `gate` made this run to settle another's suspects: when that one was created."""
    overrides: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Parameter values that replace the suites' own."""
    profile: bool = False
    """Each variant is profiled too."""
    metrics: tuple[str, ...] = ()
    """The names of the metrics that were asked for. `costs` says when time is measured."""
    threads: tuple[int, ...] = ()
    """Each case is measured at each of these thread counts, as its parameter `threads`."""
    memory: bool = False
    """Another way to say that `metrics` holds peak_memory. The API has both."""
    pool: str | None = None
    """None for a run measured by the command line itself."""
    paired: bool = False
    """A head and a base revision are measured interleaved."""
    threshold: float | None = None
    """A paired run samples until it can detect or rule out a slowdown of this size."""
    budget: float | None = None
    """The seconds for a suite's rounds in a paired run. None leaves it to the preset."""
    python: str | None = None
    """The name of one of the worker's interpreters. None for the worker's own."""
    base_python: str | None = None
    """Another for the base side."""
    repository: str | None = None
    """The name of one of the worker's repositories, which holds `head_ref` and `base_ref`."""
    head_ref: str | None = None
    base_ref: str | None = None
    options: tuple[str, ...] = ()
    """The other options that the command that reproduces a row must repeat."""

    def __post_init__(self) -> None:
        names = (*self.metrics, PEAK_MEMORY.name) if self.memory else self.metrics
        vars(self).update(metrics=tuple(dict.fromkeys(names)), memory=PEAK_MEMORY.name in names)
        vars(self).update(threads=tuple(dict.fromkeys(self.threads)))

    def selects(self, case: Case) -> bool:
        return case.matches(self.filter) and (not self.cases or case.case_id in self.cases)

    @property
    def extra_metrics(self) -> list[Metric]:
        return [EXTRA_METRICS[name] for name in self.metrics if name in EXTRA_METRICS]

    @property
    def costs(self) -> list[str]:
        """What to measure of each call. Time is the default, and profiles and memory need it."""
        asked = [name for name in COSTS if name in self.metrics]
        timed = not asked or self.profile or self.extra_metrics
        return list(dict.fromkeys([TIME, *asked])) if timed else asked


@dataclass(frozen=True, kw_only=True)
class Ancestry:
    """The commits that a run's commit descends from, as its repository knew them."""

    commits: tuple[str, ...]
    """Abbreviated ids, starting with the commit itself."""
    since: datetime | None = None
    """Older ancestors than this may be missing. None if all are listed."""


@dataclass(frozen=True, kw_only=True)
class Revision:
    """A run's place in history."""

    branch: str = DEFAULT_BRANCH
    commit: str | None = None
    dirty: bool = False
    """The measured code had changes that `commit` lacks."""
    date: datetime = field(default_factory=now)
    """The commit's date; outside git, the run's own. Runs are ordered by it, then by id."""
    base: str | None = None
    """The commit that the run is to be compared with."""
    base_date: datetime | None = None
    ancestry: Ancestry | None = None
    """Known where there was a checkout or a mirror. It is read with the raw samples."""


@dataclass(frozen=True, kw_only=True)
class Run(Request, Revision):
    """One job's measurements at one commit."""

    id: int = 0
    """0 until it is stored."""
    status: RunStatus
    message: str | None = None
    """Why the run failed, or what it is doing or waiting for."""
    unserved: bool = False
    """It is waiting, and no live worker can take it. This is worked out on reading."""
    watched: bool = False
    """A watched repository caused it, not a person, so it gives way to people's runs."""
    hidden: bool = False
    """An admin has taken it out of the histories, the overview and the alerts."""
    url: str | None = None
    """The address of its page, in the answer that creates it on a service."""
    tool: str | None = None
    """The tool whose file it was read from; None if speedgate measured it."""
    testbed: str | None = None
    environment: dict[str, str] = field(default_factory=dict)
    """The machine, and the versions of Python and of the libraries that were imported."""
    base_environment: dict[str, str] = field(default_factory=dict)
    """The same versions for the base side of a paired run."""
    load: float | None = None
    """The machine's highest one-minute load average while it was measured."""
    files: dict[str, str] = field(default_factory=dict)
    """How a command names each of a user's suites: usually by its path in the repository."""
    created: datetime = field(default_factory=now)
    started: datetime | None = None
    finished: datetime | None = None
    total: int | None = None
    """How many cases the run will hold, once that is known."""
    done: int = 0
    progress: float | None = None
    """While a paired run is measured: about what share of it is done. Its cases end together."""
    results: tuple[Result, ...] = ()

    @property
    def request(self) -> Request:
        return Request(**{each.name: getattr(self, each.name) for each in fields(Request)})

    @property
    def dated_by_clock(self) -> bool:
        """Whether it was imported with the time of measuring as `date`, not the commit's."""
        return self.tool is not None and self.date == self.created

    def without_samples(self) -> "Run":
        """A copy without raw samples, profiles and ancestry."""
        results = tuple(each.without_samples() for each in self.results)
        return replace(self, results=results, ancestry=None)


@dataclass(frozen=True)
class Imported:
    """The stored run for each one that was given, without its samples."""

    runs: list[Run]
    new: int | None
    """How many were not stored before; None if the service does not say."""
