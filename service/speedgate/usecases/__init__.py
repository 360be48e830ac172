"""What speedgate does, whoever asks: the command line, the API, a page or a worker."""

from speedgate.settings import Settings
from speedgate.store import Database


def open_database(settings: Settings) -> Database:
    if settings.database_url:
        return Database(settings.database_url)
    return Database.in_file(settings.folder() / "speedgate.db")
