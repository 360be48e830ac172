"""Lists of tokens and of projects."""

from collections.abc import Sequence

from speedgate.access.model import Project, Token
from speedgate.render.figures import count
from speedgate.render.tables import Document, list_document


def tokens_document(tokens: Sequence[Token]) -> Document:
    titles = ("id", "name", "project", "scope", "created (UTC)", "revoked (UTC)")
    rows = [
        (
            *map(str, (each.id, each.name, each.project, each.scope)),
            *(f"{when:%Y-%m-%d %H:%M}" if when else "" for when in (each.created, each.revoked)),
        )
        for each in tokens
    ]
    return list_document(count(len(tokens), "token"), titles, rows)


def projects_document(projects: Sequence[Project]) -> Document:
    rows = [
        (each.name, "public" if each.public else "private", each.commit_url or "")
        for each in projects
    ]
    return list_document(count(len(projects), "project"), ("project", "reading", "commits"), rows)
