"""Keep the gate's report as one comment on a GitHub pull request."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

import httpx

from speedgate.measure.revisions.ci import CiContext, detect
from speedgate.model import Refused
from speedgate.render.markdown import markdown
from speedgate.render.tables import Document

COMMENT_LIMIT = 65_536
MAX_PAGES = 100


def post(document: Document, key: str) -> None:
    """Create the comment called `key`, or replace its text."""
    job, token = detect(), os.environ.get("GITHUB_TOKEN")
    if not (job.pull_request or job.pull_head):
        raise Refused("this job does not belong to a GitHub pull request")
    if not token:
        raise Refused("GITHUB_TOKEN is not set: pass it in the step's `env`")
    marker = f"<!-- speedgate:{re.sub(r'[^A-Za-z0-9.]', '_', key)[:200]} -->\n"
    body = {"body": marker + markdown(document, COMMENT_LIMIT - len(marker))}
    repository = f"/repos/{os.environ.get('GITHUB_REPOSITORY')}"
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    api = os.environ.get("GITHUB_API_URL", "https://api.github.com")
    try:
        with httpx.Client(base_url=api, headers=headers, timeout=30) as client:
            number = job.pull_request or _look_up(client, repository, job)
            comments = f"{repository}/issues/{number}/comments"
            existing = _own_comment(client, comments, marker)
            if existing is None:
                client.post(comments, json=body).raise_for_status()
            else:
                path = f"{repository}/issues/comments/{existing}"
                client.patch(path, json=body).raise_for_status()
    except httpx.HTTPStatusError as error:
        raise Refused(_explain(error.response)) from None
    except (httpx.HTTPError, ValueError) as error:
        raise Refused(f"cannot talk to {api}: {error}") from None


def _look_up(client: httpx.Client, repository: str, job: CiContext) -> int:
    """The number of the open pull request whose latest commit the job is about."""
    response = client.get(f"{repository}/pulls", params={"head": job.pull_head})
    for pull in response.raise_for_status().json():
        if pull["head"]["sha"] == job.commit:
            return int(pull["number"])
    raise Refused(f"{job.pull_head} has no open pull request at the measured commit")


def _own_comment(client: httpx.Client, path: str, marker: str) -> int | None:
    """Find our earlier comment. Check its author, since anybody can paste the marker."""
    login = None
    with contextlib.suppress(httpx.HTTPStatusError, KeyError, TypeError):
        login = client.get("/user").raise_for_status().json()["login"]  # A job's token has no user.
    for each in _comments(client, path):
        author = each.get("user") or {}
        ours = author.get("login") == login if login else author.get("type") != "User"
        if ours and (each.get("body") or "").startswith(marker.strip()):
            return int(each["id"])
    return None


def _comments(client: httpx.Client, path: str) -> Iterator[dict[str, Any]]:
    # Count pages instead of following the Link header, so that the token goes to no other host.
    for page in range(1, MAX_PAGES + 1):
        response = client.get(path, params={"per_page": 100, "page": page}).raise_for_status()
        yield from response.json()
        if "next" not in response.links:
            return


def _explain(response: httpx.Response) -> str:
    answer = f"GitHub answered {response.status_code} {response.reason_phrase}"
    if response.status_code not in (403, 404) or "rate limit" in response.text:
        return answer
    return (
        f"{answer}. A pull request from a fork gets a read-only token; any other needs "
        "`permissions: pull-requests: write`"
    )
