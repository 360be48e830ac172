"""Show on standard error how a run is going."""

from typing import Self

from rich import progress
from rich.console import Console

from speedgate.model import Result
from speedgate.render.text import printable
from speedgate.runs.tables import progress_line


class Progress:
    """A bar on a terminal; plain lines in a log."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            auto_refresh=False,  # A drawing thread would compete with the measurements.
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("", total=None)
        self._last = ""

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._bar.stop()

    def doing(self, activity: str, done: float = 0, total: int | None = None) -> None:
        text = printable(activity)
        if self._console.is_interactive:
            self._bar.update(
                self._task, description=text, completed=done, total=total, refresh=True
            )
        elif text != self._last:
            self._say(f"[{done / total:4.0%}] {text}" if total else text)
        self._last = text

    def measured(self, result: Result) -> None:
        self._say(f"  {printable(progress_line(result))}")

    def _say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)
