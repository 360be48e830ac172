"""Answer our parent: one JSON line in, one JSON line out, on pipes that user code never sees."""

from __future__ import annotations

import faulthandler
import gc
import importlib
import json
import os
import platform
import random
import sys
import threading
import time
from dataclasses import replace
from typing import IO, Any

from speedgate._benchmark import Skip
from speedgate.child import clock, cores
from speedgate.child.cases import MAX_CASES, LoadedCase, SuiteRequest
from speedgate.child.checking import OutputMismatch
from speedgate.child.errors import describe_error
from speedgate.child.revision import RevisionFinder
from speedgate.child.settings import SavedSettings
from speedgate.child.trial import Trial
from speedgate.child.waiting import Wait

WHILE_IMPORTING = 10_000_000
"""The collector's threshold until the suite is loaded, which makes large imports faster."""


class Session:
    """Each public method is a command."""

    def __init__(self, incoming: IO[str], outgoing: IO[str]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._cases: dict[str, LoadedCase] = {}
        self._trial: Trial | None = None
        self._finder: RevisionFinder | None = None
        self._seed: int | None = None
        self._usual_threshold = gc.get_threshold()[0]
        gc.set_threshold(WHILE_IMPORTING)

    def imports(self) -> tuple[bool, list[str]]:
        """Whether any module came from the revision, and the packages that did not."""
        assert self._finder is not None
        return self._finder.used, self._finder.installed

    def load(
        self,
        kind: str,
        suite: dict[str, Any],
        roots: list[str],
        revision: dict[str, Any] | None,
        measure_by: str,
        seed: int | None,
        paired: bool,
    ) -> None:
        """Unless it fails, this answers through `_serve_cases` and never returns.

        With a seed, this process does just what another with that seed does.
        """
        self._suite, self._seed = SuiteRequest(**suite), seed
        if paired:
            _settle_allocator()
        self._ballast = _fragment_heap(random.Random(seed))
        self._seed_generators()
        clock.use(measure_by, self._suite.scratch)
        module = importlib.import_module(f"speedgate.child.kinds.{kind}")
        if revision is not None:
            self._finder = RevisionFinder(**revision)
            self._finder.install()
        sys.path[:0] = roots
        self._settings = SavedSettings(self._suite.threads)
        module.load(self._suite, self._serve_cases)

    def set_up(self, case: str) -> bool:
        """This answers through `_measure`. What it returns is the answer to `release`."""
        if case not in self._cases:
            raise LookupError(f"this process lists no case {case}: are its parameters random?")
        self._seed_generators()
        try:
            self._cases[case].run(self._measure)
        finally:
            clean = self.release()
        return clean

    def first_call(self, variant: str) -> dict[str, float]:
        return self._current.first_call(variant)

    def fingerprint(self) -> str | None:
        return self._current.fingerprint()

    def check(self) -> tuple[str | None, bool]:
        """A caution if there is one, and whether the output was checked at all."""
        return self._current.check(), self._current.checked

    def check_again(self) -> None:
        self._current.check_again()

    def time(self, variant: str, loops: int, core: int | None) -> dict[str, Any]:
        """Take a turn, beginning on `core`. The answer has the fields of the parent's `Turn`."""
        clock.current.start()
        if clock.current.counts:
            gc.disable()  # Also for code that reads the clock itself. `release` undoes it.
            return {"cost": self._current.time(variant, loops)}
        cores.move_to(core)
        wait = Wait()
        cost, core = cores.watch(lambda: self._current.time(variant, loops))
        waiting, threaded = wait.end()
        programs = os.times()
        busy = time.process_time() + programs.children_user + programs.children_system
        return {"cost": cost, "core": core, "waiting": waiting, "threaded": threaded, "busy": busy}

    def changed_threads(self) -> int | None:
        return self._settings.changed_threads()

    def profile(self, variant: str, profiler: str) -> dict[str, list[float]]:
        # Imported late, so that timing processes start quickly.
        from speedgate.child import profiling

        target = self._suite.target
        return profiling.take_turn(profiler, lambda: self._current.prepare(variant), target)

    def peak_memory(self, variant: str) -> int:
        return self._current.peak_memory(variant)

    def figure(self, case: str) -> tuple[float, str | None] | None:
        """The value and unit of a case that reports its own. None if it is to be timed."""
        value = self._current.figure()
        return None if value is None else (value, self._cases[case].unit)

    def computes(self) -> bool:
        return self._current.computes

    def release(self) -> bool:
        """Forget the case. False if it left threads running, which would slow later cases down."""
        self._trial = None
        clock.current.stop()
        gc.collect()
        self._settings.restore()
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

    def _seed_generators(self) -> None:
        if self._seed is not None:
            random.seed(self._seed)
            getattr(sys.modules.get("numpy.random"), "seed", random.seed)(self._seed)

    def _serve_cases(self, cases: list[LoadedCase], errors: dict[str, str]) -> None:
        if len(cases) > MAX_CASES:
            raise ValueError(f"the suite is past the limit of {MAX_CASES:,} cases")
        if threads := self._suite.threads:
            cases = [replace(case, params={**case.params, "threads": threads}) for case in cases]
        for case in cases:
            if self._cases.setdefault(case.case_id, case) is not case:
                raise ValueError(f"two cases are called {case.case_id}: rename one")
        # Without this, each collection between cases would walk all of torch.
        gc.freeze()
        if gc.get_threshold()[0] == WHILE_IMPORTING:
            gc.set_threshold(self._usual_threshold)
        self._settings.save()
        self._threads = threading.active_count()
        listed = [{key: value for key, value in vars(c).items() if key != "run"} for c in cases]
        self._reply("ok", [listed, errors])
        self._serve()

    def _measure(self, trial: Trial) -> None:
        self._trial = trial
        self._reply("ok", trial.names)
        self._serve(until="release")

    def _serve(self, until: str | None = None) -> None:
        """Answer commands. The command `until` ends that, and the caller must answer it."""
        for line in self._incoming:
            command, arguments = json.loads(line)
            if command == until:
                return
            self._reply(*_answer(self, command, arguments))
        os._exit(0)

    def _reply(self, status: str, value: Any) -> None:
        self._outgoing.write(json.dumps((status, value)) + "\n")
        self._outgoing.flush()


def _settle_allocator() -> None:
    """Free one large block. From then on glibc reuses the memory of smaller ones.

    Until that has happened, the heap's layout decides whether each call gets its buffers from the
    kernel again, and one process can take twice as long as the next.
    """
    bytes(31 << 20)  # A block of 32 MiB would be too large to have this effect.


def _fragment_heap(rng: random.Random) -> list[bytes]:
    """Leave random holes in the heap.

    The same code always gets the same memory layout, and an unrelated edit changes it. That can
    make every process faster or slower alike. With random holes, layout becomes noise that the
    intervals include.
    """
    blocks = [bytes(rng.randrange(2, 2_000)) for _ in range(rng.randrange(500))]
    blocks += [bytes(rng.randrange(2, 200)) for _ in range(rng.randrange(1_500))]
    return blocks[:: rng.randrange(2, 5)]


def serve(requests: int, replies: int) -> None:
    faulthandler.enable()
    for pipe in (requests, replies):
        os.set_inheritable(pipe, False)
    Session(os.fdopen(requests), os.fdopen(replies, "w"))._serve()


def _answer(session: Session, command: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    try:
        return "ok", getattr(session, command)(**arguments)
    except Skip as reason:
        return "skipped", str(reason) or "the benchmark raised Skip"
    except OutputMismatch as mismatch:
        return "incorrect", str(mismatch)
    except BaseException as error:  # A benchmark may call sys.exit().
        return "failed", describe_error(error)
