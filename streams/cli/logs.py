"""Logs on standard error, as text or JSON."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import orjson

# They retry by themselves and log each try; kubefold reports the outcome once, in its own words.
_NOISY_LIBRARIES = ("aiohttp", "aiokafka", "asyncio", "faust", "kafka", "kubernetes", "mode", "urllib3")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(entry).decode()


def configure_logging(log_format: str, log_level: str) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if log_format == "json" else text)
    logging.basicConfig(level=log_level.upper(), handlers=[handler], force=True)
    for name in _NOISY_LIBRARIES:
        # Never below INFO: at DEBUG they print requests, credentials included.
        logging.getLogger(name).setLevel(logging.INFO if log_level == "debug" else logging.CRITICAL + 1)


def same_logging() -> Callable[[], None]:
    """A function, which can be pickled, that sets up another process to log as this one does."""
    root = logging.getLogger()
    as_json = isinstance(root.handlers[0].formatter, JsonFormatter)
    return partial(configure_logging, "json" if as_json else "text", logging.getLevelName(root.level).lower())
