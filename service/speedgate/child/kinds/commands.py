"""Shell commands. A command's standard output is what is checked."""

from __future__ import annotations

import ctypes
import hashlib
import itertools
import os
import subprocess
from functools import partial
from typing import Any

from speedgate._benchmark import CANDIDATE, Skip, Variants
from speedgate.child import clock
from speedgate.child.cases import LoadedCase, Measure, Serve, SuiteRequest
from speedgate.child.loading import parameter_values
from speedgate.child.trial import Trial

SHELL = ("/bin/sh", "-c")
PR_SET_CHILD_SUBREAPER = 36
# The shell forks, prints the new process's id and exits. The new one waits for its input to close.
DETACHED = 'exec 3<&0; (read _ <&3; exec /bin/sh -c "$0" 3<&-) >/dev/null & echo $!'


def load(suite: SuiteRequest, serve: Serve) -> None:
    cases = []
    for each in suite.commands:
        axes = {
            key: parameter_values(key, values, True, suite.overrides.get(key))
            for key, values in each["parameters"].items()
        }
        source = hashlib.sha256(repr((each["run"], each["prepare"])).encode()).hexdigest()[:16]
        for values in itertools.product(*axes.values()):
            params = dict(zip(axes, values))
            run = partial(_measure, each, params)
            cases.append(LoadedCase(suite.name, each["name"], params, source, run))
    serve(cases, {})


def _measure(definition: dict[str, Any], params: dict[str, Any], measure: Measure) -> None:
    def filled(command: str) -> str:
        for key, value in params.items():
            text = str(value).lower() if isinstance(value, bool) else str(value)
            command = command.replace(f"{{{key}}}", text)
        return command

    given = {CANDIDATE: definition["run"], **definition["baselines"]}
    commands = {name: filled(command) for name, command in given.items()}
    measure(_CommandTrial(commands, definition["prepare"] and filled(definition["prepare"])))


class _CommandTrial(Trial):
    def __init__(self, commands: dict[str, str], prepare: str | None) -> None:
        self._commands = commands
        self._counted: dict[str, float] = {}
        calls = {name: partial(_output_of, command) for name, command in commands.items()}
        setup = partial(_output_of, prepare) if prepare else None
        super().__init__(Variants(calls.pop(CANDIDATE), calls, setup=setup), full=False)

    def check(self) -> str | None:
        super().check()
        unchecked = len(self.names) > 1 and not self.checked
        return "not checked: no command printed anything" if unchecked else None

    @property
    def checked(self) -> bool:
        return len(self.names) > 1 and any(self._outputs.values())

    def _seconds(self, name: str, loops: int) -> float:
        if clock.current.follows_programs:
            return super()._seconds(name, loops)
        if name not in self._counted:  # Counting it again would be slow, and give the same.
            self.prepare(name)
            self._counted[name] = clock.current.of_program([*SHELL, self._commands[name]])
        return self._counted[name]

    def peak_memory(self, name: str) -> int:
        """The largest resident set of any process of the command.

        Linux starts a process's peak at its parent's size. So the command is forked from a small
        shell, and we adopt it to learn its peak.
        """
        self.prepare(name)
        prctl = getattr(ctypes.CDLL(None), "prctl", None)
        if prctl is None or prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))):
            raise Skip("a command's peak memory can be measured only on Linux")
        command = [*SHELL, DETACHED, self._commands[name]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
            assert shell.stdout is not None
            adopted = int(shell.stdout.readline())
            shell.wait()
        _, status, usage = os.wait4(adopted, 0)
        if status:
            raise ChildProcessError(f"it exited with code {os.waitstatus_to_exitcode(status)}")
        return usage.ru_maxrss * 1024


def _output_of(command: str, *_: object) -> str:
    try:
        return clock.run_program([*SHELL, command]).decode(errors="backslashreplace")
    except ChildProcessError as error:
        raise ChildProcessError(f"`{command}` {error}") from None
