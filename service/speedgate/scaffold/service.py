"""Set a repository up for speedgate, without overwriting anything."""

import os
import re
import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from speedgate.gate.config import ConfigDocument, config_in
from speedgate.measure.revisions import git, provenance
from speedgate.model import Refused
from speedgate.scaffold import texts
from speedgate.scaffold.survey import Survey, survey

CiService = Literal["github", "gitlab"]
CONFIGURATION = "speedgate.toml"
GITHUB_WORKFLOW = ".github/workflows/speedgate.yml"
GITLAB_PIPELINE = ".gitlab-ci.yml"
GITLAB_INCLUDE = ".gitlab/speedgate.yml"
OLDEST_PYTHON_MINOR = 11
"""What speedgate itself needs."""
GIT_URL = re.compile(r"(git\+)?(https?|ssh|file)://[^\s#{}]+")


@dataclass(kw_only=True)
class Initialised:
    """What `init` found and did. Paths are from the repository's root."""

    suites: list[str]
    base_branch: str
    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    """The files that were there already."""
    notes: list[str] = field(default_factory=list)
    next_command: str


def initialise(top: Path, ci: CiService | None, source: str | None) -> Initialised:
    if source and not GIT_URL.fullmatch(source):
        raise Refused(f"--source {source}: give a git URL, as in https://HOST/PATH.git@REVISION")
    source = f"git+{source.removeprefix('git+')}" if source else _installed_from()
    configured = config_in(top)
    found = survey(top, configured or ConfigDocument())
    if not (found.suites or found.harnesses or configured):
        raise Refused(
            "this repository has no benchmarks of pytest-benchmark, CodSpeed, asv, pyperf, Go, "
            "Criterion or speedgate. To time any program, try `speedgate compare --command 'CMD'`. "
            f"To set up CI for one, list it under [[commands]] in {CONFIGURATION} and repeat this"
        )
    environment = _other_environment(top)
    done = Initialised(
        suites=[*found.suites, *(each.name for each in found.harnesses)],
        base_branch=found.base_branch,
        next_command=shlex.join(["speedgate", "compare", *environment]),
    )
    if configured:
        done.kept.append(CONFIGURATION if (top / CONFIGURATION).exists() else "pyproject.toml")
    else:
        _create(top, CONFIGURATION, texts.configuration(found), done)
    _create_workflow(top, ci or _ci_of(top), found, source, done)
    if found.install:
        done.notes.append(f"If the project is not installed yet: {texts.pip_install(found)}")
    return done


def _create_workflow(
    top: Path, ci: CiService, found: Survey, source: str | None, done: Initialised
) -> None:
    pipeline = top / GITLAB_PIPELINE
    # Only the action gives speedgate a Python of its own.
    by_action = ci == "github" and texts.ON_GITHUB.fullmatch(source or "")
    too_old = found.python if found.python_minor < OLDEST_PYTHON_MINOR and not by_action else None
    if too_old:
        found = replace(found, python_minor=OLDEST_PYTHON_MINOR)
    if ci == "github":
        name, text = GITHUB_WORKFLOW, texts.github(found, source)
    elif pipeline.is_file() and not re.search(rb"^speedgate:", pipeline.read_bytes(), re.M):
        name, text = GITLAB_INCLUDE, texts.gitlab(found, source)
    else:
        name, text = GITLAB_PIPELINE, texts.gitlab(found, source)
    if not _create(top, name, text, done):
        return
    if too_old:
        done.notes.append(
            f"The workflow has Python {found.python}, which speedgate needs. To measure with "
            f"{too_old}, install the project there and pass that interpreter with --python."
        )
    if name == GITLAB_INCLUDE:
        done.notes.append(f"Add `- local: {name}` under `include:` in {GITLAB_PIPELINE}.")
    if source is None:
        done.notes.append(
            "Set the CI variable SPEEDGATE_SOURCE to speedgate's repository, as git+https://..., "
            "because this copy was not installed from one."
        )


def _create(top: Path, name: str, text: str, done: Initialised) -> bool:
    path = top / name
    if os.path.lexists(path):
        done.kept.append(name)
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror}") from None
    done.written.append(name)
    return True


def _ci_of(top: Path) -> CiService:
    host = re.match(
        r"(\w+://)?([^/:]*@)?([^/:]*)", git.ask(top, "remote", "get-url", "origin") or ""
    )
    if host and (named := re.search("github|gitlab", host[3])):
        return "gitlab" if named[0] == "gitlab" else "github"
    return "gitlab" if (top / GITLAB_PIPELINE).exists() else "github"


def _installed_from() -> str | None:
    """Our own repository and commit, if a CI runner can reach them."""
    url, commit = provenance.installed_from()
    return f"git+{url}@{commit}" if url and commit and not url.startswith("file:") else None


def _other_environment(top: Path) -> list[str]:
    """The option that selects the project's environment, if pipx or uvx gave us our own."""
    folder = Path(os.environ.get("VIRTUAL_ENV") or top / ".venv")
    if not (folder / "pyvenv.cfg").exists() or folder.samefile(sys.prefix):
        return []
    return ["--python", os.path.relpath(folder) if folder.is_relative_to(top) else str(folder)]
