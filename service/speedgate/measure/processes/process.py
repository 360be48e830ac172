"""One measuring process, and the pipes to it."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from speedgate.measure.processes import limits
from speedgate.measure.processes.load import Delay
from speedgate.measure.secrets import without_secrets
from speedgate.model import Case, Status

BOOT = Path(__file__).parents[2] / "child" / "boot.py"
MAX_MESSAGE = 4_000
POLL_SECONDS = 0.25

Poll = Callable[[], None]
"""Called often while waiting for a process. It raises to abandon the work."""


class CaseError(Exception):
    """Why a case has no timing."""

    def __init__(self, status: Status, message: str, child: "ChildProcess | None" = None) -> None:
        text = message[:MAX_MESSAGE].replace("\0", "").encode(errors="replace").decode()
        super().__init__(text)
        self.status, self.child = status, child


class ProcessGroup:
    """A command with all its descendants, none of which outlives this process."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - close() ends it
        inherited = without_secrets()
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=inherited | dict(env or {}),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=pass_fds,
            process_group=0,
        )
        # The guard kills the group when its input closes, which happens however we die. Unlike
        # PDEATHSIG, this reaches grandchildren, works beyond Linux and ignores the end of the
        # starting thread.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read line; kill -s KILL -- "-$0"', str(self.process.pid)],
            env=inherited,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)

    def tail(self) -> str:
        """The end of what the command printed."""
        size = os.fstat(self._output.fileno()).st_size
        text = os.pread(self._output.fileno(), 2_000, max(0, size - 2_000))
        return text.decode(errors="replace").strip()

    def forget_output(self) -> None:
        self._output.truncate(0)

    def close(self) -> None:
        self.signal(signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self.process.wait()
        self._output.close()


def run_command(
    command: Sequence[str], poll: Poll, *, cwd: Path, env: Mapping[str, str], timeout: float
) -> str | None:
    """Run a command to its end. Return None if it succeeds, and otherwise what went wrong."""
    deadline = time.monotonic() + timeout
    with contextlib.closing(ProcessGroup(command, cwd=cwd, env=env)) as group:
        delay = Delay(group.process.pid)
        while time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = group.process.wait(POLL_SECONDS)
                return f"exited with code {code}\n{group.tail()}".rstrip() if code else None
            poll()
        return f"timed out after {timeout:g} s{delay.explanation()}\n{group.tail()}".rstrip()


class ChildProcess:
    """A process that runs user code on request."""

    def __init__(
        self,
        *,
        timeout: float,
        poll: Poll,
        python: str = sys.executable,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        wrapper: Callable[[str], Sequence[str]] = lambda scratch: (),
    ) -> None:
        self._timeout, self._poll = timeout, poll
        self.scratch = tempfile.mkdtemp(prefix="speedgate-")
        their_requests, self._requests = os.pipe()
        self._replies, their_replies = os.pipe()
        theirs = (their_requests, their_replies)
        try:
            command = [*wrapper(self.scratch), python, str(BOOT), *map(str, theirs)]
            self._group = ProcessGroup(command, cwd=cwd, env=env, pass_fds=theirs)
        finally:
            for pipe in theirs:
                os.close(pipe)
        limits.confine(self._group.process.pid)
        self._readable = select.poll()
        self._readable.register(self._replies, select.POLLIN)
        self._unread = bytearray()
        self._paused = False
        self.alive = True

    def call(self, doing: str, command: str, **arguments: Any) -> Any:
        """Run a command of `speedgate.child.server.Session`. `doing` describes it in errors."""
        self.send(command, **arguments)
        return self.receive(doing)

    def set_up(self, case: Case) -> list[str]:
        """Set a case up, and return the names of its variants."""
        names: list[str] = self.call("the set-up", "set_up", case=case.case_id)
        return names

    def send(self, command: str, **arguments: Any) -> None:
        if self._paused:
            self._paused = False
            self._group.signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # receive() will say how it died.
            os.write(self._requests, json.dumps([command, arguments]).encode() + b"\n")

    def receive(self, doing: str, at_least: float = 0) -> Any:
        timeout = max(self._timeout, at_least)
        deadline, delay = time.monotonic() + timeout, None
        while b"\n" not in self._unread:
            if self._readable.poll(POLL_SECONDS * 1000):
                chunk = os.read(self._replies, 1 << 16)
                if not chunk:
                    raise self._died(doing)
                self._unread += chunk
            elif self._group.process.poll() is not None:  # It died, but a fork keeps the pipe open.
                raise self._died(doing)
            elif time.monotonic() > deadline:
                message = f"timed out after {timeout:g} s in {doing} (the limit is --timeout)"
                raise self._ended(message + (delay.explanation() if delay else ""))
            else:
                delay = delay or Delay(self._group.process.pid)
                self._poll()
        line, _, self._unread = self._unread.partition(b"\n")
        status, value = json.loads(line)
        if status == Status.FAILED:
            # It may have left global state half changed, so later cases get a new process.
            self.close()
            raise CaseError(Status.FAILED, limits.explained(f"{doing} raised {value}"), self)
        if status != Status.OK:
            raise CaseError(Status(status), value, self)
        return value

    def pause(self) -> None:
        """Stop the process until the next command, because an idle OpenMP pool keeps spinning."""
        if self.alive and not self._paused:
            self._paused = True
            self._group.signal(signal.SIGSTOP)

    @contextlib.contextmanager
    def releasing(self) -> Iterator[None]:
        """Afterwards, free the case's inputs and pause the process, unless it was abandoned."""
        try:
            yield
        except CaseError:
            with contextlib.suppress(CaseError):  # The first error is the cause.
                self._release()
            raise
        self._release()

    def _release(self) -> None:
        if self.alive:
            try:  # A test's asserts run now, so this can fail too.
                clean = self.call("the tear-down", "release")
            finally:
                self.pause()
            self._group.forget_output()
            if not clean:
                self.close()

    def close(self) -> None:
        if self.alive:
            self.alive = False
            self._group.close()
            os.close(self._requests)
            os.close(self._replies)
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _died(self, doing: str) -> CaseError:
        try:
            code = self._group.process.wait(5)
        except subprocess.TimeoutExpired:
            how = "closed its pipe"
        else:
            name = {each.value: each.name for each in signal.Signals}.get(-code, f"signal {-code}")
            how = f"was killed by {name}" if code < 0 else f"exited with code {code}"
        return self._ended(f"the process {how} in {doing}")

    def _ended(self, why: str) -> CaseError:
        message = f"{why}\n{self._group.tail()}".rstrip()
        self.close()
        return CaseError(Status.FAILED, limits.explained(message), self)
