"""What GitHub Actions and GitLab CI say about the job that we run in."""

import contextlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from speedgate.model import DEFAULT_BRANCH, DETACHED, Refused, abbreviated, same_commit

Event = Mapping[str, Any]

ABOUT_OTHER_CODE = ("check_run", "check_suite", "issue_comment", "status", "workflow_run")
"""On these events, GitHub's variables name the default branch, whatever the event is about."""


@dataclass(frozen=True, kw_only=True)
class CiContext:
    """Outside CI, every field is empty."""

    branch: str | None = None
    commit: str | None = None
    base_branch: str | None = None
    """A pull request's target, or else the repository's default branch."""
    bases: tuple[str, ...] = ()
    """Refs for what the change is to be compared with, best first."""
    unmerged: bool = False
    """The job is for a pull request or a fork, so its results belong to no branch of ours."""
    pull_request: int | None = None
    """Its number, on GitHub."""
    pull_head: str | None = None
    """If GitHub leaves the number out: OWNER:BRANCH, by which to look the pull request up."""
    default_checkout: str | None = None
    """GITHUB_SHA, which a checkout gives by default, if the job is about another commit.

    On `issue_comment`, for example, it is the head of main and not of the pull request.
    """
    started_by_workflow: bool = False
    """The event is `workflow_run`: result files are the first workflow's, measured at `commit`."""

    @property
    def untrusted(self) -> bool:
        """The job is about code that is not, or may not be, on any branch of ours."""
        return self.unmerged or self.branch == DETACHED

    @property
    def handles_untrusted_files(self) -> bool:
        """The job runs on the base with its secrets, and its files may come from a fork."""
        return self.untrusted and bool(self.default_checkout or self.started_by_workflow)

    def check_measured(self, commit: str | None, base: str | None) -> None:
        """Refuse to judge a pull request by a commit that lacks its changes: that would pass."""
        if self.unmerged and any(
            same_commit(commit, each) for each in (base, self.default_checkout)
        ):
            raise Refused(
                f"this job is for a pull request, but {abbreviated(commit)} is its base, without "
                "its changes. On GitHub, run on the event `pull_request`: `pull_request_target`, "
                "`issue_comment` and `workflow_run` check out the base"
            )


def detect(env: Mapping[str, str] = os.environ) -> CiContext:
    if env.get("GITHUB_ACTIONS") == "true":
        return _github(env)
    return _gitlab(env) if env.get("GITLAB_CI") == "true" else CiContext()


def _github(env: Mapping[str, str]) -> CiContext:
    event: Event = {}
    with contextlib.suppress(KeyError, OSError, ValueError):
        event = json.loads(Path(env["GITHUB_EVENT_PATH"]).read_bytes())
    name, checkout = env.get("GITHUB_EVENT_NAME"), env.get("GITHUB_SHA")
    default = _at(event, "repository", "default_branch")
    if name == "schedule" or name in ABOUT_OTHER_CODE:
        default = default or env.get("GITHUB_REF_NAME")
    if name == "workflow_run" or "workflow_run" in event:
        found = _workflow_run(event, default)
    elif _at(event, "issue", "pull_request"):  # The event has neither its branch nor its commit.
        number = event["issue"]["number"]
        found = _unmerged(f"pull/{number}", None, default, pull_request=number)
    elif name in ABOUT_OTHER_CODE:
        found = CiContext(branch=DETACHED, base_branch=default)
    elif (
        "pull_request" in event
        or env.get("GITHUB_HEAD_REF")
        or env.get("GITHUB_REF", "").startswith("refs/pull/")
    ):
        found = _pull_request(event, env, default)
    elif "merge_group" in event:
        found = _push(env.get("GITHUB_REF_NAME"), checkout, None, default)
        found = replace(found, bases=_refs(event["merge_group"].get("base_sha")))
    else:
        found = _push(env.get("GITHUB_REF_NAME"), checkout, event.get("before"), default)
    return found if found.commit == checkout else replace(found, default_checkout=checkout)


def _pull_request(event: Event, env: Mapping[str, str], default: str | None) -> CiContext:
    pull, ref = event.get("pull_request"), env.get("GITHUB_REF", "").split("/")
    target = env.get("GITHUB_BASE_REF") or _at(pull, "base", "ref")
    source, ours = (_at(pull, end, "repo", "full_name") for end in ("head", "base"))
    branch = env.get("GITHUB_HEAD_REF") or _at(pull, "head", "ref") or env.get("GITHUB_REF_NAME")
    at_base = env.get("GITHUB_EVENT_NAME") == "pull_request_target"
    return _unmerged(
        _own_name(branch, source, ours, target, default),
        _at(pull, "head", "sha") if at_base else env.get("GITHUB_SHA"),
        target or default,
        _at(pull, "base", "sha"),
        pull_request=int(ref[2]) if ref[:2] == ["refs", "pull"] else _at(pull, "number"),
    )


def _workflow_run(event: Event, default: str | None) -> CiContext:
    run = event.get("workflow_run") or {}
    cause, branch, commit = run.get("event", ""), run.get("head_branch"), run.get("head_sha")
    source, ours = _at(run, "head_repository", "full_name"), _at(event, "repository", "full_name")
    if not (branch and source) or cause in ABOUT_OTHER_CODE:
        return CiContext(branch=DETACHED, base_branch=default)
    if source == ours and not cause.startswith("pull_request"):
        return replace(_push(branch, commit, None, default), started_by_workflow=True)
    # The list is empty for a fork, and may hold other repositories' pull requests.
    own_id = _at(event, "repository", "id")
    pulls = (p for p in run.get("pull_requests") or () if _at(p, "base", "repo", "id") == own_id)
    pull = next(pulls, None)
    target = _at(pull, "base", "ref") or default
    found = _unmerged(
        _own_name(branch, source, ours, target, default),
        commit,
        target,
        _at(pull, "base", "sha"),
        pull_request=_at(pull, "number"),
    )
    return replace(
        found, pull_head=f"{source.partition('/')[0]}:{branch}", started_by_workflow=True
    )


def _unmerged(
    branch: str,
    commit: str | None,
    target: str | None,
    base: str | None = None,
    *,
    pull_request: int | None,
) -> CiContext:
    # The event's base commit can be older than the one that GitHub merged into the checkout.
    bases = _refs(target and f"refs/remotes/origin/{target}", base, target)
    return CiContext(
        branch=branch,
        commit=commit,
        base_branch=target,
        bases=bases,
        unmerged=True,
        pull_request=pull_request,
    )


def _gitlab(env: Mapping[str, str]) -> CiContext:
    def request(name: str) -> str | None:
        return env.get(f"CI_MERGE_REQUEST_{name}") or None

    branch = (
        request("SOURCE_BRANCH_NAME")
        or env.get("CI_COMMIT_REF_NAME")
        or env.get("CI_COMMIT_BRANCH")
    )
    commit, default = env.get("CI_COMMIT_SHA"), env.get("CI_DEFAULT_BRANCH")
    if not (target := request("TARGET_BRANCH_NAME")):
        return _push(branch, commit, env.get("CI_COMMIT_BEFORE_SHA"), default)
    source, ours = request("SOURCE_PROJECT_PATH"), request("PROJECT_PATH")
    return CiContext(
        branch=_own_name(branch, source, ours, target, default),
        commit=commit,
        base_branch=target,
        # Only a merged-results pipeline sets the first variable, and its checkout has that commit.
        bases=_refs(request("TARGET_BRANCH_SHA"), request("DIFF_BASE_SHA"), target),
        unmerged=True,
    )


def _push(
    branch: str | None, commit: str | None, before: str | None, default: str | None
) -> CiContext:
    trunk = default or DEFAULT_BRANCH
    bases = _refs(before if branch == trunk else trunk)
    return CiContext(branch=branch or None, commit=commit, base_branch=default, bases=bases)


def _own_name(branch: str | None, source: str | None, ours: str | None, *bases: str | None) -> str:
    """A name for a pull request's branch that keeps a fork's `main` out of the history of ours."""
    if source != ours or branch in bases:
        return f"{source or 'fork'}:{branch}"
    return branch or DETACHED


def _at(document: Any, *keys: str) -> Any:
    """A nested value of an event. Any level may be null, as for a fork that was deleted."""
    for key in keys:
        document = (document or {}).get(key)
    return document


def _refs(*refs: str | None) -> tuple[str, ...]:
    """The refs that are set. An id of zeros means that there is no commit."""
    return tuple(ref for ref in refs if ref and ref.strip("0"))
