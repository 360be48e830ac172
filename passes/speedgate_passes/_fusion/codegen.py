"""Writes a program's loops as C++, with no size or stride in the source."""

import re
from collections.abc import Iterator
from itertools import product
from typing import cast

import torch

from . import toolchain
from .formulas import LIBRARY, TYPES
from .program import Pointwise, Program, Reduce
from .schedule import Loop

_ELEMENTS = {"i32": "int", "i64": "int64", "f32": "float", "f64": "double"}


def locate(program: Program, loops: list[Loop]) -> dict[Loop, tuple[str, str]]:
    """For each loop, the source of a library and the loop's name in it.

    The pointwise loops share a library. Each kind of reduction has its own, for all programs.
    """
    pointwise = [loop for loop in loops if not loop.reduce]
    shared = _pointwise_source(program, pointwise)
    return {
        loop: (_reduction_source(loop.reduce, program.layouts[loop.stores[0]].dtype), "reducer")
        if loop.reduce
        else (shared, f"loop{pointwise.index(loop)}")
        for loop in loops
    }


def _reduction_source(reduce: Reduce, dtype: torch.dtype) -> str:
    operation, of_products = f"k{reduce.operation.title()}", int(len(reduce.operands) == 2)
    kind = f"Reduction<{operation}, {_ELEMENTS[TYPES[dtype]]}, {of_products}>"
    export = f'extern "C" const Reducer reducer = {kind}::kReducer;'
    return toolchain.read("vectors.h", "plan.h", "reductions.h") + export


def _pointwise_source(program: Program, loops: list[Loop]) -> str:
    bodies = "\n".join(_loop(program, loop, index) for index, loop in enumerate(loops))
    library = sorted(set(re.findall(r"library_(\w+)", bodies)))
    headers = toolchain.read("vectors.h", "maths.h")
    return "\n".join([headers, "namespace fused {", *map(_library_function, library), bodies, "}"])


def _loop(program: Program, loop: Loop, index: int) -> str:
    lanes, count = loop.lanes, len(loop.loads) + len(loop.stores)
    mask = "i32" if lanes * 4 == toolchain.vector_bytes() else "i64"
    lines = [
        f'extern "C" void loop{index}(char** rows, const int64* steps, const int64* masks,',
        "    int64 height, int64 width, int64 in_place) {",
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
        lines += [*_body(program, loop, copies, may_overlap=False), "}"]
    lines += [
        f"for (; i < width; i += {lanes}) {{",
        # A row's last vector moves back to end with the row, and so repeats some lanes.
        f"const int64 repeated = i > width - {lanes} ? i - (width - {lanes}) : 0;",
        "i -= repeated;",
        *_body(program, loop, 1, may_overlap=True),
        "}",
        *(f"row{k} += steps[{k}];" for k in range(count)),
    ]
    return "\n".join([*lines, "}", "}"])


def _body(program: Program, loop: Loop, copies: int, may_overlap: bool) -> Iterator[str]:
    """The statements for that many vectors from column `i` on, interleaved."""
    # Numbering from zero in each loop lets equal loops of different programs share a library.
    number = {value: n for n, value in enumerate((*loop.loads, *loop.computes))}
    kind = {value: TYPES[program.layouts[value].dtype] for value in number}
    suffix = {value: "_mask" if kind[value] == "mask" else "" for value in number}
    for (value, n), copy in product(number.items(), range(copies)):
        if n < len(loop.loads):
            column = f"(i + {copy * loop.lanes}) & mask{n}"
            code = f"load{suffix[value]}<{kind[value]}>(row{n}, {column})"
        else:
            step = cast(Pointwise, program.step(value))
            code = step.code.format(*(f"v{number[operand]}_{copy}" for operand in step.operands))
        yield f"const auto v{n}_{copy} = {kind[value]}({code});"
    for (k, value), copy in product(enumerate(loop.stores, len(loop.loads)), range(copies)):
        place = f"row{k}, i + {copy * loop.lanes}, v{number[value]}_{copy}"
        if may_overlap and not suffix[value]:
            yield f"store_after({place}, repeated & in_place);"
        else:
            yield f"store{suffix[value]}({place});"


def _library_function(name: str) -> str:
    """Use the Sleef routine inside torch if there is one, and otherwise libm lane by lane."""
    size = toolchain.vector_bytes()
    routines = [f"Sleef_{name}{v}_{LIBRARY[name]}" for v in (f"f{size // 4}", f"d{size // 8}")]
    head = f"template <class V, class... Rest> INLINE V library_{name}(V x, Rest... rest)"
    if size >= 32 and all(map(toolchain.address_of, routines)):
        single, twice = (f"import_{routine}" for routine in routines)
        declarations = f'extern "C" {{ void *{single}, *{twice}; }}'
        return (
            f"{declarations}\n{head} {{ return call_routine<V>({single}, {twice}, x, rest...); }}"
        )
    return f"{head} {{ EACH_LANE(V, __builtin_{name}(x[i], rest[i]...)); }}"
