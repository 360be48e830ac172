"""Answer the harness: one JSON line in, one JSON line out, on pipes that user code never sees."""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import platform
import random
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

from speedgate._benchmark import Skip
from speedgate.child import cores
from speedgate.child.checking import OutputMismatch
from speedgate.child.loading import LoadedCase, import_suite, list_cases
from speedgate.child.revision import RevisionFinder
from speedgate.child.trial import Trial

HARNESS = str(Path(__file__).parent)


class Session:
    """Each public method is a command."""

    def __init__(self) -> None:
        self._cases: dict[str, LoadedCase] = {}
        self._trial: Trial | None = None
        self._finder: RevisionFinder | None = None
        self._target, self._full = "", False
        self._folder, self._threads = Path.cwd(), 1
        self._ballast = _fragment_heap()

    def isolate(self, tree: str, others: list[str], shared: list[str]) -> None:
        self._finder = RevisionFinder(tree, others, shared)
        self._finder.install()

    def imports(self) -> tuple[bool, list[str]]:
        """Whether any module came from the revision, and the packages that did not."""
        assert self._finder is not None
        return self._finder.used, self._finder.installed

    def load(
        self, target: str, roots: list[str], full: bool, overrides: dict[str, list[str]]
    ) -> list[dict[str, Any]]:
        sys.path[:0] = roots
        self._target, self._full = target, full
        self._cases = list_cases(import_suite(target), full, overrides)
        # Without this, each collection between cases would walk all of torch.
        gc.collect()
        gc.freeze()
        self._folder, self._threads = Path.cwd(), threading.active_count()
        return [
            {"label": label, "name": case.name, "params": case.params, "source": case.source}
            for label, case in self._cases.items()
        ]

    def set_up(self, label: str) -> list[str]:
        if label not in self._cases:
            raise LookupError(f"this process lists no case {label}: are its parameters random?")
        self._trial = Trial(self._cases[label].build(), self._full)
        return self._trial.names

    def first_call(self, variant: str) -> dict[str, float]:
        return self._current.first_call(variant)

    def fingerprint(self) -> str | None:
        return self._current.fingerprint()

    def check(self) -> str | None:
        return self._current.check()

    def check_again(self) -> None:
        self._current.check_again()

    def time(self, variant: str, loops: int, core: int | None) -> tuple[float, int | None]:
        """Seconds per call, beginning on `core`; and the core that the turn ended on."""
        return cores.run_on(core, lambda: self._current.time(variant, loops))

    def profile(self, variant: str, profiler: str) -> dict[str, list[float]]:
        # Imported late, so that timing processes start quickly.
        from speedgate.child import profiling

        return profiling.take_turn(profiler, lambda: self._current.prepare(variant), self._target)

    def peak_memory(self, variant: str) -> int:
        from speedgate.child import memory

        return memory.peak(lambda: self._current.prepare(variant))

    def computes(self) -> bool:
        return self._current.computes

    def release(self) -> bool:
        """Forget the case. False if it left threads running, which would slow later cases down."""
        self._trial = None
        gc.collect()
        os.chdir(self._folder)
        return threading.active_count() <= self._threads

    def versions(self) -> dict[str, str]:
        found = {"python": platform.python_version()}
        for name, module in list(sys.modules.items()):
            attributes = getattr(module, "__dict__", {})
            version, file = attributes.get("__version__"), str(attributes.get("__file__"))
            if isinstance(version, str) and "-packages" in file and name.isidentifier():
                found[name] = str(version)
        return found

    @property
    def _current(self) -> Trial:
        assert self._trial is not None
        return self._trial


def _fragment_heap() -> list[bytes]:
    """Leave random holes in the heap.

    The same code always gets the same memory layout, and an unrelated edit changes it. That can
    make every process faster or slower alike. With random holes, layout becomes noise that the
    intervals include.
    """
    rng = random.Random()
    blocks = [bytes(rng.randrange(2, 2_000)) for _ in range(rng.randrange(500))]
    blocks += [bytes(rng.randrange(2, 200)) for _ in range(rng.randrange(1_500))]
    return blocks[:: rng.randrange(2, 5)]


def serve(requests: int, replies: int) -> None:
    faulthandler.enable()
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    session = Session()
    with os.fdopen(requests) as incoming, os.fdopen(replies, "w") as outgoing:
        for line in incoming:
            command, arguments = json.loads(line)
            outgoing.write(json.dumps(_answer(session, command, arguments)) + "\n")
            outgoing.flush()


def _answer(session: Session, command: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    try:
        return "ok", getattr(session, command)(**arguments)
    except Skip as reason:
        return "skipped", str(reason) or "the benchmark raised Skip"
    except OutputMismatch as mismatch:
        return "incorrect", str(mismatch)
    except BaseException as error:  # A benchmark may call sys.exit().
        return "failed", _describe(error)


def _describe(error: BaseException) -> str:
    """The error on the first line, then the user's frames."""
    lines = traceback.format_exception_only(type(error), error)
    if isinstance(error, SyntaxError):
        lines.insert(0, lines.pop())
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith((HARNESS, "<frozen"))
    ]
    return "".join(lines + traceback.format_list(frames[-8:])).rstrip()
