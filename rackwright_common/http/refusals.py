"""What a client is told when a handler raises something other than our own error."""

import errno
import logging

from rackwright_common.db import faults
from rackwright_common.errors import RackwrightError, Unavailable
from rackwright_common.logs import current_cause

LOG = logging.getLogger(__name__)

_NO_ROOM = errno.ENOSPC, errno.EDQUOT


def of(error: Exception) -> RackwrightError:
    if isinstance(error, RackwrightError):
        if error.status == Unavailable.status:
            error.headers.setdefault("Retry-After", "2")
        return error
    if isinstance(error, faults.TRANSIENT_ERRORS):
        LOG.error("The database failed: %s", faults.describe(error))
        advice = "Try again."
        if faults.is_in_doubt(error):
            advice = "The request may have taken effect, so look before you repeat it."
        if faults.is_disk_full(error):
            return _full(f"The database's disk is full, and an operator must free space. {advice}")
        return Unavailable(f"The database is unavailable. {advice}", headers={"Retry-After": "2"})
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        LOG.error("A disk is full: %s", error)
        return _full("The server's disk is full, and an operator must free space.")
    LOG.error("A request failed.", exc_info=error)
    return RackwrightError(f"An internal error occurred. The log has it under {current_cause().request_id}.")


def _full(message: str) -> Unavailable:
    return Unavailable(message, code="disk_full", headers={"Retry-After": "30"})
