"""What speedgate does, whoever asks: the command line, the API, a page or a worker."""

from speedgate.model import DEFAULT_PROJECT
from speedgate.settings import Settings
from speedgate.store import Database
from speedgate.usecases.projects import view_of

DATABASE_FILE = "speedgate.db"


def open_database(settings: Settings) -> Database:
    """As the default project sees it."""
    if settings.database_url:
        return Database(settings.database_url)
    return Database.in_file(settings.folder() / DATABASE_FILE)


def open_project(settings: Settings) -> Database:
    database = open_database(settings)
    return database if settings.project == DEFAULT_PROJECT else view_of(database, settings.project)
