"""Keep one case's changes to the process's settings from reaching the next case."""

from __future__ import annotations

import gc
import importlib.util
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

Setting = tuple[Callable[[], Any], Callable[[Any], Any]]
"""The functions that read it and set it."""

TORCH = (
    ("get_num_threads", "set_num_threads"),
    ("get_default_dtype", "set_default_dtype"),
    ("get_default_device", "set_default_device"),
    ("is_grad_enabled", "set_grad_enabled"),
    ("are_deterministic_algorithms_enabled", "use_deterministic_algorithms"),
    ("get_float32_matmul_precision", "set_float32_matmul_precision"),
)
TORCH_FLAGS = (("mkldnn", "enabled"), ("cudnn", "enabled"), ("cudnn", "benchmark"))


class SavedSettings:
    """Make it before the suite is imported, and call `save` afterwards.

    `threads` is what torch is to use. None leaves that to torch and the suite.
    """

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self._usual_threads = threads
        self._saved: list[tuple[Setting, Any]] = []
        sys.meta_path.insert(0, _AfterImport("torch", self._torch_imported))

    def save(self) -> None:
        self._save((os.getcwd, os.chdir), (os.environ.copy, _set_environment))
        self._save((gc.isenabled, lambda on: gc.enable() if on else gc.disable()))
        self._save((sys.getswitchinterval, sys.setswitchinterval))
        self._save((sys.getrecursionlimit, sys.setrecursionlimit))
        if hasattr(os, "sched_getaffinity"):
            self._save((partial(os.sched_getaffinity, 0), partial(os.sched_setaffinity, 0)))
        if "torch" in sys.modules:
            self._save_torch(sys.modules["torch"])

    def changed_threads(self) -> int | None:
        """The number of threads that torch uses, if the suite has chosen its own."""
        real = _torch_threads()
        return None if self._usual_threads in (None, real) else real

    def restore(self) -> None:
        for (read, write), value in self._saved:
            if read() != value:
                write(value)

    def _save(self, *settings: Setting) -> None:
        self._saved += [(setting, setting[0]()) for setting in settings]

    def _torch_imported(self, torch: ModuleType) -> None:
        self._usual_threads = self._threads or _torch_threads()
        if self._saved:  # A case is importing it.
            self._save_torch(torch)

    def _save_torch(self, torch: Any) -> None:
        if self._threads and hasattr(torch, "set_num_threads"):
            torch.set_num_threads(self._threads)
        known = (names for names in TORCH if hasattr(torch, names[0]))
        self._save(*((getattr(torch, read), getattr(torch, write)) for read, write in known))
        for name, flag in TORCH_FLAGS:
            if backend := getattr(getattr(torch, "backends", None), name, None):
                self._save((partial(getattr, backend, flag), partial(setattr, backend, flag)))


def _torch_threads() -> int | None:
    read = getattr(sys.modules.get("torch"), "get_num_threads", None)
    return read() if read else None


def _set_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


class _AfterImport:
    """Calls a function as soon as a module has been imported, before its importer goes on."""

    def __init__(self, name: str, then: Callable[[ModuleType], None]) -> None:
        self._name, self._then, self._searching = name, then, False

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec and spec.origin and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                self._then(module)

            vars(spec.loader)["exec_module"] = exec_module
        return spec
