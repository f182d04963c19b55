"""The error bodies that more than one API uses."""

import json
from http import HTTPStatus
from typing import Any

from rackwright_common.errors import RackwrightError


def plain(error: RackwrightError) -> dict[str, Any]:
    """Keystone's shape, which clients of the Introspection, Image and State APIs read too."""
    title = HTTPStatus(error.status).phrase
    return {"error": {"code": error.status, "title": title, "reason": error.code, "message": error.message}}


def fault(error: RackwrightError) -> dict[str, Any]:
    """The shape of the Bare Metal and Accelerator APIs: JSON text inside JSON."""
    inner = {"faultcode": "Client" if error.status < 500 else "Server", "faultstring": error.message}
    return {"error_message": json.dumps(inner | {"debuginfo": None})}
