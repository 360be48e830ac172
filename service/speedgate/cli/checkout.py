"""Combine a measuring command's options with the repository's configuration."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from speedgate.cli import options
from speedgate.model import Policy, Preset, Refused, Request
from speedgate.model.runs import parse_overrides

if TYPE_CHECKING:
    from speedgate.gate.config import ConfigDocument
    from speedgate.measure.checkout import Checkout
    from speedgate.measure.kinds.spec import SuiteSpec
    from speedgate.settings import Settings


@dataclass(frozen=True, kw_only=True)
class MeasureOptions:
    """What to measure beside the named suites, and how. They override the configuration."""

    commands: Annotated[
        list[str] | None, Option("--command", metavar="CMD", help="Time this command. Repeatable.")
    ] = None
    harnesses: Annotated[
        list[str] | None,
        Option("--harness", metavar="CMD", help="Read this benchmark program's own figures."),
    ] = None
    preset: options.PresetOption = Preset.QUICK
    filter: options.Filter = None
    overrides: options.Set = None
    metrics: options.Metrics = None
    threads: options.Threads = None
    python: Annotated[
        str | None, Option(metavar="PATH", help="Use this interpreter or virtual environment.")
    ] = None
    build: Annotated[
        str | None, Option(metavar="COMMAND", help="Run this once in each revision's tree.")
    ] = None
    timeout: options.Timeout = None
    config: options.ConfigFile = None

    def choose(self, named: list[str], root: Path, config: "ConfigDocument") -> list["SuiteSpec"]:
        """The suites that the command line names, or else the configured ones."""
        from speedgate.measure.kinds.choice import SuiteChooser

        chooser = SuiteChooser(root, config, _read_results)
        given = named, self.commands or [], self.harnesses or []
        return chooser.named(*given) if any(given) else chooser.configured()

    def interpreter(self, settings: "Settings") -> str | None:
        from speedgate.measure.checkout import interpreter

        origin = "--python" if self.python else "SPEEDGATE_PYTHON"
        return interpreter(origin, self.python or settings.python)

    def request(
        self, suites: list["SuiteSpec"], config: "ConfigDocument", base_python: str | None = None
    ) -> Request:
        from speedgate.gate.config import ConfigDocument

        # These two options mean what the configuration's keys do, and come first.
        asked = ConfigDocument.read(
            {"metrics": options.parse_metrics(self.metrics), "threads": self.threads or ()}
        )
        to_reproduce = [
            *(("--command", each) for each in self.commands or ()),
            *(("--harness", each) for each in self.harnesses or ()),
            ("--python", self.python),
            ("--base-python", base_python),
            ("--build", self.build),
            ("--config", self.config),
        ]
        request = Request(
            suites=tuple(suite.name for suite in suites),
            preset=self.preset,
            filter=self.filter,
            overrides=parse_overrides(self.overrides),
            options=tuple(str(word) for pair in to_reproduce if pair[1] for word in pair),
        )
        return config.applied(asked.applied(request))


@dataclass(frozen=True, kw_only=True)
class CheckoutOptions(MeasureOptions):
    """The same for the commands that compare two revisions."""

    suites: Annotated[
        list[str] | None,
        Option("--suite", metavar="PATH", help="A file or folder. Default: the configured ones."),
    ] = None
    budget: options.Budget = None
    threshold: options.Threshold = None


def checkout_of(
    given: CheckoutOptions,
    *,
    base_python: str | None = None,
    server: str | None = None,
    testbed: str | None = None,
    strict: bool = False,
    paired: bool = True,
) -> "Checkout":
    from speedgate.measure.checkout import Checkout, interpreter, repository_of
    from speedgate.measure.revisions.trees import BuildRecipe
    from speedgate.settings import load_settings

    top = repository_of(given.suites or [])
    config = load_config(given.config, Path.cwd() if Path.cwd().is_relative_to(top) else top)
    suites = given.choose(given.suites or [], top, config)
    if not suites:
        raise Refused(
            "name what to measure with --suite PATH, --command or --harness, or let "
            "`speedgate init` list your `suites` in speedgate.toml"
        )
    policy = policy_of(config, threshold=given.threshold, strict=strict)
    request = given.request(suites, config, base_python)
    if paired:
        request = replace(request, paired=True, threshold=policy.threshold, budget=given.budget)
    settings = load_settings(server=server, timeout=given.timeout, testbed=testbed)
    return Checkout(
        top=top,
        suites=suites,
        request=request,
        policy=policy,
        recipe=BuildRecipe.of(given.build or config.build, config.paths),
        settings=settings,
        python=given.interpreter(settings),
        base_python=interpreter("--base-python", base_python),
    )


def load_config(path: Path | None, folder: Path) -> "ConfigDocument":
    from speedgate.gate.config import find_config, read_config

    return read_config(path) if path else find_config(folder)


def policy_of(config: "ConfigDocument", **chosen: object) -> Policy:
    """Options override the repository's file, which overrides what CI says."""
    from speedgate.gate.policy import PolicyDocument
    from speedgate.measure.revisions import ci

    policy = config.policy()
    if "base_branch" not in config.model_fields_set:
        policy = replace(policy, base_branch=ci.detect().base_branch or policy.base_branch)
    given = PolicyDocument.read({name: value for name, value in chosen.items() if value})
    return replace(policy, **{name: getattr(given, name) for name in given.model_fields_set})


def _read_results(data: bytes) -> Any:
    from speedgate.importing.result_file import read_results  # Only a harness needs the readers.

    return read_results(data)
