"""hyperfine's --export-json."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from speedgate.analysis.timing.spread import Spread
from speedgate.child.naming import scalar
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Number, Provenance, Record
from speedgate.model import BYTES, Status

TOOL = "hyperfine"


@dataclass
class HyperfineCommand:
    command: str
    mean: Number
    median: Number | None = None
    stddev: Number | None = None
    times: list[Number] | None = None
    memory_usage_byte: list[Number] | None = None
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
    commands = enumerate(shaped(HyperfineExport, source.json).results)
    records = [record for i, each in commands for record in _records(f"results.{i}", each)]
    return [Batch(Provenance(tool=TOOL), records)]


def _records(where: str, command: HyperfineCommand) -> Iterator[Record]:
    given = command.parameters | ({"parameter": command.parameter} if command.parameter else {})
    params = {key: scalar(str(value)) for key, value in given.items()}
    case = functools.partial(
        Record, where=where, suite=TOOL, name=command.command, params=dict(params)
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
    if command.memory_usage_byte and any(command.memory_usage_byte):  # Windows reports zeros.
        yield case(unit=BYTES, samples=tuple(zip(command.memory_usage_byte)))
