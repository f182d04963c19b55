"""The ASGI front of a process: it picks the API, reads the body within bounds, and holds long polls.

Slow and oversized requests are dealt with here on the event loop, where they cost no thread.
"""

import asyncio
import io
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import quote_from_bytes
from weakref import WeakValueDictionary

from a2wsgi.wsgi import build_environ
from oslo_config import cfg

from rackwright_common.errors import TooLarge, TooSlow
from rackwright_common.http.app import EXCHANGE, ApiApp, Exchange
from rackwright_common.http.proxies import Proxies
from rackwright_common.http.routes import DEFAULT_BODY_LIMIT, Held
from rackwright_common.http.streams import Message, Receive, Send, Upload, hang_up, send_file, with_length

_SLOW_THREADS, _FILE_READS_AT_ONCE = 128, 8

_SMALL_BODY = 32 * 1024
_LARGE_BODIES_AT_ONCE, _LARGE_BODIES_PER_SENDER = 16, 8
_URL_CHARACTERS = bytes(range(0x21, 0x7F))


class Gateway:
    def __init__(self, apps: Mapping[str, ApiApp], conf: cfg.ConfigOpts) -> None:
        """`apps` maps prefixes to applications. The one at "" takes whatever no other does."""
        self._apps, self._proxies = apps, Proxies(conf)
        self._threads = {
            (prefix, slow): ThreadPoolExecutor(workers, thread_name_prefix="request")
            for prefix in apps
            for slow, workers in ((False, conf.api.threads), (True, _SLOW_THREADS))
        }
        self._body_timeout = conf.api.body_timeout
        # One set of slots for each API, so that a flood of callbacks delays no other.
        self._slots = {prefix: asyncio.Semaphore(_LARGE_BODIES_AT_ONCE) for prefix in apps}
        self._senders = WeakValueDictionary[tuple[str, str], asyncio.Semaphore]()
        self._file_reads = asyncio.Semaphore(_FILE_READS_AT_ONCE)
        self._closing = asyncio.Event()

    def release_polls(self) -> None:
        """Answer every long poll now. Call this on the event loop."""
        self._closing.set()

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False)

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
        size, route = _declared_size(scope), self._apps[prefix].route_for(scope["method"], path)
        async with AsyncExitStack() as slots:
            try:
                if route and route.streams:
                    exchange.body = Upload(receive, size, self._body_timeout)
                else:
                    limit = route.body_limit if route else DEFAULT_BODY_LIMIT
                    exchange.body = await self._read(scope, receive, size, limit, slots)
            except (TooLarge, TooSlow) as refusal:
                exchange.refusal = refusal
            except ConnectionAbortedError:
                return
            start, body = await asyncio.get_running_loop().run_in_executor(
                self._threads[prefix, bool(route and route.slow)], _run, self._apps[prefix], scope
            )
        if exchange.held:
            await self._hold(exchange.held, start, receive, send)
        elif exchange.file:
            await send_file(exchange.file, scope, start, receive, send, self._file_reads)
        else:
            await send(start)
            await send({"type": "http.response.body", "body": body})

    async def _read(
        self, scope: Message, receive: Receive, size: int | None, limit: int, slots: AsyncExitStack
    ) -> bytes:
        body = bytearray()
        more = size != 0 and (size or 0) <= limit and await self._fill(body, receive, _SMALL_BODY)
        if more:
            if limit > DEFAULT_BODY_LIMIT:  # Until its turn, the rest stays unread in the client's socket.
                sender = scope["root_path"], self._sender(scope)
                await slots.enter_async_context(
                    self._senders.setdefault(sender, asyncio.Semaphore(_LARGE_BODIES_PER_SENDER))
                )
                await slots.enter_async_context(self._slots[scope["root_path"]])
            await self._fill(body, receive, limit)
        if max(size or 0, len(body)) > limit:
            raise TooLarge(f"The body is larger than the {limit} bytes that this route accepts.")
        return bytes(body)

    def _sender(self, scope: Message) -> str:
        hops = (value.decode("latin-1") for name, value in scope["headers"] if name == b"x-forwarded-for")
        return self._proxies.address(scope["client"][0], ",".join(hops))

    async def _fill(self, body: bytearray, receive: Receive, enough: int) -> bool:
        """Read until the body ends or is longer than `enough`, and return whether there is more."""
        try:
            async with asyncio.timeout(self._body_timeout):
                while len(body) <= enough:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise ConnectionAbortedError
                    body += message.get("body", b"")
                    if not message.get("more_body"):
                        return False
        except TimeoutError:
            reason = f"The body did not arrive within {self._body_timeout} s."
            raise TooSlow(reason, headers={"Connection": "close"}) from None
        return True

    async def _hold(self, held: Held[Any], start: Message, receive: Receive, send: Send) -> None:
        endings = [
            asyncio.ensure_future(each) for each in (held.until(), self._closing.wait(), hang_up(receive))
        ]
        try:
            await asyncio.wait(endings, timeout=held.timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for ending in endings:
                ending.cancel()
        body = held.answer().model_dump_json().encode()
        await send(with_length(start, len(body)))
        await send({"type": "http.response.body", "body": body})


def _run(app: ApiApp, scope: Any) -> tuple[Message, bytes]:
    """The whole reply at once. Handing over each part would cost a trip to the event loop and back."""
    start: Message = {"type": "http.response.start"}

    def start_response(status: str, headers: list[tuple[str, str]]) -> None:
        start["status"] = int(status[:3])
        start["headers"] = [
            (name.lower().encode("latin-1"), value.encode("latin-1")) for name, value in headers
        ]

    # The application takes the body from the exchange.
    body = b"".join(app(build_environ(scope, io.BytesIO()), start_response))  # type: ignore[arg-type]
    return start, body


def _declared_size(scope: Message) -> int | None:
    """None for a chunked body. The HTTP parser has already refused a length that is not a number."""
    headers = dict(scope["headers"])
    return None if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))
