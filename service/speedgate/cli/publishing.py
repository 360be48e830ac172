"""Deliver the gate's report everywhere it is wanted, whatever its outcome."""

import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import typer

from speedgate.cli import github, output
from speedgate.model import Refused, Report
from speedgate.report.gates import gate_document
from speedgate.report.junit import junit
from speedgate.report.markdown import markdown
from speedgate.report.text import printable

STEP_SUMMARY_LIMIT = 1_000_000
"""GitHub allows 1 MiB, but has silently dropped summaries just under that."""


@dataclass(frozen=True, kw_only=True)
class Outlets:
    as_json: bool
    unfold: bool
    json_file: Path | None
    markdown_file: Path | None
    junit_file: Path | None
    comment: bool
    comment_key: str

    def publish(self, report: Report) -> typer.Exit:
        """A file that cannot be written turns a pass into an error; a lost comment never does."""
        document = gate_document(report)
        files: list[tuple[Path | None, Callable[[], str]]] = [
            (self.json_file, lambda: output.json_text(report)),
            (self.markdown_file, lambda: markdown(document)),
            (self.junit_file, lambda: junit(report)),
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
        if self.comment:
            _try(
                lambda: github.comment(document, self.comment_key), "warning: no comment was posted"
            )
        output.print_either(report, document, self.as_json, unfold=self.unfold)
        return typer.Exit(report.outcome.exit_code or (0 if all(written) else 2))


def _try(deliver: Callable[[], None], prefix: str) -> bool:
    try:
        deliver()
    except Refused as error:
        print(f"{prefix}: {printable(str(error))}", file=sys.stderr)
        return False
    return True
