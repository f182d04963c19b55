"""Logging, with every line tied to the request that caused it."""

import json
import logging
import logging.handlers
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from rackwright_common.errors import SetupError

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Even at debug level these stay quiet: they would log statements, credentials and message bodies.
_LIBRARIES = (
    "alembic",
    "asyncio",
    "keystoneauth",
    "keystonemiddleware",
    "oslo",
    "oslo_messaging",
    "oslo_policy",
    "sqlalchemy",
    "stevedore",
    "urllib3",
    "uvicorn",
)


@dataclass
class Cause:
    """The request on whose behalf the current thread works, and who sent it."""

    request_id: str | None = None
    actor: str | None = None


_cause: ContextVar[Cause | None] = ContextVar("cause", default=None)


def new_request_id() -> str:
    return f"req-{uuid.uuid4()}"


def current_cause() -> Cause:
    return _cause.get() or Cause()


@contextmanager
def caused_by(request_id: str | None, actor: str | None = None) -> Iterator[Cause]:
    cause = Cause(request_id, actor)
    previous = _cause.set(cause)
    try:
        yield cause
    finally:
        _cause.reset(previous)


def printable(text: str) -> str:
    """Spell out control characters, so that outside text cannot forge a line or drive a terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _when(record: logging.LogRecord) -> str:
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03d}Z"


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        cause = current_cause()
        origin = f"{cause.request_id or '-'} {cause.actor or '-'}"
        return printable(f"{_when(record)} {record.levelname} {record.name} [{origin}] {record.message}")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        cause = current_cause()
        line = {"time": _when(record), "level": record.levelname, "logger": record.name}
        line |= {"message": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | {"request_id": cause.request_id, "actor": cause.actor})


def setup(*, debug: bool = False, log_file: str | None = None, as_json: bool = False) -> None:
    try:
        handler = (
            logging.handlers.WatchedFileHandler(log_file, encoding="utf-8")
            if log_file
            else logging.StreamHandler()
        )
    except OSError as error:
        raise SetupError(f"Cannot write the log file {log_file}: {error.strerror}.") from error
    handler.setFormatter(_JsonFormatter() if as_json else _Formatter())
    logging.basicConfig(level=logging.DEBUG if debug else logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("amqp").setLevel(logging.ERROR)  # It warns of every consumer that stops.
    # sushy logs each failure that it also raises, and we report those on the node.
    logging.getLogger("sushy").setLevel(logging.CRITICAL)
