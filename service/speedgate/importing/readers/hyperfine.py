"""hyperfine's --export-json."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from speedgate.analysis.timing.spread import Spread
from speedgate.child.naming import scalar
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Figure, Provenance, Record
from speedgate.model import BYTES, Status

TOOL = "hyperfine"


@dataclass
class HyperfineCommand:
    command: str
    mean: Figure
    median: Figure | None = None
    stddev: Figure | None = None
    times: list[Figure] | None = None
    memory_usage_byte: list[Figure] | None = None
    exit_codes: list[int | None] = field(default_factory=list)
    parameters: dict[str, str | int | float] = field(default_factory=dict)
    parameter: str | None = None
    """Early versions of hyperfine had one parameter, without a name."""


@dataclass
class HyperfineExport:
    results: list[HyperfineCommand]


def read(source: Source) -> list[Batch] | None:
    if not (source.first_has("results", "command") or source.json == {"results": []}):
        return None
    commands = shaped(HyperfineExport, source.json).results
    # The memory figure is the most that any command so far has used. Only a lone command's is sure
    # to be its own.
    alone = len(commands) == 1
    if not alone and any(any(each.memory_usage_byte or ()) for each in commands):
        source.notes.append(
            "memory is left out, since hyperfine gives the maximum over all earlier commands: "
            "to judge it, export each command to its own file"
        )
    records = [
        record
        for index, each in enumerate(commands)
        for record in _records(f"results.{index}", each, with_memory=alone)
    ]
    return [Batch(Provenance(tool=TOOL), records)]


def _records(where: str, command: HyperfineCommand, *, with_memory: bool) -> Iterator[Record]:
    given = command.parameters | ({"parameter": command.parameter} if command.parameter else {})
    params = {key: scalar(str(value)) for key, value in given.items()}
    case = functools.partial(
        Record, where=where, suite=TOOL, name=command.command, params=dict(params), benchmark=where
    )
    # With --ignore-failure a failed command is timed like any other.
    if codes := [code for code in command.exit_codes if code != 0]:
        how = "was killed by a signal" if codes[0] is None else f"exited with {codes[0]}"
        message = f"it {how} ({len(codes)} of {len(command.exit_codes)} runs failed)"
        yield case(status=Status.FAILED, message=message)
        return
    deviation = command.stddev
    yield case(
        value=command.mean if command.median is None else command.median,
        samples=tuple(zip(command.times or ())),
        spread=Spread(deviation, deviation / command.mean) if deviation and command.mean else None,
    )
    memory = command.memory_usage_byte or []
    if with_memory and any(memory):  # Windows reports zeros.
        yield case(unit=BYTES, samples=tuple(zip(memory)))
