"""Where each API is, for users and agents."""

import re

from rackwright.backends import BACKENDS
from rackwright_common.http.call import Call

IDENTITY = "identity"


def endpoints(call: Call) -> dict[str, str]:
    """From service type to URL. The portal has a prefix only where all APIs share its port."""
    configured, host = call.conf.endpoints, re.sub(r":\d+$", "", call.origin)
    urls = {IDENTITY: (configured.portal or call.url("")).rstrip("/")}
    for service in BACKENDS:
        api = service.api
        root = configured[service.name] or (call.origin + api.prefix if call.prefix else f"{host}:{api.port}")
        urls[api.service_type] = root.rstrip("/") + api.catalog_path
    return urls
