"""Configures logging as JSON lines that include the current event id."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

event_id: ContextVar[int | None] = ContextVar("event_id", default=None)


class JsonLinesFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "event": event_id.get(),
            "message": record.getMessage(),
            # Only the type is logged, because an exception's message may contain page text.
            "error": record.exc_info[0].__name__ if record.exc_info and record.exc_info[0] else None,
        }
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLinesFormatter())
    # Below WARNING, libraries log whole requests and responses.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("bot").setLevel(level)
    for logger_name in ("atlassian", "waitress.queue"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
