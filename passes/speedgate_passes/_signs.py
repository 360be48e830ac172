"""Gives a sum of like symbols its sign and other facts in constant time, from its prefix's.

A sum of distinct integers has the facts of any one of them: it is an integer, and it is positive
if they all are. sympy would visit every term again for each fact that it is asked about.
"""

import functools
import importlib
from typing import Any

from sympy import Add, Symbol

_KINDS: tuple[dict[str, bool], ...] = ({}, {"nonnegative": True}, {"positive": True})

_tables: dict[Any, Any] = {}
"""For the assumptions of each kind of size, all that sympy finds out about a sum of such sizes."""


@functools.cache
def facts_difference() -> str | None:
    """Fill the tables, or say why this sympy cannot use them."""
    tables = {}
    try:
        facts = importlib.import_module("sympy.core.assumptions")._assume_defined
        for sign in _KINDS:
            a, b, c = (Symbol(name, integer=True, **sign) for name in "abc")
            short, long = Add(a, b, evaluate=False), Add(a, b, c, evaluate=False)
            # With an answer for every fact, sympy never writes to the table, so sums can share it.
            if any(getattr(short, f"is_{fact}") != getattr(long, f"is_{fact}") for fact in facts):
                return "a trial gives another result"
            tables[a._assumptions0] = short._assumptions
    except Exception as error:
        return f"a trial raised {error!r}"
    _tables.update(tables)
    return None


def inherit_facts(total: Any, left: Any, right: Any) -> None:
    """`total` is `left + right`. Nothing is done unless both are like symbols or sums of those."""
    table = _table(left)
    if table is None or table is not _table(right) or type(total) is not Add:
        return
    # A repeated symbol would have a coefficient, and the sum might then be known to be even.
    if len(total._args) == (len(left._args) or 1) + (len(right._args) or 1):
        total._assumptions = table


def is_sum_of_like_symbols(expr: Any) -> bool:
    """True only for a sum that has inherited its facts."""
    return type(expr) is Add and any(expr._assumptions is table for table in _tables.values())


def _table(expr: Any) -> Any:
    if type(expr) is Symbol and _tables:
        return _tables.get(expr._assumptions0)
    return expr._assumptions if is_sum_of_like_symbols(expr) else None
