"""A port served by uvicorn on a thread of its own."""

import asyncio
import errno
import socket
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

import uvicorn

from rackwright_common.errors import SetupError
from rackwright_common.http.acceptor import Acceptor, Contexts
from rackwright_common.http.gateway import Gateway
from rackwright_common.http.streams import SOCKET
from rackwright_common.remote import is_loopback

_FINISH_SECONDS = 10


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            parts = urlsplit(f"//{text}")
            if parts.hostname and parts.port is not None and not parts.path:
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise SetupError(f"{text!r} is not an address to listen on, such as 127.0.0.1:5050 or [::1]:5050.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """Where a client on this machine reaches it."""
        local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'http' if is_loopback(local) else 'https'}://{Address(local, self.port)}"


class _Server(uvicorn.Server):
    def __init__(self, gateway: Gateway, listening: socket.socket, contexts: Contexts) -> None:
        super().__init__(
            uvicorn.Config(
                gateway,
                interface="asgi3",
                loop="uvloop",
                http="httptools",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=_FINISH_SECONDS,
            )
        )
        self.loop: asyncio.AbstractEventLoop | None = None
        self.gateway, self._listening, self._contexts = gateway, listening, contexts

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.loop = asyncio.get_running_loop()
        await super().startup([])  # uvicorn would serve either TLS or plain HTTP on a socket.
        self._acceptor = Acceptor(self._listening, self._protocol, self._contexts)

    def _protocol(self, connection: socket.socket) -> asyncio.Protocol:
        given = {"config": self.config, "server_state": self.server_state, "app_state": {SOCKET: connection}}
        return self.config.http_protocol_class(**given)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._acceptor.close()
        self.gateway.release_polls()
        await super().shutdown(sockets)


class Listener:
    """Binds when it is made, so that a port in use is reported before anything else starts."""

    def __init__(self, address: Address) -> None:
        try:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            self._socket = socket.create_server((address.host, address.port), family=family, backlog=2048)
        except OSError as error:
            reason = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise SetupError(
                f"Cannot listen on {address}: {reason}. Choose another with --listen."
            ) from error
        self.address = Address(address.host, self._socket.getsockname()[1])
        self._serving: tuple[_Server, threading.Thread] | None = None

    def serve(self, gateway: Gateway, contexts: Contexts) -> None:
        server = _Server(gateway, self._socket, contexts)
        thread = threading.Thread(target=server.run, name="http", daemon=True)
        thread.start()
        self._serving = server, thread

    def answers(self, seconds: float) -> bool:
        """Whether the event loop gets round to something new within this time."""
        if not (self._serving and (loop := self._serving[0].loop)) or loop.is_closed():
            return False
        loop.call_soon_threadsafe((answered := threading.Event()).set)
        return answered.wait(seconds)

    def close(self) -> None:
        """Stop accepting, and let the requests in flight finish."""
        if self._serving:
            (server, thread), self._serving = self._serving, None
            server.should_exit = True
            thread.join(_FINISH_SECONDS + 2)
            server.gateway.close()
        self._socket.close()
