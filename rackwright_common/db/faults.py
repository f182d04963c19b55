"""Telling the database's failures apart, and repeating the work that one of them has undone."""

import logging
import random
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import sqlalchemy as sa

from rackwright_common.errors import RackwrightError

LOG = logging.getLogger(__name__)
T = TypeVar("T")

# The database is away, full or contended. The same work may succeed later.
TRANSIENT_ERRORS = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

# PostgreSQL's SQLSTATEs, MariaDB's numbers and SQLite's names.
_DEADLOCK = {"40P01", "40001", 1213}
_FULL = {"53100", 1021, 1114, "SQLITE_FULL"}
_READ_ONLY = {"25006", 1290, 1792, 1836}  # A fail-over has left this connection with a standby.
_ATTEMPTS = 4
_IN_DOUBT = "This happened during a commit, which may have gone through."


@dataclass
class _Attempt:
    has_effects: bool = False


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


def describe(error: BaseException) -> str:
    """The driver's own first line, without the statement and links that SQLAlchemy adds."""
    return str(getattr(error, "orig", None) or error).strip().partition("\n")[0]


def is_bug(error: BaseException) -> bool:
    """Whether it is neither a refusal of ours nor the database's trouble, and so needs its traceback."""
    return not isinstance(error, (RackwrightError, *TRANSIENT_ERRORS))


def is_disk_full(error: BaseException) -> bool:
    return _code(error) in _FULL or "No space left" in describe(error)


def is_in_doubt(error: BaseException) -> bool:
    return _IN_DOUBT in getattr(error, "__notes__", ())


def note_failed_commit(error: sa.exc.DBAPIError) -> None:
    """On the error, because a thread may commit for others and hand them its failure."""
    if error.connection_invalidated:
        error.add_note(_IN_DOUBT)


def note_effect() -> None:
    """Something has been stored, or done outside, so the work that is being retried must not begin again."""
    if attempt := _attempt.get():
        attempt.has_effects = True


def retried(work: Callable[[], T]) -> T:
    """Run `work` again after a deadlock or a dropped connection, unless it has had an effect."""
    previous, failures = _attempt.set(attempt := _Attempt()), 0
    try:
        while True:
            try:
                return work()
            except sa.exc.DBAPIError as error:
                failures += 1
                if attempt.has_effects:
                    error.add_note(_IN_DOUBT)
                is_passing = error.connection_invalidated or _code(error) in _DEADLOCK
                if not is_passing or is_in_doubt(error) or failures == _ATTEMPTS:
                    raise
                LOG.info("Beginning again after: %s", describe(error))
                time.sleep(random.uniform(0, 0.02 * failures))
    finally:
        _attempt.reset(previous)


def classify(context: sa.engine.ExceptionContext) -> Exception | None:
    """Drivers file some lost sessions and full disks under errors that would pass for our own bugs."""
    error, cause = context.sqlalchemy_exception, context.original_exception
    if not isinstance(error, sa.exc.DBAPIError):
        return None
    if _code(error) in _READ_ONLY:
        context.is_disconnect = True
    if context.is_disconnect or is_disk_full(error):
        return sa.exc.OperationalError(None, None, cause, connection_invalidated=context.is_disconnect)
    return None


def _code(error: BaseException) -> object:
    cause = getattr(error, "orig", None) or error
    if cause.args and isinstance(cause.args[0], int):
        return cause.args[0]
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorname", None)
