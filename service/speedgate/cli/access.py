"""speedgate token, speedgate project"""

import contextlib
import sys
from typing import Annotated

from typer import Argument, Option

from speedgate.access.model import Project, Scope
from speedgate.access.tables import projects_document, tokens_document
from speedgate.cli import options, output
from speedgate.cli.backends import connect, whole_database
from speedgate.model import Conflict

ProjectName = Annotated[str, Argument(metavar="NAME")]
Public = Annotated[
    bool | None, Option("--public/--private", help="Whether reading it needs no token.")
]
CommitUrl = Annotated[
    str | None, Option(metavar="URL", help="Where commits link to, with {commit} in it.")
]


def create_token(
    name: Annotated[str, Argument(help="Who or what will hold it.")] = "unnamed",
    scope: Annotated[Scope, Option(help="Each scope includes those before it.")] = Scope.SUBMIT,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Print a new token's secret, this once. In the local state, a new project is created too."""
    from speedgate.access import projects, tokens
    from speedgate.access.schemas import NewToken
    from speedgate.settings import load_settings

    wanted, settings = NewToken.read({"name": name, "scope": scope}), load_settings(server=server)
    if settings.server is None:
        with contextlib.suppress(Conflict):
            projects.create_project(whole_database(), Project(name=settings.project))
            print(f"Created the project {settings.project}.", file=sys.stderr)
    token = connect(server).call(tokens.create_token, wanted.name, wanted.scope)
    said = f"Token {token.id} has the scope {token.scope} in the project {token.project}."
    print(f"{said} Its secret is not shown again.", file=sys.stderr)
    output.print_text(output.json_text(token) if as_json else f"{token.secret}\n")


def list_tokens(server: options.Server = None, as_json: options.Json = False) -> None:
    """List a project's tokens, without their secrets."""
    from speedgate.access import tokens

    found = connect(server).call(tokens.list_tokens)
    output.print_either(found, tokens_document(found), as_json)


def revoke_token(
    which: Annotated[str, Argument(metavar="ID", help="The token's id, or its name.")],
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Stop a token from working. Browsers that signed in with it are signed out."""
    from speedgate.access import tokens

    token = connect(server).call(tokens.revoke_token, which)
    output.print_either(token, tokens_document([token]), as_json)


def create_project(
    name: ProjectName,
    public: Public = None,
    commit_url: CommitUrl = None,
    as_json: options.Json = False,
) -> None:
    """Add a project, served at /projects/NAME."""
    from speedgate.access import projects

    wanted = Project(name=name, public=bool(public), commit_url=_checked(commit_url))
    created = projects.create_project(whole_database(), wanted)
    output.print_either(created, projects_document([created]), as_json)


def set_project(
    name: ProjectName,
    public: Public = None,
    commit_url: CommitUrl = None,
    as_json: options.Json = False,
) -> None:
    """Change a project. An empty --commit-url takes it away."""
    from speedgate.access import projects

    changes: dict[str, object] = {} if public is None else {"public": public}
    if commit_url is not None:
        changes["commit_url"] = _checked(commit_url)
    changed = projects.change_project(whole_database(), name, **changes)
    output.print_either(changed, projects_document([changed]), as_json)


def list_projects(as_json: options.Json = False) -> None:
    """List the projects."""
    from speedgate.access import projects

    found = projects.list_projects(whole_database())
    output.print_either(found, projects_document(found), as_json)


def _checked(commit_url: str | None) -> str | None:
    from speedgate.settings import load_settings

    return load_settings(commit_url=commit_url).commit_url if commit_url else None
