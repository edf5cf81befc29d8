"""Log lines that carry the ids of their job, attempt and worker."""

import json
import logging
from datetime import UTC, datetime

from jobstore.settings import Settings

LOG_FIELDS = ("job", "dataset", "attempt", "worker", "device", "cause")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        fields = (f"{name}={value}" for name, value in _fields(record).items())
        return " ".join([self.formatTime(record), record.levelname, record.message, *fields])


def configure_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("api", "jobstore", "worker"):
        logging.getLogger(package).setLevel(settings.log_level.upper())


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name in LOG_FIELDS if (value := getattr(record, name, None))}
