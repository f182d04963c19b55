"""What answers at a ramdisk's address is not trusted to be one."""

import ssl
import threading
from contextlib import closing

import pytest

from inventory_api.deploying.ramdisk_client import Ramdisk, RamdiskError, Silence
from rackwright.simulator.json_server import JsonHandler, JsonServer
from rackwright_common.tls.authority import Authority


def answering(status, document, context=None):
    class Handler(JsonHandler):
        def setup(self):
            self.request = context.wrap_socket(self.request, server_side=True) if context else self.request
            super().setup()

        def do_GET(self):  # noqa: N802
            asked.set()
            self.reply(status, document)

    asked = threading.Event()
    server = JsonServer(Handler)
    server.asked = asked
    return closing(server)


def commands(server, scheme="http", certificate=None):
    url = f"{scheme}://127.0.0.1:{server.server_port}"
    return Ramdisk(
        {"url": url, "address": "127.0.0.1", "certificate": certificate, "api": ""}, "hush"
    ).commands()


@pytest.mark.parametrize(
    ("status", "document", "kind", "reason"),
    [
        (200, [], RamdiskError, "it is malformed"),
        (200, {"commands": [{}]}, RamdiskError, "commands.0.command_name is malformed"),
        (302, None, RamdiskError, "answered 302"),
        (401, {"faultstring": "Token invalid."}, RamdiskError, "401: Token invalid."),
        (503, None, Silence, "answered 503"),
    ],
)
def test_an_odd_answer_is_named(status, document, kind, reason):
    with answering(status, document) as server, pytest.raises(RamdiskError, match=reason) as raised:
        commands(server)
    assert (raised.type, "hush" in str(raised.value)) == (kind, False)


@pytest.mark.parametrize("database_url", [""])
def test_the_token_goes_only_to_the_certificate_of_the_heartbeat(runtime, tmp_path):
    own, other = (Authority(runtime).issue(["elsewhere"]) for _ in range(2))
    (tmp_path / "own").write_text(own)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own")
    with answering(200, {"commands": []}, context) as server:
        with pytest.raises(RamdiskError, match="another certificate"):
            commands(server, "https", other)
        assert not server.asked.is_set()
        assert commands(server, "https", own) == []
