"""Bodies that are too large to hold: uploads are read as they arrive, and files are sent as they are read."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from rackwright_common.db import faults
from rackwright_common.errors import Invalid, RackwrightError, TooSlow

LOG = logging.getLogger(__name__)

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
_CHUNK = 256 * 1024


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


async def send_file(file: BinaryIO, start: Message, receive: Receive, send: Send, *, head: bool) -> None:
    """On the event loop, so that a rack of machines fetching a ramdisk holds no thread."""
    gone = asyncio.ensure_future(hang_up(receive))
    try:
        await send(with_length(start, file.seek(0, os.SEEK_END)))
        file.seek(0)
        while not head and not gone.done() and (chunk := await asyncio.to_thread(file.read, _CHUNK)):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if not gone.done():
            await send({"type": "http.response.body"})
    except (OSError, RackwrightError) as error:  # The client sees that the body is short.
        LOG.error("A download was cut short: %s", error)
    finally:
        gone.cancel()
        file.close()


def with_length(start: Message, length: int) -> Message:
    headers = [header for header in start["headers"] if header[0] != b"content-length"]
    return start | {"headers": [*headers, (b"content-length", b"%d" % length)]}


async def hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
