"""speedgate run"""

from dataclasses import replace
from typing import Annotated

from typer import Argument

from speedgate.cli import options
from speedgate.model import Preset, Request


def run(
    suites: Annotated[
        list[str] | None,
        Argument(metavar="[SUITE|FILE.py]...", help="Default: all the built-in suites."),
    ] = None,
    preset: options.PresetOption = Preset.QUICK,
    filter: options.Filter = None,
    overrides: options.Set = None,
    profile: options.Profile = False,
    memory: options.Memory = False,
    timeout: options.Timeout = None,
    testbed: options.Testbed = None,
    branch: options.Branch = None,
    base: options.BaseCommit = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Measure suites here, print the speedup table and store the run.

    Exits with 3 if a case is incorrect or fails.
    """
    from speedgate.cli import output
    from speedgate.cli.progress import Progress
    from speedgate.cli.workspace import workspace
    from speedgate.formats.requests import Labels
    from speedgate.measure.suites import BUILTIN_NAMES, find_suites
    from speedgate.settings import load_settings
    from speedgate.usecases.measuring import run_here

    settings = load_settings(server=server, timeout=timeout, testbed=testbed)
    labels = Labels.read({"branch": branch, "base": base})
    files = find_suites(suites or BUILTIN_NAMES)
    request = Request(
        suites=tuple(file.name for file in files),
        preset=preset,
        filter=filter,
        overrides=options.parse_overrides(overrides),
        profile=profile,
        memory=memory,
    )
    with workspace(settings) as place:
        with Progress() as progress:
            measured = run_here(place.database, settings, request, files, progress, labels)
        kept = place.keep(measured)
    if profile and as_json:
        kept = replace(kept, results=tuple(replace(each, samples={}) for each in measured.results))
    output.print_run(kept, as_json, place.backend)
    raise output.exit_for(kept)
