"""The command line. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import json
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Annotated

import typer

from speedgate.cli import (
    access,
    alerts,
    archive,
    compare,
    decisions,
    gate,
    imports,
    init,
    run,
    runs,
    serve,
)
from speedgate.cli.options import expanded
from speedgate.model import Refused
from speedgate.render.text import printable

ERROR = 2
"""Python's own exit code for a crash is 1, which here means a regression."""

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    init.init,
    run.run,
    compare.compare,
    compare.selftest,
    compare.bisect,
    serve.serve,
    serve.worker,
    runs.submit,
    gate.gate,
    alerts.alerts,
    alerts.triage,
    alerts.investigate,
    alerts.pin,
    gate.accept,
    gate.acceptances,
    decisions.hide,
    decisions.decisions,
    runs.runs,
    runs.show,
    runs.diff,
    runs.why,
    runs.cancel,
    runs.suites,
    archive.export,
    archive.backup,
    archive.restore,
    archive.prune,
):
    app.command()(expanded(command))
app.command("import")(expanded(imports.import_))


def _group(name: str, summary: str, **commands: Callable[..., None]) -> None:
    group = typer.Typer(no_args_is_help=True, help=summary)
    for verb, command in commands.items():
        group.command(verb)(expanded(command))
    app.add_typer(group, name=name)


_group(
    "token",
    "Create, list and revoke a project's tokens.",
    create=access.create_token,
    list=access.list_tokens,
    revoke=access.revoke_token,
)
_group(
    "project",
    "Create, change and list projects.",
    create=access.create_project,
    set=access.set_project,
    list=access.list_projects,
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(f"speedgate {metadata.version('speedgate')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Measure optimised code against its baselines, keep the history, and gate CI on it."""


def main() -> None:
    # A short command mostly imports modules, and garbage collection would take a fifth of that.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="speedgate")
    except Refused as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(f"this command needs the module {error.name}, which this Python lacks")
    except Exception as error:
        traceback.print_exc()
        _fail(f"a fault in speedgate: {type(error).__name__}: {error}")


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    sys.exit(ERROR)
