"""One JSON object a line, on standard error."""

import asyncio
import logging
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

FLUSH_SECONDS = 0.1


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if hasattr(record, "request_id"):
            line["request_id"] = record.request_id
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler])  # for other libraries' warnings
    for name in ("handsell", "uvicorn"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level.upper())
    # Uvicorn's own access log quotes the address, which holds user ids and search words.
    quoting = logging.getLogger("uvicorn.access")
    quoting.handlers, quoting.propagate = [], False


class AccessLog:
    """A line for each request. `logging` would cost a tenth of a request, so this goes round it."""

    # Workers share one pipe, which keeps a write whole up to 4,096 bytes.
    _WRITE_BYTES = 4096

    def __init__(self) -> None:
        self._waiting = b""
        self._timer: asyncio.TimerHandle | None = None

    def write(self, line: dict[str, Any]) -> None:
        encoded = orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
        if len(self._waiting) + len(encoded) > self._WRITE_BYTES:
            self.flush()
        self._waiting += encoded
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._on_time)

    def flush(self) -> None:
        lines, self._waiting = self._waiting, b""
        with suppress(OSError):  # a full disk must not fail a request
            sys.stderr.write(lines.decode())

    def _on_time(self) -> None:
        self._timer = None
        self.flush()
