"""A worker. It forks for each request, so nothing of one host's pillar is there for the next one's."""

import gc
import json
import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

from state_api.sandbox import tasks
from state_engine.errors import describe

_IDLE_SECONDS = 300
_LONGEST_REPLY = 32 * 2**20


def _failure(message: str) -> bytes:
    return b"failed " + json.dumps(message).encode()


def _work(bounds: dict[str, Any], request: bytes, reply_to: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        signal.alarm(bounds["seconds"] + 5)  # In case the worker is killed meanwhile.
        for descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        resource.setrlimit(resource.RLIMIT_AS, (bounds["megabytes"] * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with os.fdopen(reply_to, "wb") as pipe:
            try:
                reply = (
                    b"ok " + tasks.perform(json.loads(request), may_run_commands=bounds["commands"]).encode()
                )
            except MemoryError:
                reply = _failure("It needs more memory than [state] pillar_memory_mb.")
            except Exception as error:
                reply = _failure(describe(error))
            pipe.write(reply + b"\n")
    finally:
        os._exit(0)


def _collect(pipe: int, seconds: int) -> bytes:
    reply, give_up_at = bytearray(), time.monotonic() + seconds
    while not reply.endswith(b"\n"):
        if not select.select([pipe], [], [], max(0.0, give_up_at - time.monotonic()))[0]:
            return _failure(f"It took more than [state] pillar_timeout, {seconds} s.")
        if not (chunk := os.read(pipe, 2**20)):
            return _failure("Its process ended without a result. See [state] pillar_memory_mb.")
        reply += chunk
        if len(reply) > _LONGEST_REPLY:
            return _failure(f"It is larger than {_LONGEST_REPLY // 2**20} MiB.")
    return bytes(reply[:-1])


def main() -> None:
    tasks.warm_up()
    gc.freeze()
    gc.set_threshold(100_000)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while select.select([0], [], [], _IDLE_SECONDS)[0] and (first := requests.readline()):
        bounds, request, (ours, theirs) = json.loads(first), requests.readline(), os.pipe()
        if (child := os.fork()) == 0:
            _work(bounds, request, theirs)
        os.close(theirs)
        replies.write(_collect(ours, bounds["seconds"]) + b"\n")
        replies.flush()
        os.close(ours)
        for kill in (os.killpg, os.kill):
            with suppress(ProcessLookupError):
                kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
