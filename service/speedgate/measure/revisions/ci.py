"""What GitHub Actions and GitLab CI say about the job that we run in."""

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speedgate.model import DEFAULT_BRANCH


@dataclass(frozen=True, kw_only=True)
class CiContext:
    """Outside CI, every field is empty."""

    branch: str | None = None
    commit: str | None = None
    base_branch: str | None = None
    bases: tuple[str, ...] = ()
    """Refs for what the change is to be compared with, best first."""
    pull_request: int | None = None
    """Its number, on GitHub."""


def detect(env: Mapping[str, str] = os.environ) -> CiContext:
    if env.get("GITHUB_ACTIONS") == "true":
        return _github(env)
    return _gitlab(env) if env.get("GITLAB_CI") == "true" else CiContext()


def _github(env: Mapping[str, str]) -> CiContext:
    event: Any = {}
    with contextlib.suppress(KeyError, OSError, ValueError):
        event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    pull, target = event.get("pull_request") or {}, env.get("GITHUB_BASE_REF")
    ref = env.get("GITHUB_REF", "").split("/")
    number = int(ref[2]) if ref[:2] == ["refs", "pull"] else pull.get("number", event.get("number"))
    branch = env.get("GITHUB_HEAD_REF") or env.get("GITHUB_REF_NAME")
    if target:
        # The event's base commit can be older than the one that GitHub merged into the checkout.
        bases = _refs(f"refs/remotes/origin/{target}", pull.get("base", {}).get("sha"), target)
        if branch == target or _full_name(pull, "head") != _full_name(pull, "base"):
            branch = _forked(_full_name(pull, "head"), branch)
    elif "merge_group" in event:
        bases = _refs(event["merge_group"].get("base_sha"))
    else:
        default = (event.get("repository") or {}).get("default_branch", DEFAULT_BRANCH)
        bases = _refs(event.get("before") if branch == default else default)
    return CiContext(
        branch=branch or None,
        commit=env.get("GITHUB_SHA"),
        base_branch=target or None,
        bases=bases,
        pull_request=number,
    )


def _full_name(pull: Mapping[str, Any], end: str) -> str | None:
    name: str | None = (pull.get(end, {}).get("repo") or {}).get("full_name")
    return name


def _gitlab(env: Mapping[str, str]) -> CiContext:
    def request(name: str) -> str | None:
        return env.get(f"CI_MERGE_REQUEST_{name}") or None

    branch = (
        request("SOURCE_BRANCH_NAME")
        or env.get("CI_COMMIT_REF_NAME")
        or env.get("CI_COMMIT_BRANCH")
    )
    target, default = request("TARGET_BRANCH_NAME"), env.get("CI_DEFAULT_BRANCH", DEFAULT_BRANCH)
    if target:
        # Only a merged-results pipeline sets the first variable, and its checkout has that commit.
        bases = _refs(request("TARGET_BRANCH_SHA"), request("DIFF_BASE_SHA"), target)
        if branch == target or request("SOURCE_PROJECT_PATH") != request("PROJECT_PATH"):
            branch = _forked(request("SOURCE_PROJECT_PATH"), branch)
    else:
        bases = _refs(env.get("CI_COMMIT_BEFORE_SHA") if branch == default else default)
    return CiContext(
        branch=branch, commit=env.get("CI_COMMIT_SHA"), base_branch=target, bases=bases
    )


def _forked(fork: str | None, branch: str | None) -> str:
    """Rename a fork's branch, so that a fork's `main` never enters the history of ours."""
    return f"{fork or 'fork'}:{branch}"


def _refs(*refs: str | None) -> tuple[str, ...]:
    """The refs that are set. An id of zeros means that there is no commit."""
    return tuple(ref for ref in refs if ref and ref.strip("0"))
