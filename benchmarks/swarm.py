"""Simulated agents. Each makes a real one's requests on TLS connections of its own, and runs nothing."""

import asyncio
import json
import random
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rackwright import assembly
from rackwright_common.auth import secret_values

_JOINING_AT_ONCE = 16
_CAPACITY = {"cpus": 64, "memory_mb": 262144, "disk_gb": 1000, "architecture": "x86_64"}


class Connection:
    """An HTTP library would take more of the machine than the server that is measured."""

    def __init__(self, credential: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._credential, self._reader, self._writer = credential, reader, writer
        self._turn = asyncio.Lock()

    async def call(self, method: str, path: str, body: object = None) -> Any:
        sent = "" if body is None else json.dumps(body)
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nX-Auth-Token: {self._credential}\r\n"
        async with self._turn:
            self._writer.write(
                f"{head}Content-Type: application/json\r\nContent-Length: {len(sent)}\r\n\r\n{sent}".encode()
            )
            reply = (await self._reader.readuntil(b"\r\n\r\n")).lower()
            text = await self._reader.readexactly(
                int(reply.partition(b"content-length:")[2].partition(b"\r")[0] or 0)
            )
        if not reply.startswith(b"http/1.1 2"):
            raise ConnectionError(f"{method} {path}: {text!r}")
        return json.loads(text) if text else None


class Swarm:
    def __init__(self, port: int, authority: Path, token: str) -> None:
        self._port, self._context, self._token = port, ssl.create_default_context(cafile=authority), token
        self._tasks: list[asyncio.Task[None]] = []
        self._writers: list[asyncio.StreamWriter] = []
        self._door = asyncio.Semaphore(_JOINING_AT_ONCE)

    @property
    def failures(self) -> list[BaseException | None]:
        """Nothing is tried twice, so one dropped connection shows."""
        return [task.exception() for task in self._tasks if task.done()]

    async def join(self, size: int) -> None:
        await asyncio.gather(*map(self._join, range(size)))

    async def leave(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for writer in self._writers:
            writer.transport.abort()

    async def _connect(self, credential: str) -> Connection:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port, ssl=self._context)
        self._writers.append(writer)
        return Connection(credential, reader, writer)

    async def _join(self, number: int) -> None:
        credential, name = secret_values.new(secret_values.HOST_CREDENTIAL), f"sim{number:05d}"
        machine = {"interfaces": [{"mac_address": f"52:54:03:00:{number >> 8:02x}:{number & 255:02x}"}]}
        async with self._door:
            calls, polls = await self._connect(credential), await self._connect(credential)
            body = {"token": self._token, "credential": credential, "name": name, "inventory": machine}
            await calls.call("POST", "/identity/hosts/join", body)
            await calls.call("PUT", "/placement/agent/capacity", _CAPACITY)
            await calls.call("PUT", "/state/v1/agent/grains", {"grains": {"id": name, "os": "Debian"}})
        self._tasks += [asyncio.create_task(_beat(calls)), asyncio.create_task(_work(calls, polls))]


async def _beat(calls: Connection) -> None:
    pause = random.uniform(0, 10)
    while True:
        await asyncio.sleep(pause)
        pause = (await calls.call("POST", "/placement/agent/heartbeat"))["report_interval"]


async def _work(calls: Connection, polls: Connection) -> None:
    version = -1
    while True:
        before, version = (
            version,
            (await polls.call("GET", f"/placement/agent/work?after={version}"))["version"],
        )
        for job in (await calls.call("GET", "/state/v1/agent/jobs"))["jobs"] if version != before else ():
            await calls.call("GET", f"/state/v1/agent/trees/{job['tree_digest']}")
            await calls.call("POST", f"/state/v1/agent/jobs/{job['uuid']}/start", {})
            await calls.call("PUT", f"/state/v1/agent/jobs/{job['uuid']}/result", {"returned": True})


@contextmanager
def joined(port: int, authority: Path, token: str, size: int) -> Iterator[Swarm]:
    assembly.tune_process()
    loop, made = asyncio.new_event_loop(), Swarm(port, authority, token)
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        asyncio.run_coroutine_threadsafe(made.join(size), loop).result()
        yield made
    finally:
        asyncio.run_coroutine_threadsafe(made.leave(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
