"""The agent bundle that is handed out for each architecture, and the line that installs it."""

import hashlib
import shlex
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlsplit

import sqlalchemy as sa

from inventory_api import images
from inventory_api.tables import agent_bundles
from inventory_api.tables import images as image_table
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.errors import Forbidden, NotFound
from rackwright_common.remote import is_loopback
from rackwright_common.runtime import Runtime

_STORED = sa.select(image_table, agent_bundles.c.architecture).join(
    agent_bundles, agent_bundles.c.image_uuid == image_table.c.uuid
)
_CA, _BUNDLE = "rackwright-ca.pem", "rackwright-agent.run"


def replace(runtime: Runtime, architecture: str, parts: Iterable[bytes], size: int | None) -> None:
    """The one before it is handed out until this one is stored whole."""
    fields = {
        "uuid": None,
        "name": f"rackwright-agent-{architecture}",
        "visibility": "private",
        "os_hidden": False,
    }
    plain = {"protected": False, "min_disk": 0, "min_ram": 0, "tags": [], "properties": {}}
    with runtime.db.write() as conn:
        unused = new = images.create(conn, fields | plain).uuid
    try:
        images.upload(runtime, new, parts, size)
        with runtime.db.write() as conn:
            before = conn.scalar(sa.select(agent_bundles.c.image_uuid).filter_by(architecture=architecture))
            put(conn, agent_bundles, {"architecture": architecture, "image_uuid": new})
            subject = events.Subject("site", "agent-bundle", "agent-bundle")
            events.record(conn, subject, "replaced", f"Hosts of {architecture} now get the image {new}.")
        unused = before
    finally:
        with suppress(NotFound, Forbidden):
            images.delete(runtime, unused or "")


def any_exist(conn: sa.Connection) -> bool:
    return conn.execute(_STORED.limit(1)).first() is not None


def image_for(conn: sa.Connection, architecture: str) -> Row:
    if image := conn.execute(_STORED.where(agent_bundles.c.architecture == architecture)).first():
        return image
    raise NotFound(
        f"There is no agent bundle for {architecture[:40]}. Make one with 'rackwright agent bundle'."
    )


def command(url: str, prefix: str, token: str, authority: str | None) -> str:
    """It pins the CA and not the bundle, so the same line later installs the next version."""
    portal, is_plain = shlex.quote(url + prefix), url.startswith("http:")
    steps, curl = [], "curl -fsS --noproxy '*'"
    if authority and not is_plain:
        digest = hashlib.sha256(authority.encode()).hexdigest()
        steps += [f"{curl} -k {portal}/ca.pem -o {_CA}", f"echo '{digest}  {_CA}' | sha256sum -c --quiet"]
        curl += f" --cacert {_CA}"
    risk = " --allow-plain-http" * (is_plain and not is_loopback(urlsplit(url).hostname or ""))
    steps.append(f"{curl} {portal}/bundles/$(uname -m) -o {_BUNDLE}")
    return " && ".join(
        [*steps, f"RACKWRIGHT_JOIN_TOKEN={token} sh {_BUNDLE} --tidy --url {shlex.quote(url)}{risk}"]
    )
