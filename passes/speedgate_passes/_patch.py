"""Routes torch's SymInt addition through `add`, and puts the shortcuts in place."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType
from typing import Any
from unittest import mock
from weakref import WeakValueDictionary

import torch
from sympy import Add, Expr
from torch._C._dynamo import eval_frame
from torch._dynamo import convert_frame
from torch.fx.experimental import proxy_tensor, sym_node
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from ._shortcuts import usable_shortcuts
from ._signs import inherit_facts
from ._sums import linear_sum

_HOOK = "_optimized_add"
_PARAMETERS = ["lhs", "rhs", "lhs_is_optimized_summation", "rhs_is_optimized_summation"]
_INTERNALS = {
    sym_node: [_HOOK],
    proxy_tensor: ["disable_proxy_modes_tracing"],
    convert_frame: ["compile_lock", "input_codes"],
    eval_frame: ["_debug_get_cache_entry_list", "reset_code"],
    torch.compiler.config: ["cache_key_tag"],
}
_TAG = "+speedgate_passes.patch_torch"


def _add(
    lhs: Any,
    rhs: Any,
    lhs_is_optimized_summation: bool = False,
    rhs_is_optimized_summation: bool = False,
) -> tuple[bool, Expr]:
    # torch's flag says "a sum of distinct symbols", and stays set when a symbol is replaced. It is
    # never read here, and never set, because a result may outlive the patch.
    total = linear_sum(lhs, rhs)
    if total is None:
        # torch falls back on Add, which accepts operands whose `+` raises, such as nested ints.
        total = Add(lhs, rhs)
    inherit_facts(total, lhs, rhs)
    return False, total


class _Patch:
    """The one patch of this process, in place while any thread is inside `patch_torch`."""

    def __init__(self) -> None:
        self._users = 0
        self._undo = ExitStack()
        self._trusted: WeakValueDictionary[int, CodeType] = WeakValueDictionary()
        """The code that Dynamo generated under the patch, by id."""

    def acquire(self) -> None:
        # With Dynamo's lock, no function is compiled half with the patch and half without.
        with convert_frame.compile_lock:
            if not self._users:
                _probe(getattr(sym_node, _HOOK))
                replacements = [(sym_node, _HOOK, _add), *usable_shortcuts()]
                for source, compiled in _compiled_code():
                    if id(compiled) not in self._trusted:
                        eval_frame.reset_code(source)
                for owner, name, replacement in replacements:
                    self._undo.enter_context(mock.patch.object(owner, name, replacement))
            self._users += 1

    def release(self) -> None:
        with convert_frame.compile_lock:
            self._users -= 1
            if not self._users:
                self._undo.close()
                self._trusted.update({id(code): code for _, code in _compiled_code()})


_patch = _Patch()


@contextmanager
def patch_torch() -> Iterator[None]:
    """Trace faster inside the block, in every thread, above all with many symbolic sizes.

    Functions that `torch.compile` compiled without the patch may be wrong, so they are compiled
    again at their next call. Raises RuntimeError, and changes nothing, if torch's addition is
    not that of version 2.13. Any other part that differs is left alone, with a RuntimeWarning.
    """
    for module, names in _INTERNALS.items():
        for name in names:
            if not hasattr(module, name):
                raise _refusal(f"{module.__name__}.{name} is missing")
    # The tag is part of the keys of the caches on disk, which may hold miscompiled graphs too.
    config: Any = torch.compiler.config
    with config.patch(cache_key_tag=config.cache_key_tag.removesuffix(_TAG) + _TAG):
        _patch.acquire()
        try:
            yield
        finally:
            _patch.release()


def _compiled_code() -> list[tuple[CodeType, CodeType]]:
    """Each entry of Dynamo's cache: a function's code, and the code that runs in its place."""
    sources = [source for seen in convert_frame.input_codes.seen if (source := seen())]
    return [
        (source, entry.code)
        for source in sources
        for entry in eval_frame._debug_get_cache_entry_list(source)
    ]


def _probe(original: Any) -> None:
    """Add two SymInts, to see that torch calls its hook, and gets from it, what we expect."""
    signature = inspect.signature(original)
    if list(signature.parameters) != _PARAMETERS:
        raise _refusal(f"{_HOOK} takes ({', '.join(signature.parameters)})")
    answers = []

    def spy(*args: Any, **kwargs: Any) -> Any:
        answers.append(answer := original(*args, **kwargs))
        return answer

    setattr(sym_node, _HOOK, spy)
    try:
        with proxy_tensor.disable_proxy_modes_tracing():
            shapes = ShapeEnv()
            total = shapes.create_unbacked_symint() + shapes.create_unbacked_symint()
    except Exception as error:
        raise _refusal(f"adding two SymInts raised {error!r}") from error
    finally:
        setattr(sym_node, _HOOK, original)
    if (True, total.node.expr) not in answers:
        raise _refusal(f"SymInt addition does not take its result from {_HOOK}")


def _refusal(reason: str) -> RuntimeError:
    return RuntimeError(
        f"patch_torch cannot patch torch {torch.__version__}: {reason}. "
        "It was written for torch 2.13; add, maximum and minimum work without it"
    )
