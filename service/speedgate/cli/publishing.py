"""Deliver the gate's report everywhere it is wanted, whatever its outcome."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import typer

from speedgate.cli import output
from speedgate.cli.options import ReportOptions
from speedgate.gate.junit import junit
from speedgate.gate.tables import gate_document
from speedgate.measure.revisions.ci import detect
from speedgate.model import Refused, Report
from speedgate.render.markdown import markdown
from speedgate.render.tables import Document
from speedgate.render.text import tell

STEP_SUMMARY_LIMIT = 1_000_000
"""GitHub allows 1 MiB, but has silently dropped summaries just under that."""


def publish(report: Report, to: ReportOptions, *, worked: bool = True) -> typer.Exit:
    """Print the report, write its files and post its comment.

    A pass exits as an error if a file cannot be written, or unless all before has `worked`. A
    failed comment only warns.
    """
    document = gate_document(report)
    files: list[tuple[Path | None, Callable[[], str]]] = [
        (to.json_file, lambda: output.json_text(report)),
        (to.markdown_file, lambda: markdown(document)),
        (to.junit_file, lambda: junit(report)),
    ]
    written = [
        _try(functools.partial(output.write_file, path, text()), "error")
        for path, text in files
        if path
    ]
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        path = Path(summary)
        room = STEP_SUMMARY_LIMIT - (path.stat().st_size if path.exists() else 0) - 1
        _try(lambda: output.write_file(path, f"\n{markdown(document, room)}", "a"), "warning")
    if to.comment:
        _try(lambda: _comment(document, to.comment_key), "warning: no comment was posted")
    output.print_either(report, document, to.as_json, unfold=to.unfold)
    return typer.Exit(report.outcome.exit_code or (0 if worked and all(written) else 2))


def _try(deliver: Callable[[], None], prefix: str) -> bool:
    try:
        deliver()
    except Refused as error:
        tell(f"{prefix}: {error}")
        return False
    return True


COMMENT_LIMIT = 65_536
MAX_PAGES = 100


def _comment(document: Document, key: str) -> None:
    """Create the comment called `key`, or replace its text."""
    number, token = detect().pull_request, os.environ.get("GITHUB_TOKEN")
    if number is None:
        raise Refused("this job does not belong to a GitHub pull request")
    if not token:
        raise Refused("GITHUB_TOKEN is not set: pass it in the step's `env`")
    marker = f"<!-- speedgate:{re.sub(r'[^A-Za-z0-9.]', '_', key)[:200]} -->\n"
    body = {"body": marker + markdown(document, COMMENT_LIMIT - len(marker))}
    issues = f"/repos/{os.environ.get('GITHUB_REPOSITORY')}/issues"
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    api = os.environ.get("GITHUB_API_URL", "https://api.github.com")
    try:
        with httpx.Client(base_url=api, headers=headers, timeout=30) as client:
            existing = _own_comment(client, f"{issues}/{number}/comments", marker)
            if existing is None:
                client.post(f"{issues}/{number}/comments", json=body).raise_for_status()
            else:
                client.patch(f"{issues}/comments/{existing}", json=body).raise_for_status()
    except httpx.HTTPStatusError as error:
        raise Refused(_explain(error.response)) from None
    except (httpx.HTTPError, ValueError) as error:
        raise Refused(f"cannot talk to {api}: {error}") from None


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
