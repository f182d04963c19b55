"""Bodies that are too large to hold: uploads are read as they arrive, and files are sent as they are read."""

import asyncio
import fcntl
import logging
import os
import re
import socket
import sys
import termios
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from rackwright_common.db import faults
from rackwright_common.errors import Invalid, RackwrightError, TooSlow

LOG = logging.getLogger(__name__)

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
SOCKET = "rackwright.socket"  # In a scope's state.
_LEAST_PART, _MOST_PART = 65 * 1024, 2**20  # The server stops writing when it holds more than 64 KiB.
_LONGEST_TURN = 0.25  # A read that waits for the database must not hold up those from a disk.


class Upload:
    """A handler that asks for this as its `body` reads it itself, after the caller has been checked."""

    def __init__(self, receive: Receive, size: int | None, timeout: float) -> None:
        self.size = size  # None if the sender did not say.
        self._receive, self._timeout, self._loop = receive, timeout, asyncio.get_running_loop()

    def __iter__(self) -> Iterator[bytes]:
        """Raises rather than ends if the body is cut short."""
        faults.note_effect()  # It cannot be read twice.
        more = True
        while more:
            message = asyncio.run_coroutine_threadsafe(self._next(), self._loop).result()
            if message["type"] != "http.request":
                raise Invalid("The connection closed before the body ended.")
            more = message.get("more_body", False)
            yield message.get("body", b"")

    async def _next(self) -> Message:
        try:
            return await asyncio.wait_for(self._receive(), self._timeout)
        except TimeoutError:
            reason = f"No more of the body arrived within {self._timeout} s."
            raise TooSlow(reason, headers={"Connection": "close"}) from None


@dataclass(frozen=True)
class Download:
    """A reply that is not JSON. An open file is closed once it has been sent."""

    content: bytes | BinaryIO
    content_type: str = "application/octet-stream"
    headers: Mapping[str, str] = field(default_factory=dict)


async def send_file(
    file: BinaryIO, scope: Message, start: Message, receive: Receive, send: Send, turns: asyncio.Semaphore
) -> None:
    """On the event loop, so that a rack of machines fetching a ramdisk holds no thread."""
    gone = asyncio.ensure_future(hang_up(receive))
    try:
        start, wanted = _narrowed(start, dict(scope["headers"]).get(b"range"), file.seek(0, os.SEEK_END))
        await send(with_length(start, len(wanted)))
        file.seek(wanted.start)
        left = 0 if scope["method"] == "HEAD" else len(wanted)
        while left and not gone.done():
            async with turns:  # Or a busy event loop would have a part of every download waiting for it.
                reading = asyncio.ensure_future(asyncio.to_thread(file.read, min(_room(scope), left)))
                await asyncio.wait([reading], timeout=_LONGEST_TURN)
            part = await reading
            left = left - len(part) if part else 0
            await send({"type": "http.response.body", "body": part, "more_body": True})
            del part, reading
            # The server waits for a slow client before a write, not after. Let it, with no part in hand.
            await send({"type": "http.response.body", "body": b"", "more_body": True})
        if not gone.done():
            await send({"type": "http.response.body"})
    except (OSError, RackwrightError) as error:  # The client sees that the body is short.
        LOG.error("A download was cut short: %s", error)
    finally:
        gone.cancel()
        file.close()


def _room(scope: Message) -> int:
    """How much the kernel takes now. What it leaves of a part keeps all of that part in memory."""
    try:
        connection = scope["state"][SOCKET]
        queued = int.from_bytes(fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
        size = connection.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    except (OSError, ValueError):  # It has been closed.
        return _LEAST_PART
    return int(min(max(size * 7 // 8 - queued, _LEAST_PART), _MOST_PART))  # Some of it is for bookkeeping.


def _narrowed(start: Message, header: bytes | None, size: int) -> tuple[Message, range]:
    """To one range of bytes, if the reply offers that. HTTP lets a server ignore any other request."""
    asked = re.fullmatch(rb"bytes=(\d{1,19})-(\d{0,19})|bytes=-(\d{1,19})", header or b"")
    if not asked or (b"accept-ranges", b"bytes") not in start["headers"]:
        return start, range(size)
    first, last, tail = (int(each) if each else None for each in asked.groups())
    wanted = range(size)[max(size - tail, 0) :] if tail is not None else range(size)[first : _after(last)]
    status, told = (206, f"{wanted[0]}-{wanted[-1]}") if wanted else (416, "*")
    headers = [*start["headers"], (b"content-range", f"bytes {told}/{size}".encode())]
    return start | {"status": status, "headers": headers}, wanted


def _after(last: int | None) -> int | None:
    return None if last is None else last + 1


def with_length(start: Message, length: int) -> Message:
    headers = [header for header in start["headers"] if header[0] != b"content-length"]
    return start | {"headers": [*headers, (b"content-length", b"%d" % length)]}


async def hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
