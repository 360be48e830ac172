"""Divides a program into loops. The division holds for all inputs of one pattern."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import cast

from . import toolchain
from .program import Pointwise, Program, Reduce

_ELEMENTARY = re.compile(r"exp|log|tanh|erf|sigmoid|gelu|silu|softplus|library_")


@dataclass(frozen=True)
class Loop:
    """Computes pointwise values of one shape, or one reduction. The tuples number the values."""

    loads: tuple[int, ...]
    computes: tuple[int, ...]
    stores: tuple[int, ...]
    lanes: int = 0
    cost: int = 1
    """Roughly the work for one element, in additions."""
    reduce: Reduce | None = None


def schedule(program: Program) -> list[Loop]:
    """The loops, each after those whose results it reads.

    Values pass within a loop in registers, and between loops in memory. So a value that is
    broadcast is computed beforehand, once for each of its own elements.
    """
    program = _with_dot_products(program)
    # How many rounds of loops must follow each value. Every value is computed as late as it can be.
    depth = dict.fromkeys(program.outputs, 0)
    pointwise: defaultdict[tuple[int, tuple[int, ...]], list[int]] = defaultdict(list)
    reductions = []
    for value in reversed(range(len(program.inputs), len(program.layouts))):
        step = program.step(value)
        if value not in depth or step is None:
            continue
        for operand in step.operands:
            waits = isinstance(step, Pointwise) and not _share_loop(program, operand, value)
            depth[operand] = max(depth.get(operand, 0), depth[value] + waits)
        if isinstance(step, Pointwise):
            pointwise[depth[value], _loop_shape(program, value)].append(value)
        elif isinstance(step, Reduce):
            reductions.append(Loop(step.operands, (value,), (value,), reduce=step))
    home = {value: key for key, members in pointwise.items() for value in members}
    stored = set(program.outputs)
    for value in depth:
        if step := program.step(value):
            stored.update(each for each in step.operands if home.get(each) != home.get(value))
    loops = [_pointwise_loop(program, members[::-1], stored) for members in pointwise.values()]
    # Within a round, the reductions come last, in the program's order.
    return sorted(loops[::-1] + reductions[::-1], key=lambda loop: -depth[loop.stores[0]])


def _with_dot_products(program: Program) -> Program:
    """Let a sum multiply its operands itself, where that saves storing the products."""
    uses = Counter(operand for step in program.steps for operand in set(step.operands))
    uses.update(program.outputs)
    steps = list(program.steps)
    for index, step in enumerate(steps):
        if not isinstance(step, Reduce) or step.operation != "sum" or uses[step.operands[0]] > 1:
            continue
        product, layout = program.step(step.operands[0]), program.layouts[step.operands[0]]
        if not isinstance(product, Pointwise) or product.code not in ("{0} * {1}", "{0} * {0}"):
            continue
        factors = product.operands
        in_registers = {
            f for f in factors if uses[f] == 1 and isinstance(program.step(f), Pointwise)
        }
        alike = all(program.layouts[factor][:2] == layout[:2] for factor in factors)
        if (
            alike
            and len(in_registers) < 2
            and all(program.layouts[f].is_contiguous() for f in factors)
        ):
            steps[index] = step._replace(operands=(factors[0], factors[-1]))
    return replace(program, steps=tuple(steps))


def _share_loop(program: Program, operand: int, value: int) -> bool:
    same_shape = _loop_shape(program, operand) == _loop_shape(program, value)
    return same_shape and isinstance(program.step(operand), Pointwise)


def _loop_shape(program: Program, value: int) -> tuple[int, ...]:
    shape = program.layouts[value].shape
    while shape[:1] == (1,):
        shape = shape[1:]
    return shape


def _pointwise_loop(program: Program, members: list[int], stored: set[int]) -> Loop:
    steps = [cast(Pointwise, program.step(value)) for value in members]
    loads = sorted({operand for step in steps for operand in step.operands}.difference(members))
    widest = max(4, *(program.layouts[value].dtype.itemsize for value in (*loads, *members)))
    return Loop(
        tuple(loads),
        tuple(members),
        tuple(value for value in members if value in stored),
        lanes=toolchain.vector_bytes() // widest,
        cost=sum(map(cost, steps)),
    )


def cost(step: Pointwise) -> int:
    return 12 if _ELEMENTARY.search(step.code) else 1
