"""The log of a service or a worker, on standard error."""

import contextlib
import json
import logging
from collections.abc import Iterator
from datetime import UTC, datetime

from speedgate.model import Refused
from speedgate.settings import Settings


class JsonLines(logging.Formatter):
    """One object a line, with the record's `facts` as further fields."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


@contextlib.contextmanager
def kept(settings: Settings) -> Iterator[None]:
    """Set up logging. As JSON, the log also has each request, and any fatal error."""
    handler = logging.StreamHandler()
    logging.getLogger().addHandler(handler)
    logging.getLogger("speedgate").setLevel(logging.INFO)
    # DBOS adds a handler of its own to a logger that has none.
    queue = logging.getLogger("dbos")
    queue.handlers, queue.propagate = [handler], False
    if settings.log_format != "json":
        yield
        return
    handler.setFormatter(JsonLines())
    logging.captureWarnings(True)
    logging.getLogger("speedgate.api").setLevel(logging.DEBUG)
    try:
        yield
    except Exception as error:
        logging.getLogger(__name__).error("%s", error, exc_info=not isinstance(error, Refused))
        raise SystemExit(2) from None


def announce(settings: Settings, text: str) -> None:
    """Say that we are ready: for people on standard output, for machines in the log."""
    if settings.log_format == "json":
        logging.getLogger(__name__).info("%s", text)
    else:
        print(f"{text} Ctrl-C stops it.", flush=True)
