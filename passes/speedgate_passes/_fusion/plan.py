"""Decides where each value is kept, and packs the stages in the form that plan.h describes."""

import math
import struct
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch

from .program import Layout, Program
from .schedule import Loop
from .stages import BLOCK, LONGEST_ROW, Access, Nest, Stage, find_stages

_WORK_FOR_THREADS = 1 << 17
"""Elements times the work for each. Below it, waking the threads costs more than they save."""
_FEWEST_TO_REUSE = 1 << 12
"""For fewer elements, a new tensor is as cheap as a dead one."""
_SCRATCH = -1

_Dimension = tuple[int, list[int]]
"""A size, and each operand's stride in bytes."""


class Plan(NamedTuple):
    """The driver's tensors are the inputs, then the `fresh` ones, then the `reused` inputs."""

    packed: bytes
    fresh: list[Layout]
    reused: list[int]
    outputs: list[int]
    """Indexes into the driver's tensors."""


def make_plan(program: Program, bodies: Mapping[Loop, int], dead: Collection[int]) -> Plan:
    """`bodies` has each loop's address, in order. Outputs may overwrite the `dead` inputs."""
    layouts, inputs = program.layouts, range(len(program.inputs))
    stages = find_stages(program, list(bodies))
    scratch = _scratch_values(program, stages)
    reused = _reusable(program, [nest for stage in stages for nest in stage.nests], dead)
    written = {a.base for stage in stages for nest in stage.nests for a in nest.writes}
    fresh = sorted(written - scratch - reused.keys())
    slots = {value: slot for slot, value in enumerate((*inputs, *fresh, *reused))}
    words = [len(slots), *(_bytes(layouts[value]) * (value in fresh) for value in slots)]
    words.append(len(stages))
    for stage in stages:
        words += _StagePacker(stage, layouts, slots, reused, bodies).words()
    packed = struct.pack(f"{len(words)}q", *words)
    outputs = [slots[value] for value in program.outputs]
    return Plan(packed, [layouts[value] for value in fresh], list(reused.values()), outputs)


def _bytes(layout: Layout) -> int:
    return layout.elements * layout.dtype.itemsize


def _scratch_values(program: Program, stages: Sequence[Stage]) -> set[int]:
    """The values that only one stage knows. One block of each is all that ever exists."""
    users = defaultdict(set)
    for index, stage in enumerate(stages):
        for nest in stage.nests:
            for access in nest.accesses:
                users[access.base].add(index)
    return {
        access.base
        for stage in stages
        for nest in stage.nests
        for access in nest.writes
        if len(users[access.base]) == 1
        and access.base not in program.outputs
        and not nest.reduces_columns
        and (stage.rows == 1 or program.layouts[access.base].is_contiguous())
    }


def _reusable(program: Program, nests: Sequence[Nest], dead: Collection[int]) -> dict[int, int]:
    """Pair outputs with dead inputs, each element of which is read before it is overwritten."""
    pairs: dict[int, int] = {}
    for source in dead:
        layout = program.layouts[source]
        if layout.elements < _FEWEST_TO_REUSE:
            continue
        reads = [(n, a) for n, nest in enumerate(nests) for a in nest.reads if a.base == source]
        if not reads or any(a.value != source or not all(a.strides) for _, a in reads):
            continue
        candidates = (
            value
            for nest in nests[reads[-1][0] :]
            if _may_overwrite(nest.loop, program)
            for value in nest.loop.stores
            if value in program.outputs and value not in pairs
        )
        output = next((value for value in candidates if program.layouts[value] == layout), None)
        if output is not None:
            pairs[output] = source
    return pairs


def _may_overwrite(loop: Loop, program: Program) -> bool:
    # A loop that overwrites its input must store each element once, and bools are always stored a
    # whole vector at a time.
    dtypes = [program.layouts[value].dtype for value in loop.stores]
    return not loop.reduce and torch.bool not in dtypes


class _StagePacker:
    def __init__(
        self,
        stage: Stage,
        layouts: Sequence[Layout],
        slots: Mapping[int, int],
        in_place: Collection[int],
        bodies: Mapping[Loop, int],
    ) -> None:
        self.stage, self.layouts, self.slots = stage, layouts, slots
        self.in_place, self.bodies = in_place, bodies
        bounds = stage.bounds()
        self.bounds = bounds[:0:-1] or [1]
        self.sizes = [b // a for a, b in pairwise(bounds)][::-1] or [1]
        """The dimensions that count the rows, innermost first. Blocks are cut from the first."""
        # The totals of columns are read and written once for each block.
        fewest = 8 if any(nest.reduces_columns for nest in stage.nests) else 1
        most = max(BLOCK // stage.row_length, min(fewest, LONGEST_ROW // stage.row_length), 1)
        blocks = -(-self.sizes[0] // most)
        self.height = -(-self.sizes[0] // blocks)
        self.scratch_bytes = 0
        self.offsets = self._allocate()

    def words(self) -> list[int]:
        nests = self.stage.nests
        whole, rest = divmod(self.sizes[0], self.height)
        loops = [word for nest in nests for word in self._loop(nest, self.height)]
        shorter = [word for nest in nests for word in self._loop(nest, rest)] if rest else []
        threaded = sum(map(_work, nests)) >= _WORK_FOR_THREADS
        fields = [threaded, self.scratch_bytes, len(nests), len(self.sizes)]
        fields += [whole + (rest > 0), *self.sizes[1:]]
        start = 2 + len(fields)
        last_block = start + len(loops) if rest else start
        return [start + len(loops) + len(shorter), last_block, *fields, *loops, *shorter]

    def _allocate(self) -> dict[int, int]:
        """Place scratch values and the totals of columns. A finished value's room is used again."""
        last_use = {a.base: nest for nest in self.stage.nests for a in nest.accesses}
        offsets: dict[int, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)
        for nest in self.stage.nests:
            for base in [access.base for access in nest.writes]:
                if nest.reduces_columns:
                    offsets[base] = self._reserve(8 * self.layouts[base].elements)
                elif base not in self.slots and base not in offsets:
                    size = self._block_bytes(base)
                    offsets[base] = free[size].pop() if free[size] else self._reserve(size)
            for base in {access.base for access in nest.reads}.difference(self.slots):
                if last_use[base] is nest:
                    free[self._block_bytes(base)].append(offsets[base])
        return offsets

    def _block_bytes(self, value: int) -> int:
        return _bytes(self.layouts[value]) // self.stage.rows * self.height

    def _reserve(self, size: int) -> int:
        # The extra cache lines keep buffers from lying a multiple of 4 KiB apart.
        start = self.scratch_bytes
        self.scratch_bytes += (size + 63) // 64 * 64 + 192
        return start

    def _loop(self, nest: Nest, height: int) -> list[int]:
        loop, cut, accesses = nest.loop, nest.cuts[self.stage.rows], nest.accesses
        items = [self.layouts[access.value].dtype.itemsize for access in accesses]
        outer = [self._row_strides(nest, access) for access in accesses]
        elements = math.prod(nest.shape[cut:]) * height
        totals, divisor = -1, 1.0
        if reduce := loop.reduce:
            width = math.prod(self.layouts[loop.loads[0]].shape[reduce.split :])
            dimensions = [(size, [0] * len(accesses)) for size in (width, elements // width)]
            if not reduce.per_row:
                totals = self.offsets[loop.stores[0]]
            if reduce.correction is not None:
                count = width if reduce.per_row else nest.elements // width
                divisor = max(count - reduce.correction, 0)
        else:
            inner = [
                (nest.shape[d], [a.strides[d] for a in accesses]) for d in range(len(nest.shape))
            ]
            dimensions = _tile_order([(height, [each[0] for each in outer]), *inner[cut:]], items)
        threaded = _work(nest) // nest.elements * elements >= _WORK_FOR_THREADS
        in_place_mask = -1 if any(value in self.in_place for value in loop.stores) else 0
        code = (0, self.bodies[loop]) if reduce else (self.bodies[loop], 0)
        words = [*code, loop.lanes, threaded, in_place_mask, totals]
        words += struct.unpack("q", struct.pack("d", divisor))
        words += [len(nest.reads), len(accesses), len(dimensions), len(self.sizes)]
        words += [size for size, _ in dimensions]
        for k, (access, item, steps) in enumerate(zip(accesses, items, outer, strict=True)):
            if access.base in self.slots:
                slot, offset = self.slots[access.base], 0
                steps = [steps[0] * self.height, *steps[1:]]
            else:
                slot, offset, steps = _SCRATCH, self.offsets[access.base], [0] * len(steps)
            words += [slot, offset + access.offset * item, item]
            words += [*(strides[k] for _, strides in dimensions), *(item * n for n in steps)]
        return words

    def _row_strides(self, nest: Nest, access: Access) -> list[int]:
        """An access's strides along `self.sizes`, which may divide the nest's dimensions."""
        strides, d, rows = [], nest.cuts[self.stage.rows] - 1, self.stage.rows
        if d < 0:
            return [0]
        for bound in self.bounds:
            if bound <= rows // nest.shape[d]:
                rows, d = rows // nest.shape[d], d - 1
            strides.append(access.strides[d] * (rows // bound))
        return strides


def _work(nest: Nest) -> int:
    return nest.elements * (len(nest.reads) + len(nest.writes) + nest.loop.cost)


def _tile_order(dimensions: Sequence[_Dimension], items: Sequence[int]) -> list[_Dimension]:
    """Sort dimensions by the last operand's strides, merge them, and turn strides into bytes."""
    merged: list[_Dimension] = []
    for size, steps in sorted(dimensions, key=lambda dimension: dimension[1][-1]):
        if size == 1:
            continue
        strides = [step * item for step, item in zip(steps, items, strict=True)]
        if merged and strides == [merged[-1][0] * stride for stride in merged[-1][1]]:
            merged[-1] = merged[-1][0] * size, merged[-1][1]
        else:
            merged.append((size, strides))
    inner, *outer = merged or [(1, list(items))]
    if len(outer) > 1:
        # A tile spans two dimensions. The second is best the one along which a transposed operand
        # is contiguous, and must not leave the tile tiny.
        def merit(dimension: _Dimension) -> tuple[int, int]:
            size, strides = dimension
            turned = sum(a > b == item for a, b, item in zip(inner[1], strides, items, strict=True))
            return turned, min(size * inner[0], 256)

        outer.insert(0, outer.pop(outer.index(max(outer, key=merit))))
    return [inner, *(outer or [(1, [0] * len(items))])]
