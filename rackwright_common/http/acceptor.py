"""Accepting TLS and plain HTTP on one port, since ramdisks speak only the one and agents want the other."""

import asyncio
import functools
import logging
import socket
import ssl
from collections.abc import Callable

from rackwright_common.db.faults import TRANSIENT_ERRORS, describe
from rackwright_common.errors import SetupError

LOG = logging.getLogger(__name__)

_HANDSHAKE = b"\x16"  # No HTTP method begins with it.
_PATIENCE = 60.0
Contexts = Callable[[str], ssl.SSLContext]  # By the address at which a connection arrived.


class Acceptor:
    """Made and closed on the event loop."""

    def __init__(
        self,
        listening: socket.socket,
        protocol: Callable[[socket.socket], asyncio.Protocol],
        contexts: Contexts,
    ) -> None:
        self._listening, self._protocol, self._contexts = listening, protocol, contexts
        self._loop = asyncio.get_running_loop()
        self._admissions: set[asyncio.Task[None]] = set()
        self._is_closed = False
        listening.setblocking(False)
        self._listen()

    async def close(self) -> None:
        self._is_closed = True
        self._loop.remove_reader(self._listening.fileno())
        self._listening.close()
        await asyncio.sleep(0)  # A task that has not begun would leave its socket open.
        for admission in self._admissions:
            admission.cancel()
        await asyncio.gather(*self._admissions, return_exceptions=True)

    def _listen(self) -> None:
        if not self._is_closed:
            self._loop.add_reader(self._listening.fileno(), self._accept)

    def _accept(self) -> None:
        try:
            for _ in range(64):
                admission = self._loop.create_task(self._admit(self._listening.accept()[0]))
                self._admissions.add(admission)
                admission.add_done_callback(self._admissions.discard)
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:  # Such as too many open files. The backlog waits meanwhile.
            LOG.warning("Cannot accept connections for now: %s.", error.strerror)
            self._loop.remove_reader(self._listening.fileno())
            self._loop.call_later(1, self._listen)

    async def _admit(self, connection: socket.socket) -> None:
        protocol = functools.partial(self._protocol, connection)
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if await self._first_byte(connection) != _HANDSHAKE:
                await self._loop.connect_accepted_socket(protocol, connection)
                return
            context = await asyncio.to_thread(self._contexts, connection.getsockname()[0])
            await self._loop.connect_accepted_socket(
                protocol, connection, ssl=context, ssl_shutdown_timeout=0.2
            )
        except (SetupError, *TRANSIENT_ERRORS) as error:
            LOG.error("There is no certificate to serve TLS with: %s", describe(error))
            connection.close()
        except (OSError, asyncio.CancelledError) as error:
            LOG.debug("A connection ended before its first request: %r", error)
            connection.close()

    async def _first_byte(self, connection: socket.socket) -> bytes:
        try:
            return connection.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            readable = asyncio.Event()
        self._loop.add_reader(connection.fileno(), readable.set)
        try:
            async with asyncio.timeout(_PATIENCE):
                await readable.wait()
        finally:
            self._loop.remove_reader(connection.fileno())
        return connection.recv(1, socket.MSG_PEEK)
