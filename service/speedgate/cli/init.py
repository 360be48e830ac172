"""speedgate init"""

from typing import Annotated, Literal

from typer import Option

from speedgate.cli import options, output
from speedgate.render.text import printable


def init(
    ci: Annotated[
        Literal["github", "gitlab"] | None,
        Option(help="Whose workflow to write. Default: by the remote `origin`."),
    ] = None,
    source: Annotated[
        str | None,
        Option(metavar="URL", help="Where CI gets speedgate. Default: where this copy came from."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find this repository's benchmarks, and write speedgate.toml and a CI workflow."""
    from speedgate.measure.checkout import repository_of
    from speedgate.scaffold.service import initialise

    done = initialise(repository_of([]), ci, source)
    lines = [
        f"Benchmarks: {', '.join(done.suites) or 'as configured'}",
        f"Base branch: {done.base_branch}",
        *(f"Wrote {name}" for name in done.written),
        *(f"Kept {name} as it is" for name in done.kept),
        *done.notes,
        "",
        f"Next, compare your working tree with {done.base_branch}:",
        f"  {done.next_command}",
    ]
    text = "".join(f"{printable(line)}\n" for line in lines)
    output.print_text(output.json_text(done) if as_json else text)
