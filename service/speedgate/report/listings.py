"""Plain lists: of runs, suites, tokens and projects."""

from collections.abc import Sequence

from speedgate.model import Project, Run, Suite, Token
from speedgate.report.figures import count
from speedgate.report.tables import Cell, Column, Document, Table, Tone


def runs_document(runs: Sequence[Run]) -> Document:
    titles = ("run", "status", "suites", "cases", "branch", "commit", "created (UTC)")
    rows = [
        (
            str(run.id or ""),
            run.status,
            ", ".join(run.suites),
            str(run.done),
            run.branch,
            (run.commit or "")[:10] + " (dirty)" * run.dirty,
            f"{run.created:%Y-%m-%d %H:%M}",
        )
        for run in runs
    ]
    return _listing(count(len(runs), "run"), titles, rows)


def suites_document(suites: Sequence[Suite]) -> Document:
    rows = [(each.name, ", ".join(each.pools) or "no worker", each.description) for each in suites]
    return _listing(count(len(suites), "suite"), ("suite", "pools", "description"), rows)


def tokens_document(tokens: Sequence[Token]) -> Document:
    titles = ("id", "name", "project", "scope", "created (UTC)", "revoked (UTC)")
    rows = [
        (
            *map(str, (each.id, each.name, each.project, each.scope)),
            *(f"{when:%Y-%m-%d %H:%M}" if when else "" for when in (each.created, each.revoked)),
        )
        for each in tokens
    ]
    return _listing(count(len(tokens), "token"), titles, rows)


def projects_document(projects: Sequence[Project]) -> Document:
    rows = [
        (each.name, "public" if each.public else "private", each.commit_url or "")
        for each in projects
    ]
    return _listing(count(len(projects), "project"), ("project", "reading", "commits"), rows)


def _listing(title: str, titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Document:
    columns = tuple(Column(name, numeric=name in ("run", "cases")) for name in titles)
    table = Table("", columns, tuple(tuple(map(Cell, row)) for row in rows))
    return Document(title, Tone.PLAIN, (), (table,) if rows else ())
