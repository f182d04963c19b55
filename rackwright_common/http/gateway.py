"""The ASGI front of a process: it picks the API, reads the body within bounds, and holds long polls.

Slow and oversized requests are dealt with here on the event loop, where they cost no thread.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any
from urllib.parse import quote_from_bytes

from a2wsgi import WSGIMiddleware
from oslo_config import cfg

from rackwright_common.errors import TooLarge, TooSlow
from rackwright_common.http.app import EXCHANGE, ApiApp, Exchange
from rackwright_common.http.routes import DEFAULT_BODY_LIMIT, Held

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_SMALL_BODY = 32 * 1024
_LARGE_BODIES_AT_ONCE = 16
_URL_CHARACTERS = bytes(range(0x21, 0x7F))


class Gateway:
    def __init__(self, apps: Mapping[str, ApiApp], conf: cfg.ConfigOpts) -> None:
        """`apps` maps prefixes to applications. The one at "" takes whatever no other does."""
        self._apps = apps
        self._threaded: dict[str, Any] = {
            prefix: WSGIMiddleware(app, workers=conf.api.threads)  # type: ignore[arg-type]
            for prefix, app in apps.items()
        }
        self._body_timeout = conf.api.body_timeout
        # One set of slots for each API, so that a flood of callbacks delays no other.
        self._slots = {prefix: asyncio.Semaphore(_LARGE_BODIES_AT_ONCE) for prefix in apps}
        self._closing = asyncio.Event()

    def release_polls(self) -> None:
        """Answer every long poll now. Call this on the event loop."""
        self._closing.set()

    def close(self) -> None:
        for app in self._threaded.values():
            app.executor.shutdown(wait=False)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        prefix = "/".join(scope["path"].split("/", 2)[:2])
        prefix = prefix if prefix in self._apps else ""
        path = scope["path"].removeprefix(prefix).rstrip("/") or "/"
        exchange = Exchange()
        scope |= {
            EXCHANGE: exchange,
            "root_path": prefix,
            "path": prefix + path,
            "query_string": quote_from_bytes(scope["query_string"], _URL_CHARACTERS).encode(),
        }
        size = _declared_size(scope)
        limit, slot = self._terms(prefix, scope["method"], path, size)
        withheld: list[Message] = []

        async def send_unless_held(message: Message) -> None:
            if exchange.held:
                withheld.append(message)
            else:
                await send(message)

        async with slot:  # Until its turn, a large body stays unread in the client's socket.
            try:
                exchange.body = await self._read(receive, size, limit)
            except (TooLarge, TooSlow) as refusal:
                exchange.refusal = refusal
            except ConnectionAbortedError:
                return
            await self._threaded[prefix](scope, receive, send_unless_held)
        if exchange.held:
            await self._hold(exchange.held, withheld[0], receive, send)

    def _terms(
        self, prefix: str, method: str, path: str, size: int | None
    ) -> tuple[int, AbstractAsyncContextManager[Any]]:
        if size is not None and size <= _SMALL_BODY:
            return _SMALL_BODY, nullcontext()
        route = self._apps[prefix].route_for(method, path)
        limit = route.body_limit if route else DEFAULT_BODY_LIMIT
        return limit, self._slots[prefix] if DEFAULT_BODY_LIMIT < limit >= (size or 0) else nullcontext()

    async def _read(self, receive: Receive, size: int | None, limit: int) -> bytes:
        too_large = TooLarge(f"The body is larger than the {limit} bytes that this route accepts.")
        if size is not None and size > limit:
            raise too_large
        body, more = bytearray(), size != 0
        try:
            async with asyncio.timeout(self._body_timeout):
                while more:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise ConnectionAbortedError
                    body += message.get("body", b"")
                    more = message.get("more_body", False)
                    if len(body) > limit:
                        raise too_large
        except TimeoutError:
            message_text = f"The body did not arrive within {self._body_timeout} s."
            raise TooSlow(message_text, headers={"Connection": "close"}) from None
        return bytes(body)

    async def _hold(self, held: Held[Any], start: Message, receive: Receive, send: Send) -> None:
        endings = [
            asyncio.ensure_future(each) for each in (held.until(), self._closing.wait(), _hang_up(receive))
        ]
        try:
            await asyncio.wait(endings, timeout=held.timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for ending in endings:
                ending.cancel()
        body = held.answer().model_dump_json().encode()
        headers = [header for header in start["headers"] if header[0] != b"content-length"]
        await send(start | {"headers": [*headers, (b"content-length", b"%d" % len(body))]})
        await send({"type": "http.response.body", "body": body})


def _declared_size(scope: Message) -> int | None:
    """None for a chunked body. The HTTP parser has already refused a length that is not a number."""
    headers = dict(scope["headers"])
    return None if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
