"""Read a repository's configuration: speedgate.toml, or [tool.speedgate] in pyproject.toml."""

from dataclasses import replace
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import Field, field_validator

from speedgate._benchmark import CANDIDATE
from speedgate.gate.policy import MAX_BYTES, PolicyDocument, read_toml
from speedgate.model import Refused, Request
from speedgate.model.validation import Name, Strict
from speedgate.runs.schemas import MetricNames, ThreadCounts

Shell = Annotated[str, Field(min_length=1, max_length=10_000, pattern=r"^[^\x00]*$")]
Values = Annotated[list[bool | int | float | Name], Field(min_length=1)]


class CommandDocument(Strict):
    """A shell command to time. `{n}` in any of its commands stands for the parameter `n`."""

    name: Name | None = None
    run: Shell
    parameters: dict[Name, Values] = Field(default_factory=dict)
    prepare: Shell | None = None
    baselines: dict[Name, Shell] = Field(default_factory=dict)

    @field_validator("baselines")
    @classmethod
    def _not_the_candidate(cls, baselines: dict[str, str]) -> dict[str, str]:
        if CANDIDATE in baselines:
            raise ValueError(f"`{CANDIDATE}` is the command itself: choose another name")
        return baselines


class HarnessDocument(Strict):
    """A benchmark program that reports its own figures."""

    name: Name
    run: Shell


class ConfigDocument(PolicyDocument):
    """The policy, and how to measure the repository."""

    suites: tuple[Name, ...] = ()
    commands: tuple[CommandDocument, ...] = ()
    harnesses: tuple[HarnessDocument, ...] = ()
    build: str | None = None
    paths: tuple[Name, ...] | None = None
    metrics: MetricNames = ()
    threads: ThreadCounts = ()

    def applied(self, request: Request) -> Request:
        """Fill in the metrics and thread counts that a request leaves open."""
        extras = [metric.name for metric in request.extra_metrics]
        metrics = (
            request.metrics if len(request.metrics) > len(extras) else (*self.metrics, *extras)
        )
        return replace(request, metrics=metrics, threads=request.threads or self.threads)

    @field_validator("harnesses")
    @classmethod
    def _named_apart(cls, harnesses: tuple[HarnessDocument, ...]) -> tuple[HarnessDocument, ...]:
        if len({"commands", *(each.name for each in harnesses)}) <= len(harnesses):
            raise ValueError("give each its own name, other than `commands`")
        return harnesses

    @field_validator("suites", "paths")
    @classmethod
    def _inside(cls, paths: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for path in map(PurePath, paths or ()):
            if path.is_absolute() or ".." in path.parts:
                raise ValueError(f"{path} must be relative to the repository's root, and inside it")
        return paths


def find_config(folder: Path) -> ConfigDocument:
    """The nearest configuration, from `folder` up to the root of its repository."""
    folders = [folder, *folder.parents]
    top = next((index for index, each in enumerate(folders) if (each / ".git").exists()), 0)
    return next(filter(None, map(config_in, folders[: top + 1])), ConfigDocument())


def config_in(folder: Path) -> ConfigDocument | None:
    paths = [folder / "speedgate.toml", folder / "pyproject.toml"]
    found = [path for path in paths if path.is_file() and _table(path) is not None]
    if len(found) > 1:
        raise Refused(f"both {found[0]} and {found[1]} configure speedgate: keep one")
    return read_config(found[0]) if found else None


def read_config(path: Path) -> ConfigDocument:
    table = _table(path)
    if table is None:
        raise Refused(f"{path} has no [tool.speedgate] table")
    try:
        return ConfigDocument.read(table)
    except Refused as error:
        raise Refused(f"{path}: {error}") from None


def _table(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return read_toml(file.read(MAX_BYTES + 1), nested=path.name == "pyproject.toml")
    except (OSError, ValueError) as error:
        raise Refused(f"{path}: {getattr(error, 'strerror', error)}") from None
