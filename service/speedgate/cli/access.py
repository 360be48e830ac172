"""speedgate token, speedgate project"""

import contextlib
import sys
from typing import Annotated

from typer import Argument, Option

from speedgate.cli import options
from speedgate.cli.backends import connect, operated
from speedgate.model import Conflict, Project, Scope, Token

ProjectName = Annotated[str, Argument(metavar="NAME")]
Public = Annotated[
    bool | None, Option("--public/--private", help="Whether reading it needs no token.")
]
CommitUrl = Annotated[
    str | None, Option(metavar="URL", help="Where commits link to, with {commit} in it.")
]


def create_token(
    name: Annotated[str, Argument(help="Who or what will hold it.")] = "unnamed",
    scope: Annotated[Scope, Option(help="Each allows what those before it do.")] = Scope.SUBMIT,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Print a new token's secret, this once. In the local state, a new project is created too."""
    from speedgate.cli import output
    from speedgate.formats.tokens import NewToken
    from speedgate.settings import load_settings
    from speedgate.usecases import projects

    wanted, settings = NewToken.read({"name": name, "scope": scope}), load_settings(server=server)
    if settings.server is None:
        with contextlib.suppress(Conflict):
            projects.create_project(operated(), Project(name=settings.project))
            print(f"Created the project {settings.project}.", file=sys.stderr)
    token = connect(server).create_token(wanted)
    said = f"Token {token.id} has the scope {token.scope} in the project {token.project}."
    print(f"{said} Its secret is not shown again.", file=sys.stderr)
    output.print_text(output.json_text(token) if as_json else f"{token.secret}\n")


def list_tokens(server: options.Server = None, as_json: options.Json = False) -> None:
    """List a project's tokens, without their secrets."""
    found = connect(server).tokens()
    _print_tokens(found, found, as_json)


def revoke_token(
    which: Annotated[str, Argument(metavar="ID", help="The token's id, or its name.")],
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Stop a token from working, in pages that signed in with it too."""
    token = connect(server).revoke_token(which)
    _print_tokens(token, [token], as_json)


def create_project(
    name: ProjectName,
    public: Public = None,
    commit_url: CommitUrl = None,
    as_json: options.Json = False,
) -> None:
    """Add a project, served at /projects/NAME."""
    from speedgate.usecases import projects

    wanted = Project(name=name, public=bool(public), commit_url=_checked(commit_url))
    created = projects.create_project(operated(), wanted)
    _print_projects(created, [created], as_json)


def set_project(
    name: ProjectName,
    public: Public = None,
    commit_url: CommitUrl = None,
    as_json: options.Json = False,
) -> None:
    """Change a project. An empty --commit-url takes it away."""
    from speedgate.usecases import projects

    changes: dict[str, object] = {} if public is None else {"public": public}
    if commit_url is not None:
        changes["commit_url"] = _checked(commit_url)
    changed = projects.change_project(operated(), name, **changes)
    _print_projects(changed, [changed], as_json)


def list_projects(as_json: options.Json = False) -> None:
    """List the projects."""
    from speedgate.usecases import projects

    found = projects.list_projects(operated())
    _print_projects(found, found, as_json)


def _checked(commit_url: str | None) -> str | None:
    from speedgate.settings import load_settings

    return load_settings(commit_url=commit_url).commit_url if commit_url else None


def _print_tokens(value: object, tokens: list[Token], as_json: bool) -> None:
    from speedgate.cli import output
    from speedgate.report.listings import tokens_document

    output.print_either(value, tokens_document(tokens), as_json)


def _print_projects(value: object, projects: list[Project], as_json: bool) -> None:
    from speedgate.cli import output
    from speedgate.report.listings import projects_document

    output.print_either(value, projects_document(projects), as_json)
