"""Writes a program as C++: one loop for each shape, with no size or stride in the source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from . import toolchain
from .formulas import LIBRARY, TYPES
from .program import Program

_ELEMENTS = {"i32": "int", "i64": "int64", "f32": "float", "f64": "double"}
_ELEMENTARY = re.compile(r"exp|log|tanh|erf|sigmoid|gelu|silu|softplus|library_")


@dataclass(frozen=True)
class Loop:
    """Computes the values of one shape. The tuples list values by their numbers."""

    loads: tuple[int, ...]
    computes: tuple[int, ...]
    stores: tuple[int, ...]
    lanes: int
    cost: int
    """Roughly the work for one element, in additions."""


def schedule(program: Program) -> list[Loop]:
    """A value that is broadcast is computed beforehand, once for each of its own elements."""
    first = len(program.inputs)
    members: defaultdict[tuple[int, ...], list[int]] = defaultdict(list)
    for value in range(first, len(program.layouts)):
        shape = program.layouts[value].shape
        while shape[:1] == (1,):
            shape = shape[1:]
        members[shape].append(value)
    loops: list[Loop] = []
    needed = set(program.outputs)
    # A broadcast only ever adds dimensions that are not one, so consumers come first here.
    for shape in sorted(members, key=lambda shape: shape.count(1) - len(shape)):
        stores = [value for value in members[shape] if value in needed]
        live = set(stores)
        for value in reversed(members[shape]):
            if value in live:
                live.update(program.steps[value - first].operands)
        if stores:
            loads = live.difference(members[shape])
            needed |= loads
            widest = max(4, *(program.layouts[value].dtype.itemsize for value in live))
            lanes = toolchain.vector_bytes() // widest
            computes = tuple(sorted(live - loads))
            cost = sum(_cost(program.steps[value - first].code) for value in computes)
            loops.append(Loop(tuple(sorted(loads)), computes, tuple(stores), lanes, cost))
    return loops[::-1]


def _cost(code: str) -> int:
    return 12 if _ELEMENTARY.search(code) else 1


def source(program: Program, loops: list[Loop]) -> str:
    """The source of a library in which loop N is the function `loopN`."""
    bodies = "\n".join(_loop(program, loop, index) for index, loop in enumerate(loops))
    library = sorted(set(re.findall(r"library_(\w+)", bodies)))
    headers = [toolchain.read("vectors.h"), toolchain.read("maths.h")]
    return "\n".join([*headers, "namespace fused {", *map(_library_function, library), bodies, "}"])


def _loop(program: Program, loop: Loop, index: int) -> str:
    lanes, count = loop.lanes, len(loop.loads) + len(loop.stores)
    mask = "i32" if lanes * 4 == toolchain.vector_bytes() else "i64"
    lines = [
        f'extern "C" void loop{index}(char** rows, const int64* steps, const int64* masks,',
        "    int64 height, int64 width) {",
        *(f"using {alias} = Vector<{element}, {lanes}>;" for alias, element in _ELEMENTS.items()),
        f"using mask = {mask};",
        *(f"char* row{k} = rows[{k}];" for k in range(count)),
        *(f"const int64 mask{k} = masks[{k}];" for k in range(len(loop.loads))),
        "for (; height > 0; --height) {",
        "int64 i = 0;",
    ]
    # Several vectors at a time share the addressing and hide each other's latency. A long body
    # has little to gain, and would take long to compile.
    copies = 4 if loop.cost <= 24 else 2 if loop.cost <= 48 else 1
    if copies > 1:
        lines.append(f"for (; i + {copies * lanes} <= width; i += {copies * lanes}) {{")
        lines += [*_body(program, loop, copies), "}"]
    lines += [
        f"for (; i < width; i += {lanes}) {{",
        # No output overlaps an input, so a row's last vector may repeat part of the one before.
        f"if (i > width - {lanes}) i = width - {lanes};",
        *_body(program, loop, 1),
        "}",
        *(f"row{k} += steps[{k}];" for k in range(count)),
    ]
    return "\n".join([*lines, "}", "}"])


def _body(program: Program, loop: Loop, copies: int) -> Iterator[str]:
    """The statements for that many vectors from column `i` on, interleaved."""
    # Numbering from zero in each loop lets equal loops of different programs share a library.
    number = {value: n for n, value in enumerate((*loop.loads, *loop.computes))}
    kind = {value: TYPES[program.layouts[value].dtype] for value in number}
    suffix = {value: "_mask" if kind[value] == "mask" else "" for value in number}
    for (value, n), copy in product(number.items(), range(copies)):
        if n < len(loop.loads):
            column = f"(i & mask{n}) + {copy * loop.lanes}"
            code = f"load{suffix[value]}<{kind[value]}>(row{n}, {column})"
        else:
            step = program.steps[value - len(program.inputs)]
            code = step.code.format(*(f"v{number[operand]}_{copy}" for operand in step.operands))
        yield f"const auto v{n}_{copy} = {kind[value]}({code});"
    for (k, value), copy in product(enumerate(loop.stores, len(loop.loads)), range(copies)):
        yield f"store{suffix[value]}(row{k}, i + {copy * loop.lanes}, v{number[value]}_{copy});"


def _library_function(name: str) -> str:
    """Use the Sleef routine inside torch if there is one, and otherwise libm lane by lane."""
    routines = [f"Sleef_{name}{vector}_{LIBRARY[name]}" for vector in ("f8", "d4")]
    head = f"template <class V, class... Rest> INLINE V library_{name}(V x, Rest... rest)"
    if toolchain.vector_bytes() == 32 and all(map(toolchain.address_of, routines)):
        single, twice = (f"import_{routine}" for routine in routines)
        declarations = f'extern "C" {{ void *{single}, *{twice}; }}'
        return (
            f"{declarations}\n{head} {{ return call_routine<V>({single}, {twice}, x, rest...); }}"
        )
    return f"{head} {{ EACH_LANE(V, __builtin_{name}(x[i], rest[i]...)); }}"
