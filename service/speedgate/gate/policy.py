"""Read a policy from a request, or from a repository's speedgate.toml or pyproject.toml."""

import tomllib
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from speedgate._text import decode
from speedgate.model import Policy, Refused, Rule, threshold_text
from speedgate.model.validation import Name, Speedup, Strict, Threshold

MAX_RULES = 1_000
MAX_BYTES = 2**20


class RuleDocument(Strict):
    """How to judge the rows whose case id and metric match these globs."""

    match: Name = Rule.match
    metric: Name | None = None
    threshold: Threshold | None = None
    min_speedup: Speedup | None = None
    warn_only: bool = False
    ignore: bool = False

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        if "match" not in self.model_fields_set and self.metric is None:
            raise ValueError("a rule needs a match, a metric or both")
        return self


class PolicyDocument(Strict):
    """The gate's thresholds. The first rule that matches a case applies to it."""

    threshold: Threshold = Field(default=Policy.threshold, examples=["5%"])
    min_speedup: Speedup | None = Field(default=None, examples=[None])
    base_branch: Name = Policy.base_branch
    strict: bool = False
    rules: tuple[RuleDocument, ...] = Field(default=(), max_length=MAX_RULES, examples=[[]])

    def policy(self) -> Policy:
        rules = tuple(Rule(**rule.model_dump()) for rule in self.rules)
        return Policy(
            **self.model_dump(include=set(PolicyDocument.model_fields) - {"rules"}), rules=rules
        )


def write_policy(policy: Policy) -> dict[str, Any]:
    """The policy as JSON that `PolicyDocument` reads back."""
    document = asdict(policy)
    for part in (document, *document["rules"]):
        if part["threshold"] is not None:
            part["threshold"] = threshold_text(part["threshold"])
        if part.get("metric", "") is None:
            del part["metric"]  # An older service does not know the key.
    return document


def read_toml(data: bytes, *, nested: bool = False) -> Any:
    """The table [tool.speedgate]. Without it: the whole document, or None if `nested` is set."""
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        document = tomllib.loads(decode(data))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    tools = document.get("tool")
    if isinstance(tools, dict) and "speedgate" in tools:
        return tools["speedgate"]
    return None if nested else document


class ConfigDocument(PolicyDocument):
    """The policy, and how to measure the repository."""

    suites: tuple[Name, ...] = ()
    build: str | None = None
    paths: tuple[Name, ...] | None = None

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
