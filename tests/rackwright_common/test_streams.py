import asyncio
import io
import socket
import threading
from contextlib import suppress

from rackwright_common.http import streams


class File(io.BytesIO):
    def __init__(self, size, wait=lambda: None):
        super().__init__(bytes(size))
        self.wait = wait

    def read(self, size):
        self.wait()
        return super().read(size)


async def sizes_sent(file, connection, turns):
    parts = []

    async def send(message):
        parts.append(len(message.get("body", b"")))

    scope = {"method": "GET", "headers": [], "state": {streams.SOCKET: connection}}
    await streams.send_file(file, scope, {"headers": []}, asyncio.Event().wait, send, turns)
    return list(filter(None, parts))


def test_a_client_that_does_not_read_is_given_small_parts():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as line,
    ):
        line.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)
        roomy = asyncio.run(sizes_sent(File(2**20), line, asyncio.Semaphore()))
        line.setblocking(False)
        with suppress(BlockingIOError):
            while line.send(bytes(2**16)):
                pass
        full = asyncio.run(sizes_sent(File(2**20), line, asyncio.Semaphore()))
    assert sum(roomy) == sum(full) == 2**20
    assert max(roomy) > 2**18 > max(full)


def test_a_read_that_hangs_holds_up_no_other_download():
    async def both(connection):
        turns, go_on = asyncio.Semaphore(1), threading.Event()
        hanging = asyncio.ensure_future(sizes_sent(File(3, lambda: go_on.wait(60)), connection, turns))
        await asyncio.sleep(0)
        other, has_ended = await sizes_sent(File(5), connection, turns), hanging.done()
        go_on.set()
        return other, has_ended, await hanging

    with socket.socket() as connection:
        assert asyncio.run(both(connection)) == ([5], False, [3])
