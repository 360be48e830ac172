"""Build a policy. Options override the repository's file, which overrides what CI says."""

from dataclasses import replace
from pathlib import Path

from speedgate.gate.policy import ConfigDocument, PolicyDocument, find_config, read_config
from speedgate.measure.revisions import ci
from speedgate.model import Policy


def load_config(path: Path | None, folder: Path) -> ConfigDocument:
    return read_config(path) if path else find_config(folder)


def policy_of(config: ConfigDocument, **options: object) -> Policy:
    policy = config.policy()
    if "base_branch" not in config.model_fields_set:
        policy = replace(policy, base_branch=ci.detect().base_branch or policy.base_branch)
    given = PolicyDocument.read({name: value for name, value in options.items() if value})
    return replace(policy, **{name: getattr(given, name) for name in given.model_fields_set})
