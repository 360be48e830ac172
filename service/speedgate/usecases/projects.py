"""Create, change and find projects."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from speedgate.model import Conflict, NotFound, Project, Refused, suggestion
from speedgate.model.access import PROJECT_NAME
from speedgate.store import Database, projects


def check_name(name: str) -> str:
    if not PROJECT_NAME.fullmatch(name):
        raise Refused(
            "a project's name is up to 64 small letters, digits, dots, dashes and underscores, "
            f"not {name!r}",
            "project",
        )
    return name


def list_projects(database: Database) -> list[Project]:
    with database.read() as connection:
        return projects.every(connection)


def create_project(database: Database, project: Project) -> Project:
    with database.write() as connection:
        if projects.get(connection, check_name(project.name)):
            raise Conflict(f"the project {project.name} exists: `speedgate project set` changes it")
        projects.save(connection, project)
    return project


def change_project(database: Database, name: str, **changes: Any) -> Project:
    with database.write() as connection:
        project = replace(_find(connection, name), **changes)
        projects.save(connection, project)
    return project


def view_of(database: Database, name: str) -> Database:
    """A misspelt name must not start a history of its own."""
    with database.read() as connection:
        return database.within(_find(connection, name).name)


def _find(connection: sa.Connection, name: str) -> Project:
    project = projects.get(connection, check_name(name))
    if project is None:
        known = suggestion(name, (each.name for each in projects.every(connection)))
        cure = f"`speedgate project create {name}` adds it."
        raise NotFound(f"there is no project {name}. {known} {cure}", "project")
    return project
