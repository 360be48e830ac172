"""Deliver the gate's report everywhere it is wanted, whatever its outcome."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import typer

from speedgate.cli import output
from speedgate.cli.options import ReportOptions
from speedgate.gate.junit import junit
from speedgate.gate.tables import gate_document
from speedgate.model import Refused, Report
from speedgate.render.markdown import markdown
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
        from speedgate.cli import comment

        _try(lambda: comment.post(document, to.comment_key), "warning: no comment was posted")
    output.print_either(report, document, to.as_json, unfold=to.unfold)
    return typer.Exit(report.outcome.exit_code or (0 if worked and all(written) else 2))


def _try(deliver: Callable[[], None], prefix: str) -> bool:
    try:
        deliver()
    except Refused as error:
        tell(f"{prefix}: {error}")
        return False
    return True
