"""Create, change and find projects."""

from dataclasses import replace
from typing import Any

from speedgate.access.model import PROJECT_NAME, Project
from speedgate.access.queries import projects
from speedgate.db import Connection, Database, open_database
from speedgate.model import DEFAULT_PROJECT, Conflict, NotFound, Refused, suggestion
from speedgate.settings import Settings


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
    """The database as an existing project sees it. A misspelt name is an error."""
    with database.read() as connection:
        return database.within(_find(connection, name).name)


def _find(connection: Connection, name: str) -> Project:
    project = projects.get(connection, check_name(name))
    if project is None:
        known = suggestion(name, (each.name for each in projects.every(connection)))
        cure = f"`speedgate project create {name}` adds it."
        raise NotFound(f"there is no project {name}. {known} {cure}", "project")
    return project


def open_project(settings: Settings) -> Database:
    database = open_database(settings)
    return database if settings.project == DEFAULT_PROJECT else view_of(database, settings.project)
