"""Choose the suites to measure, from a command's arguments and the repository's configuration."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speedgate.gate.config import CommandDocument, ConfigDocument
from speedgate.measure.kinds.discovery import distinct, find_suites
from speedgate.measure.kinds.spec import Kind, ReadResults, SuiteSpec
from speedgate.model import BUILTIN_NAMES

COMMANDS = "commands"
"""The name of the suite that holds all the commands."""


@dataclass(frozen=True)
class SuiteChooser:
    root: Path
    config: ConfigDocument
    read: ReadResults

    def configured(self) -> list[SuiteSpec]:
        paths = [n if n in BUILTIN_NAMES else str(self.root / n) for n in self.config.suites]
        return distinct([*find_suites(paths, self.root), *self._programs().values()])

    def named(
        self, suites: Sequence[str], commands: Sequence[str], harnesses: Sequence[str]
    ) -> list[SuiteSpec]:
        """A suite is a path, a built-in suite, `commands` or the name of a configured harness."""
        programs = self._programs()
        found = [
            suite
            for name in suites
            for suite in ([programs[name]] if name in programs else find_suites([self._path(name)]))
        ]
        if commands:
            given = [CommandDocument.read({"run": each}) for each in dict.fromkeys(commands)]
            configured = self.config.commands if COMMANDS in suites else ()
            found = [each for each in found if each.kind is not Kind.COMMANDS]
            found.append(self._commands([*configured, *given], COMMANDS if configured else ""))
        for number, command in enumerate(dict.fromkeys(harnesses), 1):
            found.append(self._harness("harness" + f"-{number}" * (number > 1), command, ""))
        return distinct(found)

    def _path(self, name: str) -> str:
        """A report's commands give paths from the repository's root, and work in any folder."""
        from_root = name not in BUILTIN_NAMES and not Path(name).exists()
        return str(self.root / name) if from_root and (self.root / name).exists() else name

    def _programs(self) -> dict[str, SuiteSpec]:
        found = {h.name: self._harness(h.name, h.run, h.name) for h in self.config.harnesses}
        if self.config.commands:
            found[COMMANDS] = self._commands(self.config.commands, COMMANDS)
        return found

    def _commands(self, commands: Sequence[CommandDocument], argument: str) -> SuiteSpec:
        given = [each.model_dump() | {"name": each.name or each.run} for each in commands]
        return SuiteSpec(COMMANDS, Kind.COMMANDS, self.root, argument, commands=given)

    def _harness(self, name: str, command: str, argument: str) -> SuiteSpec:
        given = [{"run": command}]
        return SuiteSpec(name, Kind.HARNESS, self.root, argument, commands=given, read=self.read)
