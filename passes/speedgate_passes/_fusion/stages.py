"""Finds the loops that can take turns on a few rows at a time, so that those stay in the cache.

A layer norm of a 2048 x 128 matrix has several loops. As one stage, they all run on rows 0 to 63,
then on rows 64 to 127, and so on. Main memory sees the input and the output once each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple

from .program import Concat, Layout, Program, View, contiguous_strides
from .schedule import Loop

BLOCK = 8192
"""How many elements of each value a block should hold."""
LONGEST_ROW = 1 << 16
"""Loops are not joined if that makes a row longer than this, since it would leave the cache."""


class Access(NamedTuple):
    """How a loop reads or writes a value. The offset and the strides count elements."""

    value: int
    base: int
    """The value that owns the memory: another one for a view, or for a piece of a concatenation."""
    offset: int
    strides: tuple[int, ...]
    """One for each dimension of the loop; 0 where the value is broadcast or reduced."""


@dataclass(frozen=True, eq=False)
class Nest:
    """A loop with its sizes, none of which is one."""

    loop: Loop
    shape: tuple[int, ...]
    reads: list[Access]
    writes: list[Access]
    cuts: dict[int, int]
    """Each number of rows that it can be cut into, and how many dimensions then count the rows."""

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def accesses(self) -> list[Access]:
        return self.reads + self.writes

    @property
    def reduces_columns(self) -> bool:
        return self.loop.reduce is not None and not self.loop.reduce.per_row


@dataclass(frozen=True)
class Stage:
    """Row r of any of its nests needs only row r of the others."""

    nests: list[Nest]
    rows: int

    @property
    def row_length(self) -> int:
        return max(nest.elements for nest in self.nests) // self.rows

    def bounds(self) -> list[int]:
        """The running products of the dimensions that count the rows, in all of its nests."""
        products = (accumulate(nest.shape[: nest.cuts[self.rows]], mul) for nest in self.nests)
        return sorted({1, *(product for each in products for product in each)})


def find_stages(program: Program, loops: Sequence[Loop]) -> list[Stage]:
    places = _places(program)
    stages: list[Stage] = []
    for loop in loops:
        _insert(stages, _nest(loop, program.layouts, places), program.layouts)
    # A lone pointwise loop is better cut into tiles, which follow its strides.
    return [
        stage if len(stage.nests) > 1 or stage.nests[0].loop.reduce else Stage(stage.nests, 1)
        for stage in stages
    ]


def _insert(stages: list[Stage], nest: Nest, layouts: Sequence[Layout]) -> None:
    needs = {access.base for access in nest.reads}
    ready = max((n for n, stage in enumerate(stages) if needs & _written(stage.nests)), default=-1)
    alone = _best_stage([nest], layouts)
    for index in range(max(ready, 0), len(stages)):
        stage = stages[index]
        # A column's total is known only when its stage is over.
        if needs & _written([each for each in stage.nests if each.reduces_columns]):
            continue
        joined = _best_stage([*stage.nests, nest], layouts)
        if joined.row_length <= max(LONGEST_ROW, min(stage.row_length, alone.row_length)):
            stages[index] = joined
            return
    # Small loops go first, so that one such as `1 + weight` does not come between two large ones.
    index = ready + 1
    while index < len(stages) and stages[index].row_length * stages[index].rows <= nest.elements:
        index += 1
    stages.insert(index, alone)


def _written(nests: Sequence[Nest]) -> set[int]:
    return {access.base for nest in nests for access in nest.writes}


def _best_stage(nests: list[Nest], layouts: Sequence[Layout]) -> Stage:
    """Cut the nests into the longest rows that fit a block, or else into the shortest there are."""
    best, written = Stage(nests, 1), _written([n for n in nests if not n.reduces_columns])
    for rows in sorted(set(nests[0].cuts).intersection(*(nest.cuts for nest in nests)))[1:]:
        if best.row_length <= BLOCK:
            break
        stage = Stage(nests, rows)
        if all(b % a == 0 for a, b in pairwise(stage.bounds())) and all(
            _stays_in_row(access, nest, rows, layouts[access.base])
            for nest in nests
            for access in nest.accesses
            if access.base in written
        ):
            best = stage
    return best


def _stays_in_row(access: Access, nest: Nest, rows: int, base: Layout) -> bool:
    """Whether the nest's row r touches only row r of the memory behind an access."""
    cut = nest.cuts[rows]
    if access.value == access.base:
        return all(access.strides[:cut])
    length, rest = divmod(base.elements, rows)
    inner = zip(nest.shape[cut:], access.strides[cut:], strict=True)
    return (
        not rest
        and base.is_contiguous()
        and access.strides[:cut] == tuple(length * n for n in contiguous_strides(nest.shape[:cut]))
        and access.offset + sum((size - 1) * stride for size, stride in inner) < length
    )


def _places(program: Program) -> list[tuple[int, int]]:
    """Each value's base, and its offset there."""
    places = [(value, 0) for value in range(len(program.layouts))]
    for value, step in enumerate(program.steps, len(program.inputs)):
        if isinstance(step, View):
            base, offset = places[step.operands[0]]
            places[value] = base, offset + step.offset
        elif isinstance(step, Concat):
            start = 0
            for piece in step.operands:
                places[piece] = value, start * program.layouts[value].strides[step.dim]
                start += program.layouts[piece].shape[step.dim]
    return places


def _nest(loop: Loop, layouts: Sequence[Layout], places: Sequence[tuple[int, int]]) -> Nest:
    whole = layouts[loop.loads[0] if loop.reduce else loop.stores[0]].shape
    dims = [d - len(whole) for d, size in enumerate(whole) if size > 1]
    shape = tuple([whole[d] for d in dims])

    def access(value: int) -> Access:
        _, sizes, strides, _ = layouts[value]
        along = [strides[d] if -d <= len(sizes) and sizes[d] > 1 else 0 for d in dims]
        return Access(value, *places[value], tuple(along))

    if loop.reduce:
        split = deepest = sum(size > 1 for size in whole[: loop.reduce.split])
        if loop.reduce.per_row:
            strides = contiguous_strides(shape[:split]) + (0,) * len(shape[split:])
        else:
            strides = (0,) * split + contiguous_strides(shape[split:])
        writes = [Access(loop.stores[0], loop.stores[0], 0, strides)]
    else:
        writes = list(map(access, loop.stores))
        # A cut at or below the dimension that is innermost in memory would scatter each row.
        deepest = min(_innermost(each.strides) for each in writes)
        deepest = len(shape) if deepest == len(shape) - 1 else deepest
    cuts = {math.prod(shape[:cut]): cut for cut in range(deepest + 1)}
    return Nest(loop, shape, list(map(access, loop.loads)), writes, cuts)


def _innermost(strides: Sequence[int]) -> int:
    return strides.index(min(strides)) if strides else 0
