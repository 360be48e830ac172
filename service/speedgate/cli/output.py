"""Print documents and choose exit codes."""

import json
import shutil
import sys
from pathlib import Path

import typer

from speedgate.cli.backends import Backend
from speedgate.model import Outcome, Refused, Report, Run, RunStatus
from speedgate.profiles.tables import with_explanation
from speedgate.render.tables import Document
from speedgate.render.text import tell


def json_text(value: object) -> str:
    from speedgate.runs.serialization import to_json

    return json.dumps(to_json(value), indent=2, allow_nan=False) + "\n"


def print_either(value: object, document: Document, as_json: bool, *, unfold: bool = False) -> None:
    """Print the value as JSON, or else its document as text."""
    from rich.console import Console

    from speedgate.render.terminal import terminal

    if as_json:
        print_text(json_text(value))
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    colour = Console().color_system is not None
    print_text(terminal(document, width=width, colour=colour, unfold=unfold))


def print_text(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, errors="replace").decode(encoding))


def print_run(run: Run, as_json: bool, backend: Backend, across: str | None = None) -> None:
    if as_json:
        print_text(json_text(run))
    else:
        print_either(run, explained(run, backend, across), as_json=False)


def explained(run: Run, backend: Backend, across: str | None = None) -> Document:
    """The run's tables, followed by its profiles in brief."""
    from speedgate.gate.run_report import run_document
    from speedgate.profiles.service import explain
    from speedgate.runs.schemas import ResultFilter

    shown = ResultFilter.model_construct(across=across)
    document = run_document(run, shown, latest_report(run, backend))
    return with_explanation(document, backend.call(explain, run.id)) if run.profile else document


def latest_report(run: Run, backend: Backend) -> Report | None:
    """The report that gives a paired run's table its verdicts."""
    from speedgate.gate.service import stored_reports

    return next(iter(backend.call(stored_reports, run.id, 1)), None) if run.paired else None


def write_file(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror}") from None


def exit_for(run: Run) -> typer.Exit:
    """The gate's exit codes, as far as they can be known without a comparison."""
    if run.status is RunStatus.FAILED:
        tell(f"error: run {run.id} failed: {run.message or ''}")
        return typer.Exit(2)
    if any(result.status.broken for result in run.results):
        return typer.Exit(Outcome.BROKEN.exit_code)
    timed = any(result.value is not None for result in run.results)
    whole = timed and run.status is RunStatus.FINISHED
    return typer.Exit((Outcome.PASS if whole else Outcome.INCONCLUSIVE).exit_code)
