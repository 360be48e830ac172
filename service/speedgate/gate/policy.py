"""Read a policy from a request's body or from TOML."""

import tomllib
from dataclasses import asdict
from typing import Any, Self

from pydantic import Field, model_validator

from speedgate._text import decode
from speedgate.model import Policy, Rule, threshold_text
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
    same_output: bool = False
    rules: tuple[RuleDocument, ...] = Field(default=(), max_length=MAX_RULES, examples=[[]])

    def policy(self) -> Policy:
        rules = tuple(Rule(**rule.model_dump()) for rule in self.rules)
        return Policy(
            **self.model_dump(include=set(PolicyDocument.model_fields) - {"rules"}), rules=rules
        )


def write_policy(policy: Policy) -> dict[str, Any]:
    """The policy as JSON that `PolicyDocument` reads back."""
    document = asdict(policy)
    if not policy.same_output:
        del document["same_output"]  # An older service does not know the key.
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
