"""Find the runs to compare: those that two names refer to, or those near a given run."""

import contextlib
import re
from dataclasses import dataclass, replace

from speedgate.db import Connection, Database
from speedgate.diff import queries
from speedgate.gate.queries.history import BranchHistory
from speedgate.model import DEFAULT_BRANCH, NotFound, Refused, Run, SideKind, same_commit
from speedgate.model.commits import are_one_commit, names_commit
from speedgate.runs.queries import runs

RUN_IDS = re.compile(r"[1-9][0-9]{0,18}(,[1-9][0-9]{0,18})*")
LISTED = 5
MISSING = {
    SideKind.RUN: "there is no run {}",
    SideKind.BRANCH: "no run of the branch {} has finished",
    SideKind.COMMIT: "no run at the commit {} has finished",
    None: "{} is not a run's id, nor a branch or commit with a finished run",
}


@dataclass(frozen=True)
class SideRuns:
    """The runs that a name stands for: one or more, newest first."""

    name: str
    kind: SideKind
    runs: tuple[Run, ...]
    notes: tuple[str, ...] = ()

    @property
    def testbeds(self) -> list[str | None]:
        return list(dict.fromkeys(each.testbed for each in self.runs))

    def on(self, testbed: str | None) -> "SideRuns":
        kept = [each for each in self.runs if each.testbed == testbed]
        if self.kind is not SideKind.RUN:
            # Prefer ordinary runs. A paired run's times are not part of any history, and the gate
            # judges a rerun as part of the run that it repeats.
            kept = [each for each in kept if not (each.paired or each.rerun_of)] or kept
        return replace(self, runs=tuple(kept))


@dataclass(frozen=True)
class Sides:
    """Both sides of a comparison. Each side's runs come from one testbed."""

    base: SideRuns
    head: SideRuns
    testbeds: tuple[str, ...]
    """The testbeds that both sides have."""
    paired: bool = False
    """Both sides are the same paired runs, whose base and head were measured interleaved."""

    @property
    def against_history(self) -> bool:
        """Whether this is the gate's question: how another branch compares with a base branch."""
        if self.paired or self.base.kind is not SideKind.BRANCH or not self.testbeds:
            return False
        others = (self.base.runs[0].branch, DEFAULT_BRANCH)
        return all(each.branch not in others and not each.paired for each in self.head.runs)


def resolve(connection: Connection, base_name: str, head_name: str, testbed: str | None) -> Sides:
    """Find both sides' runs on the testbed `testbed`, or else on one that both sides have."""
    head = _select(connection, "head", head_name, testbed)
    try:
        base = _select(connection, "base", base_name, testbed)
    except NotFound:
        # A paired run's base need not have a run of its own.
        if pairs := _pairs(head, base_name, testbed):
            return pairs
        raise
    # The gate would judge these by their pairs, even if the base branch has moved on since.
    only_paired = all(each.paired for each in head.runs if testbed in (None, each.testbed))
    if base.kind is SideKind.BRANCH and only_paired and (pairs := _pairs(head, base_name, testbed)):
        return pairs
    if testbed is None and not _shared(base, head):
        base = _caught_up(connection, base, head)
    if testbed is None and not _shared(base, head):
        head = _caught_up(connection, head, base)
    shared = _shared(base, head)
    testbed = testbed or next(iter(shared), None)
    base, head = (each.on(testbed or each.runs[0].testbed) for each in (base, head))
    twice = base.kind is head.kind is SideKind.RUN and base.runs == head.runs
    paired = twice and all(each.paired for each in head.runs)
    at_base = (each.paired and same_commit(base.runs[0].commit, each.base) for each in head.runs)
    if base.kind is not SideKind.RUN and all(at_base):
        base, paired = replace(base, runs=head.runs), True
        shared = shared or _shared(base, head)
    return Sides(base, head, tuple(sorted(shared)), paired)


def _pairs(head: SideRuns, base_name: str, testbed: str | None) -> Sides | None:
    """Head's runs that were measured interleaved with this commit or branch."""
    kind, text = _spelt(base_name)

    def kind_for(run: Run) -> SideKind | None:
        ref = (
            (run.base_ref or DEFAULT_BRANCH)
            .removeprefix("refs/")
            .removeprefix("heads/")
            .removeprefix("remotes/")
        )
        if kind in (None, SideKind.BRANCH) and text in (ref, ref.removeprefix("origin/")):
            return SideKind.BRANCH
        return (
            SideKind.COMMIT
            if kind in (None, SideKind.COMMIT) and names_commit(text, run.base)
            else None
        )

    found = tuple(each for each in head.runs if each.paired and kind_for(each))
    if not found:
        return None
    head = replace(head, runs=found)
    testbeds = tuple(sorted(filter(None, head.testbeds)))
    if testbed is not None and testbed not in testbeds:
        return None
    head = head.on(testbed or found[0].testbed)
    base = SideRuns(base_name, kind_for(found[0]) or SideKind.COMMIT, head.runs)
    return Sides(base, head, testbeds, paired=True)


def _shared(base: SideRuns, head: SideRuns) -> list[str]:
    """The testbeds that both sides have. That of head's newest run comes first."""
    theirs = set(base.testbeds)
    return [each for each in head.testbeds if each and each in theirs]


def _caught_up(connection: Connection, side: SideRuns, other: SideRuns) -> SideRuns:
    """Fall back to a branch's latest commit on one of the other side's testbeds."""
    if side.kind is SideKind.BRANCH:
        for testbed in filter(None, other.testbeds):
            if found := queries.tip(connection, side.runs[0].branch, testbed):
                note = f"{side.runs[0].branch} has later runs, but only on other machines."
                return replace(side, runs=_committed(connection, found), notes=(*side.notes, note))
    return side


def _spelt(name: str) -> tuple[SideKind | None, str]:
    """Split a name such as `branch:main` into its kind and the rest."""
    kind, colon, rest = name.strip().partition(":")
    if colon:
        with contextlib.suppress(ValueError):
            return SideKind(kind), rest
    return None, name.strip()


def _select(connection: Connection, field: str, name: str, testbed: str | None) -> SideRuns:
    spelt, text = _spelt(name)
    matches: list[tuple[SideKind, list[Run]]] = []
    for kind in [spelt] if spelt else SideKind:
        try:
            if found := _find(connection, kind, text, testbed):
                matches.append((kind, found))
        except Refused as error:
            if not matches:
                raise type(error)(str(error), field) from None
    if not matches:
        raise NotFound(f"{MISSING[spelt].format(text)}: `speedgate runs` lists the runs", field)
    (kind, found), *others = matches
    notes = [
        f"{text} was read as a {kind}. For the {each}, write {each}:{text}." for each, _ in others
    ]
    if kind is not SideKind.RUN and len(found) == queries.MAX_RUNS:
        notes.append(f"Only the latest {queries.MAX_RUNS} runs of {text} were read.")
    kept = tuple(found) if kind is SideKind.RUN else _committed(connection, found)
    selection = SideRuns(name, kind, kept, tuple(notes))
    if testbed is not None and testbed not in selection.testbeds:
        known = ", ".join(filter(None, selection.testbeds)) or "none"
        raise NotFound(f"{text} has no run on {testbed}. Its machines: {known}", field)
    return selection


def _find(connection: Connection, kind: SideKind, text: str, testbed: str | None) -> list[Run]:
    if kind is SideKind.RUN:
        return _runs(connection, text)
    if kind is SideKind.COMMIT:
        return _commit(connection, text)
    # Return the branch even without a run on this testbed, so that the error can list its testbeds.
    found = queries.tip(connection, text, testbed)
    return found if found or testbed is None else queries.tip(connection, text, None)


def _runs(connection: Connection, text: str) -> list[Run]:
    if not RUN_IDS.fullmatch(text):
        return []
    ids = set(map(int, text.split(",")))
    if len(ids) > queries.MAX_RUNS:
        raise Refused(f"a side may have {queries.MAX_RUNS} runs")
    found = runs.by_id(connection, ids)
    if found and (unknown := ids - {each.id for each in found}):
        raise NotFound(f"there is no run {min(unknown)}: `speedgate runs` lists the runs")
    return found


def _commit(connection: Connection, text: str) -> list[Run]:
    found = queries.commits(connection, text)
    if not are_one_commit(found):
        if text not in found:
            known = ", ".join(sorted(found)[:LISTED])
            raise Refused(f"{text} could be several commits ({known}): give more of its digits")
        found = {text: found[text]}
    ids = sorted(each for own in found.values() for each in own)
    return runs.by_id(connection, ids[-queries.MAX_RUNS :]) if ids else []


def _committed(connection: Connection, found: list[Run]) -> tuple[Run, ...]:
    """Leave out runs of uncommitted changes, unless they alone have measured anything."""
    clean, dirty = ([each for each in found if each.dirty is flag] for flag in (False, True))
    if not (clean and dirty):
        return tuple(found)
    measured = queries.with_values(connection, [each.id for each in found])
    only_dirty = measured and measured.isdisjoint(each.id for each in clean)
    return tuple(dirty if only_dirty else clean)


RECENT_RUNS = 50
"""How far back to look for a run that has a suite in common."""


@dataclass(frozen=True)
class NearbyRuns:
    """The runs on the same testbed that a run would be compared with."""

    previous: Run | None = None
    """The run before it on its own branch."""
    base: Run | None = None
    """The default branch's run at or before its base commit; None if that is `previous`."""


def neighbours(database: Database, run: Run) -> NearbyRuns:
    if run.paired or not run.done:  # A paired run holds its own base.
        return NearbyRuns()
    with database.read() as connection:
        previous = _latest(connection, replace(run, base=None, base_date=None), run.branch)
        base = _latest(connection, run, DEFAULT_BRANCH)
    return NearbyRuns(previous, None if base == previous else base)


def _latest(connection: Connection, run: Run, branch: str) -> Run | None:
    earlier = BranchHistory(connection, run, branch).recent_runs(RECENT_RUNS)
    return next((each for each in earlier if set(each.suites) & set(run.suites)), None)
