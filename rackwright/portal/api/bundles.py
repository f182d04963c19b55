"""Storing the agent bundle, and handing it out."""

import itertools
import re

from inventory_api import agent_bundles, images
from rackwright.bundles import ARCHITECTURE, MARK
from rackwright_common.auth import noauth
from rackwright_common.auth.rules import ADMIN, Open, Rule
from rackwright_common.errors import Invalid
from rackwright_common.http.call import Call
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download, Upload

REPLACE = Rule("identity:bundles:replace", ADMIN, "Choose the agent that hosts install, and run as root.")
routes = Routes()


@routes.put("/bundles/<architecture>", REPLACE, status=204, slow=True)
def upload_agent_bundle(call: Call, architecture: str, body: Upload) -> None:
    noauth.refuse_if_on(call.conf, "Agent bundles")
    if not re.fullmatch(ARCHITECTURE, architecture):
        raise Invalid(f"{architecture[:40]} is not an architecture, such as x86_64 or aarch64.")
    parts, start = iter(body), b""
    while len(start) < len(MARK) and (part := next(parts, None)) is not None:
        start += part
    if not start.startswith(MARK):
        raise Invalid("The body is not from 'rackwright agent bundle'.")
    agent_bundles.replace(call.runtime, architecture, itertools.chain([start], parts), body.size)


@routes.get(
    "/bundles/<architecture>", Open("A new host has no credential yet, and a bundle holds no secret.")
)
def download_agent_bundle(call: Call, architecture: str) -> Download:
    with call.db.read() as conn:
        image = agent_bundles.image_for(conn, architecture)
    return Download(images.open_data(call.runtime, image))
