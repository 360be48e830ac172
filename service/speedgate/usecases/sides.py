"""Resolve the two names of a comparison to runs."""

import contextlib
import re
from dataclasses import dataclass, replace

import sqlalchemy as sa

from speedgate.model import NotFound, Refused, Run, SideKind, same_commit
from speedgate.store import runs, sides

RUN_IDS = re.compile(r"[1-9][0-9]{0,18}(,[1-9][0-9]{0,18})*")
LISTED = 5
MISSING = {
    SideKind.RUN: "there is no run {}",
    SideKind.BRANCH: "no run of the branch {} has finished",
    SideKind.COMMIT: "no run at the commit {} has finished",
    None: "{} is not a run's id, nor a branch or commit with a finished run",
}


@dataclass(frozen=True)
class Selection:
    """The runs that a name stands for: one or more, newest first."""

    name: str
    kind: SideKind
    runs: tuple[Run, ...]
    notes: tuple[str, ...] = ()

    @property
    def testbeds(self) -> list[str | None]:
        return list(dict.fromkeys(each.testbed for each in self.runs))

    def on(self, testbed: str | None) -> "Selection":
        kept = [each for each in self.runs if each.testbed == testbed]
        if self.kind is not SideKind.RUN:
            # A paired run's time was taken beside its base, and enters no history.
            kept = [each for each in kept if not each.paired] or kept
        return replace(self, runs=tuple(kept))


@dataclass(frozen=True)
class Sides:
    """Each side's runs are of one testbed."""

    base: Selection
    head: Selection
    testbeds: tuple[str, ...]
    """Those that both sides have."""
    paired: bool = False
    """Both are the same paired runs, which measured them interleaved."""


def resolve(connection: sa.Connection, base_name: str, head_name: str, bed: str | None) -> Sides:
    """On the testbed `bed`; or on one that both sides have, if there is any."""
    head = _select(connection, "head", head_name, bed)
    try:
        base = _select(connection, "base", base_name, bed)
    except NotFound:
        # A paired run's base need not have a run of its own.
        kind, commit = _spelt(base_name)
        if kind in (None, SideKind.COMMIT) and (pairs := _pairs(head, commit, bed)):
            return replace(pairs, base=Selection(base_name, SideKind.COMMIT, pairs.head.runs))
        raise
    if bed is None and not _shared(base, head):
        base = _caught_up(connection, base, head)
    if bed is None and not _shared(base, head):
        head = _caught_up(connection, head, base)
    shared = _shared(base, head)
    bed = bed or next(iter(shared), None)
    base, head = (each.on(bed or each.runs[0].testbed) for each in (base, head))
    twice = base.kind is head.kind is SideKind.RUN and base.runs == head.runs
    paired = twice and all(each.paired for each in head.runs)
    at_base = (each.paired and same_commit(base.runs[0].commit, each.base) for each in head.runs)
    if base.kind is not SideKind.RUN and all(at_base):
        base, paired = replace(base, runs=head.runs), True
        shared = shared or _shared(base, head)
    return Sides(base, head, tuple(sorted(shared)), paired)


def _pairs(head: Selection, commit: str, testbed: str | None) -> Sides | None:
    """Head's runs that were measured interleaved with `commit`."""
    found = tuple(each for each in head.runs if each.paired and _names(commit, each.base))
    if not found:
        return None
    head = replace(head, runs=found)
    testbeds = tuple(sorted(filter(None, head.testbeds)))
    if testbed is not None and testbed not in testbeds:
        return None
    head = head.on(testbed or found[0].testbed)
    return Sides(head, head, testbeds, paired=True)


def _names(name: str, commit: str | None) -> bool:
    text = name.lower()
    abbreviates = runs.ABBREVIATION.fullmatch(text) and (commit or "").startswith(text)
    return same_commit(name, commit) or bool(abbreviates)


def _shared(base: Selection, head: Selection) -> list[str]:
    """The testbed of head's newest run comes first."""
    theirs = set(base.testbeds)
    return [each for each in head.testbeds if each and each in theirs]


def _caught_up(connection: sa.Connection, side: Selection, other: Selection) -> Selection:
    """A branch's latest commit may not have reached the other side's testbeds yet."""
    if side.kind is SideKind.BRANCH:
        for testbed in filter(None, other.testbeds):
            if found := sides.tip(connection, side.runs[0].branch, testbed):
                note = f"{side.runs[0].branch} has later runs, but only on other testbeds."
                return replace(side, runs=_committed(found), notes=(*side.notes, note))
    return side


def _spelt(name: str) -> tuple[SideKind | None, str]:
    """The kind that a name spells out, and the rest of it."""
    kind, colon, rest = name.strip().partition(":")
    if colon:
        with contextlib.suppress(ValueError):
            return SideKind(kind), rest
    return None, name.strip()


def _select(connection: sa.Connection, field: str, name: str, testbed: str | None) -> Selection:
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
    if kind is not SideKind.RUN and len(found) == sides.MAX_RUNS:
        notes.append(f"Only the latest {sides.MAX_RUNS} runs of {text} were read.")
    kept = tuple(found) if kind is SideKind.RUN else _committed(found)
    selection = Selection(name, kind, kept, tuple(notes))
    if testbed is not None and testbed not in selection.testbeds:
        known = ", ".join(filter(None, selection.testbeds)) or "none"
        raise NotFound(f"{text} has no run on {testbed}. Its testbeds: {known}", field)
    return selection


def _find(connection: sa.Connection, kind: SideKind, text: str, testbed: str | None) -> list[Run]:
    if kind is SideKind.RUN:
        return _runs(connection, text)
    if kind is SideKind.COMMIT:
        return _commit(connection, text)
    # Without a run on the testbed it is still the branch, and the caller lists those that it has.
    found = sides.tip(connection, text, testbed)
    return found if found or testbed is None else sides.tip(connection, text, None)


def _runs(connection: sa.Connection, text: str) -> list[Run]:
    if not RUN_IDS.fullmatch(text):
        return []
    ids = set(map(int, text.split(",")))
    if len(ids) > sides.MAX_RUNS:
        raise Refused(f"a side may have {sides.MAX_RUNS} runs")
    found = runs.by_id(connection, ids)
    if found and (unknown := ids - {each.id for each in found}):
        raise NotFound(f"there is no run {min(unknown)}: `speedgate runs` lists the runs")
    return found


def _commit(connection: sa.Connection, text: str) -> list[Run]:
    found = sides.commits(connection, text)
    longest = max(found, key=len, default="").lower()
    if not all(longest.startswith(each.lower()) for each in found):
        if text not in found:
            known = ", ".join(sorted(found)[:LISTED])
            raise Refused(f"{text} could be several commits ({known}): give more of its digits")
        found = {text: found[text]}
    ids = sorted(each for own in found.values() for each in own)
    return runs.by_id(connection, ids[-sides.MAX_RUNS :]) if ids else []


def _committed(found: list[Run]) -> tuple[Run, ...]:
    """Runs of uncommitted changes stand for a commit only where there are no others."""
    return tuple([each for each in found if not each.dirty] or found)
