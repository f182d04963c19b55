"""Where each API is, for users and agents."""

from urllib.parse import urlsplit

from rackwright.backends import BACKENDS
from rackwright_common import portal_address
from rackwright_common.http.call import Call

IDENTITY = "identity"


def endpoints(call: Call) -> dict[str, str]:
    """From service type to URL. The portal has its prefix only where all APIs share one address."""
    configured, own = call.conf.endpoints, (call.conf.endpoints.portal or call.url("")).rstrip("/")
    urls, parts = {IDENTITY: own}, urlsplit(own)
    server, prefix = portal_address.split(own)
    for service in BACKENDS:
        api = service.api
        if prefix:
            usual = server + api.prefix
        else:
            usual = f"{parts.scheme}://{portal_address.with_port(parts.netloc, api.port)}"
        urls[api.service_type] = (configured[service.name] or usual).rstrip("/") + api.catalog_path
    return urls
